#include "analyzer/core/match/teams.hpp"

#include <deque>
#include <map>
#include <memory>

#include "analyzer/base/store/flat_map.hpp"

namespace analyzer {
namespace {

/// One run of a parallel region. The n-th barriers of its threads are the same one.
struct Instance {
    CallStart fork;
    bool master_has_left = false;
    std::uint32_t threads = 0;
    std::uint32_t threads_inside = 0;
    std::vector<Call> workers;
    std::deque<std::vector<Arrival>> barriers;
    std::uint64_t barriers_passed_on = 0;
};

struct Membership {
    std::shared_ptr<Instance> instance;
    std::uint64_t barriers = 0;
    bool is_master = false;
};

struct ThreadState {
    std::vector<Membership> teams;
    std::weak_ptr<Instance> last_begun;
    CallStart fork;  // whose team it has not yet begun
};

/// The last holder of a lock.
struct Holder {
    CallStart release;  // its step is no_step until then
};

class Matcher {
public:
    Matcher(const Trace& trace, const Rank& rank, const TeamVisitor& visitor)
        : trace_(trace),
          rank_(rank),
          visitor_(visitor),
          timelines_(timelines_of(rank)),
          threads_(rank.threads.size()) {}

    std::uint64_t run() {
        for (const TeamEvent& event : rank_.team_events) take(event);
        for (ThreadState& thread : threads_) {
            while (!thread.teams.empty()) leave_team(thread);
        }
        for (auto& [team, instance] : current_) close(*instance);
        for (std::size_t index = 0; index < threads_.size(); ++index) match_task_waits(index);
        return incomplete_;
    }

private:
    Construct construct_at(std::size_t index, StepIndex step) {
        const PathId path = timelines_[index].path(step);
        return trace_.paths[path].leads_to == none<RegionId> ? trace_.region_of(path).construct : Construct::other;
    }

    void take(const TeamEvent& event) {
        using enum TeamEvent::Kind;
        ThreadState& thread = threads_[event.thread];
        const CallStart place{rank_.thread_id(event.thread), event.step, event.time};
        switch (event.kind) {
        case fork: thread.fork = place; break;
        case join: thread.fork = {}; break;
        case begin: begin_team(event, thread); break;
        case end:
            if (!thread.teams.empty()) leave_team(thread);
            break;
        case barrier:
            if (!thread.teams.empty()) arrive(event, thread.teams.back());
            break;
        case acquire: take_lock(event); break;
        case release:
            // The next holder may be recorded first.
            if (Holder* holder = holders_.find(event.id); holder && holder->release.thread == place.thread)
                holder->release = place;
            break;
        }
    }

    void begin_team(const TeamEvent& event, ThreadState& thread) {
        const bool is_master = thread.fork.step != no_step;
        std::shared_ptr<Instance>& instance = current_[event.id];
        const bool is_over = instance && (instance->master_has_left || thread.last_begun.lock() == instance ||
                                          (is_master && instance->fork.step != no_step));
        if (is_over && instance->threads_inside == 0) close(*instance);
        if (is_over || !instance) instance = std::make_shared<Instance>();
        ++instance->threads;
        ++instance->threads_inside;
        if (is_master) {
            instance->fork = std::exchange(thread.fork, {});
        } else {
            instance->workers.push_back(timelines_[event.thread].call(event.step));
        }
        thread.teams.push_back({instance, 0, is_master});
        thread.last_begun = instance;
    }

    void leave_team(ThreadState& thread) {
        const Membership left = std::move(thread.teams.back());
        thread.teams.pop_back();
        left.instance->master_has_left |= left.is_master;
        // Otherwise it is still the current one of its team, and a thread may yet begin it.
        if (--left.instance->threads_inside == 0 && left.instance.use_count() == 1) close(*left.instance);
    }

    void close(Instance& instance) {
        while (!instance.barriers.empty()) pass_on_barrier(instance);
        for (const Call& idle : std::exchange(instance.workers, {})) {
            if (instance.fork.step != no_step && instance.fork.enter >= idle.enter) visitor_.fork(instance.fork, idle);
        }
    }

    void arrive(const TeamEvent& event, Membership& membership) {
        Instance& instance = *membership.instance;
        const std::uint64_t count = membership.barriers++;
        if (count < instance.barriers_passed_on) return;
        if (count - instance.barriers_passed_on == instance.barriers.size()) instance.barriers.emplace_back();
        Timeline& timeline = timelines_[event.thread];
        instance.barriers[count - instance.barriers_passed_on].push_back(
            {timeline.call(event.step), timeline.call(last_step_of_visit(timeline, event.step))});
        // All have reached a barrier once one is at the next, but a coarse clock may not show them in that order.
        if (instance.barriers.size() > 3) pass_on_barrier(instance);
    }

    StepIndex last_step_of_visit(Timeline& timeline, StepIndex first) const {
        const PathId barrier = timeline.path(first);
        StepIndex last = first;
        if (trace_.region_of(barrier).construct != Construct::barrier) return last;
        for (StepIndex step = first + 1; step < timeline.size(); ++step) {
            PathId path = timeline.path(step);
            if (path == barrier && timeline.step(step).entered) break;
            if (path == barrier) last = step;
            if (trace_.paths[path].region == recorder_region) continue;
            while (path != none<PathId> && path > barrier) path = trace_.paths[path].parent;
            if (path != barrier) break;
        }
        return last;
    }

    void pass_on_barrier(Instance& instance) {
        const std::vector<Arrival>& arrivals = instance.barriers.front();
        const auto earlier = [](const Arrival& a, const Arrival& b) { return a.last.enter < b.last.enter; };
        if (arrivals.size() > 1)
            visitor_.barrier(arrivals, *std::max_element(arrivals.begin(), arrivals.end(), earlier));
        incomplete_ += arrivals.size() < instance.threads ? 1 : 0;
        instance.barriers.pop_front();
        ++instance.barriers_passed_on;
    }

    void take_lock(const TeamEvent& event) {
        const ThreadId thread = rank_.thread_id(event.thread);
        CallStart release = std::exchange(holders_[event.id], {{thread}}).release;
        if (release.thread == none<ThreadId> || release.thread == thread) return;
        if (construct_at(event.thread, event.step) != Construct::lock) return;
        if (release.step == no_step) {
            release.enter = event.time;
            release.step = timelines_[trace_.definitions.index_in_rank(release.thread)].step_at(event.time);
        }
        visitor_.lock(release, timelines_[event.thread].call(event.step));
    }

    void match_task_waits(std::size_t index) {
        const IdVector<NodeId, PathId>& paths = rank_.threads[index].paths;
        const auto is_wait = [&](PathId path) { return trace_.region_of(path).construct == Construct::task_wait; };
        if (std::ranges::none_of(paths, is_wait)) return;
        for (StepIndex step = 0; step < timelines_[index].size(); ++step) {
            if (construct_at(index, step) != Construct::task_wait) continue;
            const Call waiting = timelines_[index].call(step);
            if (waiting.leave - waiting.enter < shortest_task_wait) continue;
            CallStart latest;
            for (std::size_t other = 0; other < timelines_.size(); ++other) {
                const CallStart end = other == index ? CallStart{} : last_task_end(other, waiting);
                if (end.step != no_step && (latest.step == no_step || end.enter > latest.enter)) latest = end;
            }
            if (latest.step != no_step) visitor_.tasks(latest, waiting);
        }
    }

    CallStart last_task_end(std::size_t index, const Call& during) {
        constexpr int longest_search = 64;
        Timeline& timeline = timelines_[index];
        if (timeline.size() == 0) return {};
        StepIndex step = timeline.step_at(during.leave);
        for (int left = longest_search; left > 0 && step > 0 && timeline.begin_of(step) > during.enter;
             --left, --step) {
            const bool returns = !timeline.step(step).entered && timeline.begin_of(step) <= during.leave;
            if (returns && construct_at(index, step - 1) == Construct::task) return timeline.start(step);
        }
        return {};
    }

    const Trace& trace_;
    const Rank& rank_;
    const TeamVisitor& visitor_;
    std::vector<Timeline> timelines_;
    std::vector<ThreadState> threads_;
    std::map<std::uint32_t, std::shared_ptr<Instance>> current_;  // by team
    FlatMap<std::uint64_t, Holder> holders_;                      // by lock
    std::uint64_t incomplete_ = 0;
};

}  // namespace

std::uint64_t match_teams(const Trace& trace, const Rank& rank, const TeamVisitor& visitor) {
    return rank.team_events.empty() ? 0 : Matcher(trace, rank, visitor).run();
}

}  // namespace analyzer
