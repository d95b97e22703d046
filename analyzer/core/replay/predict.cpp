// The replay. Only the end time is wanted, which is the longest path through the graph of dependencies. Each thread is
// replayed forwards as if it never waited, which gives the graph's vertices. A scenario does not change what depends on
// what, so the measured times order the vertices, and one backward sweep over them finds the longest path.
#include "analyzer/core/replay/predict.hpp"

#include <cmath>
#include <optional>
#include <tuple>

#include "analyzer/base/team/sweep.hpp"
#include "analyzer/core/replay/dependencies.hpp"
#include "analyzer/core/replay/pace.hpp"

namespace analyzer {
namespace {

/// A point of a thread, with the time at which the thread would reach it if it never waited.
struct Vertex {
    enum class Kind : std::uint32_t { fixed_start, source, target, end };

    Time time;
    Time own_time;  // for a target, less the latency of its dependency
    std::uint64_t dependency;
    ThreadId thread;
    std::uint32_t sources : 30;
    Kind kind : 2;
};
static_assert(sizeof(Vertex) == 32);

/// Turns one thread's endpoints, in the order of their steps, into vertices.
class ThreadReplay {
public:
    ThreadReplay(const Trace& trace, const Changes& changes, const Thread& thread, Interval span, Duration latency,
                 BackwardSweep<Vertex>& sweep, Outbox<Vertex>& vertices)
        : trace_(trace),
          overlapped_(changes.overlapped()),
          thread_(thread),
          span_(span),
          latency_(latency),
          pace_(trace, changes, thread, span),
          timeline_(thread),
          waits_(thread.waits),
          sweep_(sweep),
          vertices_(vertices) {}

    void add(const Endpoint& endpoint) {
        if (!targets_.empty() && targets_[0].step != endpoint.step) wait_for_dependencies();
        if (endpoint.role == Endpoint::Role::start) {
            targets_.push_back(endpoint);
            wait_for_dependencies();
        } else if (endpoint.role != Endpoint::Role::source) {
            if (applies(endpoint)) targets_.push_back(endpoint);
        } else if (endpoint.time <= span_.end) {
            work_until(endpoint.time);
            post(Vertex{pace_.now(), pace_.own_time() + (endpoint.from - endpoint.time), endpoint.dependency,
                        thread_.id, 0, Vertex::Kind::source});
        }
    }

    const Pace& finish() {
        if (!targets_.empty()) wait_for_dependencies();
        work_until(span_.end);
        const bool only_serves = thread_.is_helper || trace_.definitions.threads[thread_.id].is_stream;
        if (!only_serves || (thread_.is_helper && thread_.acts_for_rank(trace_.definitions)))
            post(Vertex{pace_.now(), pace_.own_time(), 0, thread_.id, 0, Vertex::Kind::end});
        return pace_;
    }

    void post(const Vertex& vertex) { vertices_.post(sweep_.slice_of(vertex.time), vertex); }

private:
    void work_until(Time time) {
        if (!deferred_.empty() && completion_ <= time) {
            pace_.work_until(completion_);
            for (const Vertex& target : deferred_) post(at_present(target));
            deferred_.clear();
        }
        pace_.work_until(time);
    }

    /// `target` has the time by which it is ahead of the thread's own.
    Vertex at_present(Vertex target) const {
        target.time = pace_.now();
        target.own_time += pace_.own_time();
        return target;
    }

    /// An overlapped call's targets come at the next MPI call, and so does its work, since data moves only inside MPI.
    void defer_targets(StepIndex step) {
        const Time before = pace_.own_time();
        pace_.work_until(std::min(timeline_.end_of(step), span_.end));
        for (Vertex& target : deferred_) target.own_time -= pace_.own_time() - before;
        completion_ = std::min(overlapped_.completion(timeline_, step), span_.end);
    }

    const Region& call_at(StepIndex step) { return trace_.region_of(timeline_.path(step)); }

    bool applies(const Endpoint& target) {
        if (target.role == Endpoint::Role::target) return true;
        const std::string& name = call_at(target.send_step).name;
        if (target.role == Endpoint::Role::target_if_synchronous)
            return name.starts_with("MPI_Ssend") || name.starts_with("MPI_Issend");
        return !name.starts_with("MPI_Bsend") && !name.starts_with("MPI_Ibsend");
    }

    /// A successful poll has been waiting since the first of the failed ones that spun for the same thing.
    Time start_of_waiting(const Endpoint& target) {
        const CallRole role = call_at(target.step).role;
        if (role != CallRole::test && role != CallRole::immediate_probe) return target.from;
        wait_hint_ = waits_.partition_point(wait_hint_, [&](const Wait& wait) { return wait.step < target.step; });
        Time from = target.from;
        for (std::uint64_t at = wait_hint_; at > 0; --at) {
            const Wait& wait = waits_[at - 1];
            if (wait.kind != WaitKind::polling || wait.cause == none<ThreadId> || wait.begin < pace_.now()) break;
            from = wait.begin;
        }
        return from;
    }

    /// A call waits until the last of its dependencies is met. The rest of its time is work.
    void wait_for_dependencies() {
        Time opened = earliest_time;
        for (const Endpoint& target : targets_) opened = std::max(opened, target.time);
        const Time from = start_of_waiting(targets_[0]);
        const StepIndex step = targets_[0].step;
        work_until(std::min(from, span_.end));
        pace_.wait_until(std::min(opened, span_.end));
        if (pace_.now() >= span_.begin && from <= span_.end) {
            const TransferChange* transfer = pace_.begin_transfer(step);
            const bool is_overlapped = step < timeline_.size() && overlapped_.holds(timeline_.path(step));
            for (const Endpoint& target : targets_) {
                if (target.time > pace_.now() || (target.role == Endpoint::Role::target && target.sources == 0))
                    continue;
                const Duration delay = target.hops * latency_ + (transfer ? transfer->delay : 0);
                const Vertex vertex{0,
                                    -delay,
                                    target.dependency,
                                    thread_.id,
                                    target.role == Endpoint::Role::target ? target.sources : 1,
                                    Vertex::Kind::target};
                is_overlapped ? deferred_.push_back(vertex) : post(at_present(vertex));
            }
            if (is_overlapped) defer_targets(step);
        }
        targets_.clear();
    }

    const Trace& trace_;
    const OverlappedCalls& overlapped_;
    const Thread& thread_;
    Interval span_;
    Duration latency_;
    Pace pace_;
    Timeline timeline_;
    Cursor<Wait> waits_;
    std::uint64_t wait_hint_ = 0;
    std::vector<Endpoint> targets_;  // of one call
    std::vector<Vertex> deferred_;   // those of an overlapped call
    Time completion_ = 0;            // when they are due
    BackwardSweep<Vertex>& sweep_;
    Outbox<Vertex>& vertices_;
};

/// Finds the longest path, backwards. For each thread it keeps the earliest end of the run, supposing that the thread
/// has not waited before the sweep's time. For each dependency whose sources are still to come, it keeps the least time
/// from when that is met to the end of the run.
class LongestPath {
public:
    explicit LongestPath(std::size_t threads) : ends_(threads, never) {}

    /// Vertices of one time may depend on each other. A source is put off until all its targets have been taken.
    void visit(std::span<const Vertex> simultaneous) {
        runs_.clear();
        for (std::size_t at = 0; at < simultaneous.size(); ++at) {
            const Vertex& vertex = simultaneous[at];
            if (vertex.kind == Vertex::Kind::target)
                ++pending_.find_or_add(vertex.dependency, {never, vertex.sources, 0}).unseen_targets;
            if (at == 0 || simultaneous[at - 1].thread != vertex.thread) runs_.emplace_back(at, at);
            ++runs_.back().second;
        }
        // Only a damaged trace has a cycle. It is broken by force.
        for (bool force = false; !runs_.empty();) {
            bool moved = false;
            for (auto& [first, end] : runs_) {
                for (; end > first && take(simultaneous[end - 1], force); --end) moved = true;
            }
            std::erase_if(runs_, [](const auto& run) { return run.first == run.second; });
            std::reverse(runs_.begin(), runs_.end());
            force = !moved;
        }
    }

    Time end_of_run() const { return end_of_run_; }

    Bytes save() const {
        Bytes bytes;
        pack(bytes, end_of_run_);
        pack_vector(bytes, ends_);
        pending_.each([&](std::uint64_t key, const Pending& dependency) {
            pack(bytes, key);
            pack(bytes, dependency);
        });
        return bytes;
    }

    void restore(const Bytes& bytes) {
        Unpacker unpacker(bytes);
        end_of_run_ = unpacker.value<Time>();
        ends_.clear();
        unpacker.append_vector(ends_);
        for (pending_ = {}; !unpacker.done();) {
            const auto key = unpacker.value<std::uint64_t>();
            pending_[key] = unpacker.value<Pending>();
        }
    }

private:
    static constexpr Time never = earliest_time;

    struct Pending {
        Duration rest;
        std::uint32_t unseen_sources;
        std::uint32_t unseen_targets;  // among the vertices of the current time
    };

    bool take(const Vertex& vertex, bool force) {
        Time& end = ends_[vertex.thread];
        Pending* dependency = pending_.find(vertex.dependency);
        switch (vertex.kind) {
        case Vertex::Kind::end: end = std::max(end, vertex.own_time); break;
        case Vertex::Kind::fixed_start: end_of_run_ = std::max(end_of_run_, end); break;
        case Vertex::Kind::target:
            if (!dependency) break;
            if (end != never) dependency->rest = std::max(dependency->rest, end - vertex.own_time);
            --dependency->unseen_targets;
            break;
        case Vertex::Kind::source:
            if (!dependency) break;
            if (dependency->unseen_targets > 0 && !force) return false;
            if (dependency->rest != never) end = std::max(end, vertex.own_time + dependency->rest);
            if (Pending closed; --dependency->unseen_sources == 0) pending_.take(vertex.dependency, closed);
            break;
        }
        return true;
    }

    IdVector<ThreadId, Time> ends_;
    FlatMap<std::uint64_t, Pending> pending_;
    Time end_of_run_ = never;
    std::vector<std::pair<std::size_t, std::size_t>> runs_;  // of one thread's vertices, which are taken from the back
};

struct Savings {
    double work = 0;
    double on_path = 0;
};

/// Visits the rank's endpoints by thread and step, each call's sources before its targets.
template <class Visit>
void each_in_order(const Trace& trace, const Rank& rank, const Mail<Endpoint>& endpoints, Visit visit) {
    const auto in_order = [](const Endpoint& a, const Endpoint& b) {
        return std::tie(a.thread, a.step, a.role, a.time) < std::tie(b.thread, b.step, b.role, b.time);
    };
    Sorter<Endpoint, decltype(in_order)> sorter(in_order);
    std::vector<Timeline> timelines = timelines_of(rank);
    endpoints.each(rank.id, [&](Endpoint endpoint) {
        if (endpoint.step == no_step) {
            // A thread that starts while its parent is in MPI was made before that call.
            Timeline& timeline = timelines[trace.definitions.index_in_rank(endpoint.thread)];
            endpoint.step = timeline.step_at(endpoint.time);
            if (trace.region_of(timeline.path(endpoint.step)).is_call()) {
                endpoint.from = endpoint.time;
                endpoint.time = timeline.begin_of(endpoint.step);
            }
        }
        sorter.add(endpoint);
    });
    sorter.drain(visit);
}

/// A worker that is idle until the end holds nobody up.
Time end_of_work(const Trace& trace, const Thread& thread, Time run_end) {
    const Time end = std::min(end_of_activity(thread), run_end);
    if (!thread.is_worker) return end;
    Timeline timeline(thread, 1024);
    const StepIndex last = timeline.step_at(end);
    const Region& region = trace.region_of(timeline.path(last));
    const bool rests = trace.paths[timeline.path(last)].region == idle_region || region.construct == Construct::barrier;
    return rests ? std::min(end, timeline.begin_of(last)) : end;
}

/// `run_end` is where the rank's part in the run ends.
Savings replay_rank(const Trace& trace, const Rank& rank, Time run_end, const Changes& changes, Duration latency,
                    const Mail<Endpoint>& endpoints, BackwardSweep<Vertex>& sweep) {
    Outbox vertices(sweep.mail(), rank.id);
    Savings sum;
    std::optional<ThreadReplay> replay;  // of the thread before `next`, if that takes part
    auto next = rank.threads.begin();
    const auto finish_thread = [&] {
        if (!replay) return;
        const Pace& pace = replay->finish();
        sum.work += pace.saved();
        sum.on_path += pace.saved_on_path();
        replay.reset();
    };
    const auto advance_to = [&](ThreadId wanted) {
        for (; next != rank.threads.end() && next->id <= wanted; ++next) {
            finish_thread();
            const Time end = end_of_work(trace, *next, run_end);
            const bool is_stream = trace.definitions.threads[next->id].is_stream;
            if ((!next->takes_part(trace.definitions) && !is_stream) || next->extent().begin > end) continue;
            const Interval span{std::min(std::max(next->start(), trace.window.begin), end), end};
            replay.emplace(trace, changes, *next, span, latency, sweep, vertices);
            if (!is_spawned(trace, rank, *next))
                replay->post(Vertex{trace.extent.begin, 0, 0, next->id, 0, Vertex::Kind::fixed_start});
        }
    };
    each_in_order(trace, rank, endpoints, [&](const Endpoint& endpoint) {
        advance_to(endpoint.thread);
        if (replay) replay->add(endpoint);
    });
    advance_to(none<ThreadId>);
    finish_thread();
    vertices.close();
    return sum;
}

}  // namespace

Prediction predict(const Trace& trace, Symbols& symbols, const CriticalPath& critical_path, const Scenario& scenario) {
    const Changes changes(trace, symbols, scenario);
    const Interval path = critical_path.interval;
    if (path.empty()) return {};

    std::uint64_t operations = 0;
    for (const Rank& rank : trace.ranks)
        operations += rank.sends.size() + rank.collectives.size() + rank.team_events.size();
    BackwardSweep<Vertex> sweep(trace.team, trace.extent, 2 * operations);
    std::vector<Savings> savings;
    {
        Mail<Endpoint> endpoints(trace.team, trace.rank_count());
        post_endpoints(trace, endpoints);
        const bool all_finalized = latest_finalize(trace).by_all_ranks;
        savings = per_rank(trace, [&](const Rank& rank) {
            const Time end = all_finalized ? std::min(path.end, finalize_call(rank).enter) : path.end;
            return replay_rank(trace, rank, end, changes, scenario.latency, endpoints, sweep);
        });
    }
    LongestPath longest(trace.definitions.threads.size());
    sweep.run(longest);

    Savings all;
    for (const Savings& part : savings) all = {all.work + part.work, all.on_path + part.on_path};
    return {path.length(),
            std::max(path.begin, longest.end_of_run()) - path.begin,
            std::llround(std::clamp(all.on_path, -1e18, 1e18)),
            all.work / 1e9,
            changes.transfers().saved_copies(),
            changes.overlapped().names()};
}

}  // namespace analyzer
