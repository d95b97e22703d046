// A thread's time profile for any interval, at a cost that does not grow with the interval's length.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {

/// Any other wait counts as work. For that of a GPU, see devices.hpp.
inline bool is_wait_state(const Wait& wait) {
    return wait.cause != none<ThreadId> && wait.kind != WaitKind::gpu_wait;
}

/// A duration for each call path of a thread, which is cheap to clear when few are used.
class NodeTimes {
public:
    explicit NodeTimes(std::size_t nodes) : entries_(nodes), used_(nodes) {}

    [[gnu::always_inline]] void add(NodeId node, Duration amount) {
        Entry& entry = entries_[node];
        if (!entry.used) {
            entry.used = true;
            used_[count_++] = node;
        }
        entry.time += amount;
    }
    Duration operator[](NodeId node) const { return entries_[node].time; }
    std::span<const NodeId> used() const { return {used_.data(), count_}; }
    std::size_t size() const { return entries_.size(); }

    void clear() {
        for (const NodeId node : used()) entries_[node] = {};
        count_ = 0;
    }

private:
    struct Entry {
        Duration time = 0;
        bool used = false;
    };

    IdVector<NodeId, Entry> entries_;
    std::vector<NodeId> used_;
    std::size_t count_ = 0;
};

/// Sums a range of (node, amount) items by node. For a long range it subtracts two snapshots of the running sums,
/// which it makes when it first needs them.
class RangeSums {
public:
    RangeSums(std::uint64_t items, std::size_t nodes) : items_(items), stride_(std::max<std::size_t>(64, 4 * nodes)) {}

    /// Adds `sign` times the items from `first` to before `end`, and returns their total. `each(from, to, visit)` calls
    /// `visit(node, amount)` for such a range.
    template <class Each>
    Duration add(std::uint64_t first, std::uint64_t end, int sign, NodeTimes& sums, Each each) {
        Duration total = 0;
        const auto add_one = [&](NodeId node, Duration amount) {
            if (amount != 0) sums.add(node, sign * amount);
            total += amount;
        };
        const auto add_each = [&](std::uint64_t from, std::uint64_t to) { each(from, to, add_one); };
        if (end < first + 3 * stride_) {
            add_each(first, end);
            return total;
        }
        if (snapshots_.empty()) take_snapshots(sums.size(), each);
        const std::uint64_t low = (first + stride_ - 1) / stride_;
        const std::uint64_t high = end / stride_;
        add_each(first, low * stride_);
        Cursor<Duration> before(snapshots_, sums.size() * sizeof(Duration));
        Cursor<Duration> after(snapshots_, sums.size() * sizeof(Duration));
        for (std::uint32_t node = 0; node < sums.size(); ++node) {
            add_one(NodeId{node}, after[high * sums.size() + node] - before[low * sums.size() + node]);
        }
        add_each(high * stride_, end);
        return total;
    }

private:
    template <class Each>
    [[gnu::noinline]] void take_snapshots(std::size_t nodes, Each& each) {
        IdVector<NodeId, Duration> running(nodes);
        snapshots_.append(running);
        for (std::uint64_t first = 0; first + stride_ <= items_; first += stride_) {
            each(first, first + stride_, [&](NodeId node, Duration amount) { running[node] += amount; });
            snapshots_.append(running);
        }
    }

    std::uint64_t items_;
    std::uint64_t stride_;
    Column<Duration> snapshots_;
};

/// The call paths of a thread, grouped by region: a region's own path and those that lead up to calls from it.
class RegionGroups {
public:
    RegionGroups(const Trace& trace, const Thread& thread);

    /// The thread's node for a call path, or null.
    const NodeId* find(PathId path) const { return nodes_.find(number(path)); }
    /// The node of the region that a call path belongs to, or null.
    const NodeId* find_region(PathId path) const {
        return find(trace_.paths[path].leads_to == none<RegionId> ? path : trace_.paths[path].parent);
    }
    NodeId region_of(NodeId node) const { return regions_[node]; }

    template <class Visit>
    void each_member(NodeId region, Visit visit) const {
        for (NodeId node = region; node != none<NodeId>; node = next_[node]) visit(node);
    }

private:
    const Trace& trace_;
    FlatMap<std::uint64_t, NodeId> nodes_;
    IdVector<NodeId, NodeId> regions_;
    IdVector<NodeId, NodeId> next_;  // links a group's members, starting from its region
};

class Activity {
public:
    explicit Activity(const Thread& thread, std::size_t buffer_size = store::block_size);

    /// Adds `sign` times the thread's work in `interval` to `work`: its time, less the waits with a cause that ended
    /// after the interval's begin and up to its end. Returns the total of those waits.
    Duration measure(Interval interval, NodeTimes& work, int sign = 1);
    /// Adds to `change` what turns the work in `from` into that in `to`, and returns the change of the waiting. If the
    /// two overlap, only the steps in which they differ are read.
    Duration measure_change(Interval from, Interval to, NodeTimes& change);
    /// The total of the waits with a cause that ended exactly then.
    Duration waiting_ended_at(Time time);

private:
    std::uint64_t first_wait_after(Time time);

    Timeline timeline_;
    Cursor<Time> times_;  // this and the next give whole runs of steps
    Cursor<Step> steps_;
    Cursor<Wait> waits_;
    RangeSums step_sums_;
    RangeSums wait_sums_;
    std::uint64_t wait_hint_ = 0;
};

}  // namespace analyzer
