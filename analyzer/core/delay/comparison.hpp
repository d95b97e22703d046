// Finds delays, by comparing a thread's work with that of the threads that waited for it.
#pragma once

#include <span>
#include <vector>

#include "analyzer/core/delay/activity.hpp"
#include "analyzer/core/delay/wait_states.hpp"

namespace analyzer {

/// How much longer the cause of a wait state worked in one call path than the waiter did.
struct Delay {
    Duration time;
    NodeId node;
};

/// Code that leads up to a send and code that leads up to a receive may be the same code. So the two threads first
/// compare each region as a whole, and only its excess is shared among the paths that lead up to calls from it.
class DelayFinder {
public:
    struct Totals {
        Duration waiting = 0;  // the thread's own, that ended strictly inside the interval
        Duration delay = 0;
    };

    DelayFinder(const Trace& trace, const Thread& thread, std::size_t buffer_size);

    /// Sets `delays` to those of a synchronization interval in which the waiter did the work `waiter`.
    Totals find(Interval interval, std::span<const PathTime> waiter, std::vector<Delay>& delays);
    /// The same, but gives only the delays that differ from those of the previous call, with 0 for one that is gone.
    Totals find_changes(Interval interval, std::span<const PathTime> waiter, std::vector<Delay>& changes);

private:
    /// Compares the work in `by_path_`, which it clears.
    void compare(std::span<const PathTime> waiter, std::vector<Delay>& delays);
    Duration waiting_inside(Interval interval, Duration up_to_end);

    Activity activity_;
    RegionGroups groups_;
    NodeId idle_ = none<NodeId>;  // is no work
    NodeTimes by_path_;
    NodeTimes by_region_;
    NodeTimes positive_;

    /// What `find_changes` remembers of its previous call.
    struct Previous {
        explicit Previous(std::size_t nodes) : work(nodes), delays(nodes), stale(nodes), changes(nodes) {}

        Interval interval{};
        Totals totals;  // with the waits that ended at the interval's end
        IdVector<NodeId, Duration> work;
        IdVector<NodeId, Duration> delays;
        NodeTimes stale;  // as a set: the regions that must be compared again
        NodeTimes changes;
    };
    std::optional<Previous> previous_;
};

}  // namespace analyzer
