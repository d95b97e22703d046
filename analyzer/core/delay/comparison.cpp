#include "analyzer/core/delay/comparison.hpp"

namespace analyzer {

DelayFinder::DelayFinder(const Trace& trace, const Thread& thread, std::size_t buffer_size)
    : activity_(thread, buffer_size),
      groups_(trace, thread),
      by_path_(thread.paths.size()),
      by_region_(thread.paths.size()),
      positive_(thread.paths.size()) {
    if (thread.is_worker && trace.paths[thread.paths[NodeId{}]].region == idle_region) idle_ = NodeId{};
}

DelayFinder::Totals DelayFinder::find(Interval interval, std::span<const PathTime> waiter, std::vector<Delay>& delays) {
    Totals totals{waiting_inside(interval, activity_.measure(interval, by_path_))};
    compare(waiter, delays);
    for (const Delay& delay : delays) totals.delay += delay.time;
    return totals;
}

// A region's delays change only if the thread's work in it does, or if this waiter or the previous one worked in it.
DelayFinder::Totals DelayFinder::find_changes(Interval interval, std::span<const PathTime> waiter,
                                              std::vector<Delay>& changes) {
    Previous& known = previous_ ? *previous_ : previous_.emplace(by_path_.size());
    const auto mark_regions_of_waiter = [&] {
        for (const PathTime& work : waiter) {
            if (const NodeId* region = groups_.find_region(work.path)) known.stale.add(*region, 0);
        }
    };
    known.totals.waiting += activity_.measure_change(std::exchange(known.interval, interval), interval, by_path_);
    for (const NodeId node : by_path_.used()) {
        known.work[node] += by_path_[node];
        if (by_path_[node] != 0) known.stale.add(groups_.region_of(node), 0);
    }
    by_path_.clear();
    mark_regions_of_waiter();

    for (const NodeId region : known.stale.used()) {
        groups_.each_member(region, [&](NodeId node) {
            if (known.work[node] != 0) by_path_.add(node, known.work[node]);
            if (known.delays[node] != 0) known.changes.add(node, -known.delays[node]);
        });
    }
    compare(waiter, changes);
    for (const Delay& delay : changes) known.changes.add(delay.node, delay.time);
    changes.clear();
    for (const NodeId node : known.changes.used()) {
        known.totals.delay += known.changes[node];
        if (known.changes[node] != 0) changes.push_back({known.delays[node] += known.changes[node], node});
    }
    known.changes.clear();
    known.stale.clear();
    mark_regions_of_waiter();
    return {waiting_inside(interval, known.totals.waiting), known.totals.delay};
}

Duration DelayFinder::waiting_inside(Interval interval, Duration up_to_end) {
    return up_to_end == 0 ? 0 : up_to_end - activity_.waiting_ended_at(interval.end);
}

void DelayFinder::compare(std::span<const PathTime> waiter, std::vector<Delay>& delays) {
    for (const NodeId node : by_path_.used()) by_region_.add(groups_.region_of(node), by_path_[node]);
    for (const PathTime& work : waiter) {
        if (const NodeId* node = groups_.find(work.path)) {
            by_path_.add(*node, -work.time);
            by_region_.add(groups_.region_of(*node), -work.time);
        } else if (const NodeId* region = groups_.find_region(work.path)) {
            by_region_.add(*region, -work.time);
        }
    }
    for (const NodeId node : by_path_.used()) {
        if (by_path_[node] > 0) positive_.add(groups_.region_of(node), by_path_[node]);
    }
    delays.clear();
    for (const NodeId node : by_path_.used()) {
        const NodeId region = groups_.region_of(node);
        if (by_path_[node] <= 0 || by_region_[region] <= 0 || positive_[region] <= 0) continue;
        const Duration delay = by_path_[node] == positive_[region]
                                   ? by_region_[region]
                                   : scaled(by_path_[node], by_region_[region], positive_[region]);
        if (delay > 0 && node != idle_) delays.push_back({delay, node});
    }
    by_path_.clear();
    by_region_.clear();
    positive_.clear();
}

}  // namespace analyzer
