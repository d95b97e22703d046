// Charges each wait to the work that caused it.
#pragma once

#include "analyzer/core/path/critical_path.hpp"

namespace analyzer {

/// What kind of wait state a cost began with.
struct WaitTraits {
    bool at_collective : 1;
    bool late_receiver : 1;
    bool wrong_order : 1;
    bool polling : 1;
    bool idle : 1;  // the waiter had done next to nothing in the synchronization interval
    bool among_threads : 1;
    bool at_thread_barrier : 1;
    bool is_free : 1;  // the wait itself costs nothing, but passes on what others waited
};

/// Of one thread and call path. The sums are parts of its DelayCost::total().
struct DelayDetail {
    ThreadId thread = none<ThreadId>;
    PathId path = none<PathId>;
    Duration at_late_receivers = 0;
    Duration in_wrong_order = 0;
    Duration in_polling = 0;
    Duration of_idle_ranks = 0;
    Duration among_threads = 0;
    Duration at_thread_barriers = 0;  // a part of among_threads

    Duration worst = 0;               // the largest short-term cost of one wait
    Interval worst_interval{};        // that wait's synchronization interval
    PathId late_call = none<PathId>;  // the MPI call that ended it
};

/// The costs themselves are in Thread::delay_costs.
struct DelayCosts {
    std::vector<DelayDetail> details;  // of those that are not zero, on the leader
};

/// Collective. It follows the critical path, which cuts the waits to the window.
///
/// This is Scalasca's delay analysis. For each wait state, the waiting thread and its cause compare their work in the
/// synchronization interval. The time that the cause spent beyond the waiter in a call path is a delay. The delays and
/// the cause's own waits in the interval share the waiting time in proportion. A delay's share is its short-term cost.
/// The share of a wait propagates to that wait's delays in turn, as their long-term cost.
DelayCosts charge_delays(Trace& trace, const CriticalPath& path);

}  // namespace analyzer
