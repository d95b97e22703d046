// Decides what each call waited for.
#include <optional>
#include <tuple>

#include "analyzer/core/waits/dependency.hpp"

namespace analyzer {
namespace {

/// A thread whose polls are closer together than this does nothing but wait.
constexpr Duration longest_pause_in_polling = 100'000;
/// Of those that are held back, which bounds the memory.
constexpr std::size_t most_timeouts = 1 << 16;

/// Takes one thread's dependencies in the order of their steps.
class WaitSelection {
public:
    WaitSelection(const Trace& trace, Thread& thread)
        : trace_(trace), thread_(thread), timeline_(thread), polls_(thread.polls) {}

    void consider(const Dependency& dependency) {
        if (best_ && best_->step != dependency.step) add_wait();
        if (dependency.use == Dependency::Use::fallback) {
            if (explained_ != dependency.step) best_ = dependency;
            return;
        }
        explained_ = dependency.step;
        if (best_ && best_->use == Dependency::Use::fallback) best_.reset();
        if (dependency.use == Dependency::Use::start) return add_start(dependency);
        if (dependency.use == Dependency::Use::link && dependency.until <= timeline_.end_of(dependency.step)) {
            thread_.links.push_back(
                {dependency.until, dependency.from, dependency.step, dependency.cause, dependency.cause_step, false});
        }
        if (applies(dependency) && (!best_ || outweighs(dependency, *best_))) best_ = dependency;
    }

    void finish() {
        if (best_) add_wait();
        keep_timeouts();
        while (next_poll_ < polls_.size()) add_poll(nullptr);
        thread_.waits.seal();
        thread_.links.seal();
        if (start_) thread_.times.update(0, [&](Time& first) { first = *start_; });
    }

private:
    void add_start(const Dependency& start) {
        const bool is_first = start.step == 0;
        if (is_first && std::exchange(thread_.has_starter, true)) return;
        const Time time = std::min(start.until, is_first ? start.from : timeline_.end_of(start.step));
        thread_.links.push_back({time, is_first ? time : start.from, start.step, start.cause, start.cause_step, true});
        if (is_first) start_ = time;
    }

    CallRole role_of(StepIndex step) { return trace_.region_of(timeline_.path(step)).role; }
    static bool is_polling(CallRole role) { return role == CallRole::test || role == CallRole::immediate_probe; }

    /// Waitall, Waitany and Waitsome do not leave the earlier message for later.
    bool takes_any_order(StepIndex step) {
        const Region& call = trace_.region_of(timeline_.path(step));
        return call.role == CallRole::wait && !call.name.ends_with("Wait");
    }

    bool applies(const Dependency& dependency) {
        const CallRole role = role_of(dependency.step);
        if (dependency.kind == WaitKind::late_receiver)
            return role == CallRole::blocking_send || role == CallRole::wait;
        if (role == CallRole::window_start) return dependency.until < timeline_.end_of(dependency.step);
        return is_polling(role) || (role != CallRole::window_test && dependency.until > dependency.from);
    }

    /// A call takes the longest of its waits, but has no late receiver if anything else kept it.
    static bool outweighs(const Dependency& a, const Dependency& b) {
        return std::pair(a.kind != WaitKind::late_receiver, a.until) >
               std::pair(b.kind != WaitKind::late_receiver, b.until);
    }

    void add_wait() {
        const Dependency chosen = *std::exchange(best_, std::nullopt);
        const bool ends_polling = is_polling(role_of(chosen.step));
        const std::uint64_t polls_before =
            polls_.partition_point(next_poll_, [&](const Poll& poll) { return poll.step < chosen.step; });
        const std::uint64_t first_explained =
            ends_polling ? start_of_spinning(polls_before, chosen.step) : polls_before;
        while (next_poll_ < polls_before) add_poll(next_poll_ >= first_explained ? &chosen : nullptr);
        if (ends_polling) return;

        const Interval step{timeline_.begin_of(chosen.step), timeline_.end_of(chosen.step)};
        const Interval waited = Interval{chosen.from, chosen.until}.within(step);
        if (waited.empty()) return;
        keep({waited.begin, waited.end, waited.length(), chosen.step, timeline_.node(chosen.step), chosen.cause,
              chosen.cause_step, chosen.communicator, chosen.kind, chosen.joins_all,
              chosen.wrong_order && !takes_any_order(chosen.step)});
    }

    /// A call that times out and is made again at once waits for the data that its last repeat gets.
    void keep(const Wait& wait) {
        if (!timeouts_.empty() && (timeouts_.size() == most_timeouts || !repeats(timeouts_.back(), wait)))
            keep_timeouts();
        if (wait.kind == WaitKind::wait_outside) return timeouts_.push_back(wait);
        if (wait.kind == WaitKind::wait_for_data) {
            for (Wait& timeout : timeouts_) {
                timeout.kind = wait.kind;
                timeout.cause = wait.cause;
                timeout.cause_step = wait.cause_step;
            }
        }
        keep_timeouts();
        thread_.waits.push_back(wait);
    }

    bool repeats(const Wait& timeout, const Wait& next) const {
        constexpr Duration least_wait_per_pause = 10;
        return next.step <= timeout.step + 2 && next.node == timeout.node &&
               least_wait_per_pause * (next.begin - timeout.end) <= timeout.amount;
    }

    void keep_timeouts() {
        for (const Wait& timeout : timeouts_) thread_.waits.push_back(timeout);
        timeouts_.clear();
    }

    /// The first of the polls before `end` that lead up to the successful one at `step` with hardly any work between.
    std::uint64_t start_of_spinning(std::uint64_t end, StepIndex step) {
        constexpr StepIndex most_steps_between = 8;
        std::uint64_t first = end;
        for (; first > next_poll_; --first) {
            const Poll poll = polls_[first - 1];
            if (step - poll.step > most_steps_between) break;
            const Duration pause = timeline_.begin_of(step) - timeline_.end_of(poll.step);
            const Duration length = timeline_.end_of(poll.step) - timeline_.begin_of(poll.step);
            if (pause > longest_pause_in_polling || is_mostly_work(poll, length)) break;
            step = poll.step;
        }
        return first;
    }

    /// Even a bare loop spends time between its calls, much of it in the recorder.
    static bool is_mostly_work(const Poll& poll, Duration length) {
        constexpr Duration bare_loop_per_call = 250;
        return poll.between_calls > length / 2 && poll.between_calls > bare_loop_per_call * poll.calls;
    }

    /// `outcome` is what the polling was for, if that is known.
    void add_poll(const Dependency* outcome) {
        const Poll poll = polls_[next_poll_++];
        const Call call = timeline_.call(poll.step);
        Wait wait{call.enter,
                  call.leave,
                  call.leave - call.enter - poll.between_calls,
                  poll.step,
                  timeline_.node(poll.step),
                  none<ThreadId>,
                  no_step,
                  none<CommId>,
                  WaitKind::polling,
                  false,
                  false};
        if (wait.amount <= 0) return;
        keep_timeouts();
        if (outcome && outcome->until > call.enter) {
            wait.end = std::min(call.leave, outcome->until);
            wait.cause = outcome->cause;
            wait.cause_step = outcome->cause_step;
            wait.communicator = outcome->communicator;
        }
        thread_.waits.push_back(wait);
    }

    const Trace& trace_;
    Thread& thread_;
    Timeline timeline_;
    Cursor<Poll> polls_;
    std::uint64_t next_poll_ = 0;
    std::optional<Dependency> best_;
    std::vector<Wait> timeouts_;  // the latest waits, which are not yet in the thread's
    std::optional<Time> start_;
    StepIndex explained_ = no_step;  // the last step that had a dependency
};

}  // namespace

void select_waits(const Trace& trace, Rank& rank, const Mail<Dependency>& dependencies) {
    const auto by_call = [](const Dependency& a) { return std::tie(a.thread, a.step); };

    std::size_t index = 0;
    std::optional<WaitSelection> selection(std::in_place, trace, rank.threads[0]);
    const auto advance_to = [&](ThreadId thread) {
        while (rank.threads[index].id != thread) {
            selection->finish();
            selection.emplace(trace, rank.threads[++index]);
        }
    };
    dependencies.each_sorted(rank.id, by_call, [&](const Dependency& dependency) {
        advance_to(dependency.thread);
        selection->consider(dependency);
    });
    advance_to(rank.threads.back().id);
    selection->finish();
}

}  // namespace analyzer
