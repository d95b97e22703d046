#include "analyzer/delay/activity.hpp"

namespace analyzer {

Activity::Activity(const Thread& thread, std::size_t buffer_size)
    : timeline_(thread, buffer_size),
      waits_(thread.waits, buffer_size),
      step_sums_(thread.steps.size(), thread.paths.size()),
      wait_sums_(thread.waits.size(), thread.paths.size()) {}

Duration Activity::measure(Interval interval, NodeTimes& work) {
    if (interval.empty() || timeline_.size() == 0) return 0;
    const StepIndex first = timeline_.step_at(interval.begin);
    const StepIndex last = timeline_.step_at(interval.end);
    const auto add_part = [&](StepIndex step) {
        work.add(timeline_.node(step),
                 Interval{timeline_.begin_of(step), timeline_.end_of(step)}.within(interval).length());
    };
    add_part(first);
    if (last > first) {
        step_sums_.add(first + 1, last, 1, work, [this](StepIndex step) {
            const Time begin = timeline_.begin_of(step);
            return std::pair(timeline_.node(step), timeline_.end_of(step) - begin);
        });
        add_part(last);
    }

    const auto caused = [this](std::uint64_t index) {
        const Wait& wait = waits_[index];
        return std::pair(wait.node, wait.cause == none<ThreadId> ? 0 : wait.amount);
    };
    const auto first_after = [this](Time time) {
        return wait_hint_ = waits_.partition_point(wait_hint_, [&](const Wait& wait) { return wait.end <= time; });
    };
    const std::uint64_t first_wait = first_after(interval.begin);
    const std::uint64_t end_inside = first_after(interval.end - 1);
    const Duration waiting = wait_sums_.add(first_wait, end_inside, -1, work, caused);
    wait_sums_.add(end_inside, first_after(interval.end), -1, work, caused);
    return waiting;
}

}  // namespace analyzer
