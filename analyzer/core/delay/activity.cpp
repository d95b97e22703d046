#include "analyzer/core/delay/activity.hpp"

namespace analyzer {

RegionGroups::RegionGroups(const Trace& trace, const Thread& thread)
    : trace_(trace), next_(thread.paths.size(), none<NodeId>) {
    for (std::uint32_t node = 0; node < thread.paths.size(); ++node)
        nodes_[number(thread.paths[NodeId{node}])] = NodeId{node};
    for (const PathId path : thread.paths) {
        const NodeId region = *find_region(path);
        const NodeId node = regions_.add(region);
        if (node != region) next_[node] = std::exchange(next_[region], node);
    }
}

Activity::Activity(const Thread& thread, std::size_t buffer_size)
    : timeline_(thread, buffer_size),
      times_(thread.times, buffer_size),
      steps_(thread.steps, buffer_size),
      waits_(thread.waits, buffer_size),
      step_sums_(thread.steps.size(), thread.paths.size()),
      wait_sums_(thread.waits.size(), thread.paths.size()) {}

[[gnu::flatten]] Duration Activity::measure(Interval interval, NodeTimes& work, int sign) {
    if (interval.empty() || timeline_.size() == 0) return 0;
    const StepIndex first = timeline_.step_at(interval.begin);
    const StepIndex last = timeline_.step_at(interval.end);
    const auto add_part = [&](StepIndex step) {
        work.add(timeline_.node(step),
                 sign * Interval{timeline_.begin_of(step), timeline_.end_of(step)}.within(interval).length());
    };
    add_part(first);
    if (last > first) {
        step_sums_.add(first + 1, last, sign, work, [this](std::uint64_t from, std::uint64_t to, auto visit) {
            for (Time begin = times_[from]; from < to;) {
                const std::span<const Step> steps = steps_.run(from, to);
                const std::span<const Time> ends = times_.run(from + 1, from + 1 + steps.size());
                for (std::size_t at = 0; at < ends.size(); ++at) {
                    visit(steps[at].node(), ends[at] - begin);
                    begin = ends[at];
                }
                from += ends.size();
            }
        });
        add_part(last);
    }

    const std::uint64_t first_wait = first_wait_after(interval.begin);
    const auto each_wait = [this](std::uint64_t from, std::uint64_t to, auto visit) {
        for (; from < to; ++from) {
            if (const Wait& wait = waits_[from]; is_wait_state(wait)) visit(wait.node, wait.amount);
        }
    };
    return wait_sums_.add(first_wait, first_wait_after(interval.end), -sign, work, each_wait);
}

Duration Activity::measure_change(Interval from, Interval to, NodeTimes& change) {
    const auto add = [&](Interval part) { return measure(part, change, 1); };
    const auto remove = [&](Interval part) { return measure(part, change, -1); };
    if (from.within(to).empty()) return add(to) - remove(from);
    return add({to.begin, from.begin}) - remove({from.begin, to.begin}) + add({from.end, to.end}) -
           remove({to.end, from.end});
}

Duration Activity::waiting_ended_at(Time time) {
    Duration waiting = 0;
    for (std::uint64_t at = first_wait_after(time - 1); at < waits_.size() && waits_[at].end == time; ++at) {
        if (is_wait_state(waits_[at])) waiting += waits_[at].amount;
    }
    return waiting;
}

std::uint64_t Activity::first_wait_after(Time time) {
    return wait_hint_ = waits_.partition_point(wait_hint_, [&](const Wait& wait) { return wait.end <= time; });
}

}  // namespace analyzer
