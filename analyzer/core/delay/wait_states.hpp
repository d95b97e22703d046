// The waiting side of the delay analysis: each wait state is sent to the thread that caused it.
#pragma once

#include "analyzer/core/delay/delay.hpp"

namespace analyzer {

struct WaitState {
    /// The synchronization interval: from when the two threads last synchronized to the end of the wait.
    Interval interval;
    Duration amount;
    ThreadId waiter;
    ThreadId cause;
    std::uint32_t profile_size;  // how many PathTime records belong to it
    WaitTraits traits;
};

/// The waiter's work in one call path, during a synchronization interval.
struct PathTime {
    Duration time;
    PathId path;
};

/// Both are addressed to the rank of the cause, in the same order.
struct WaitStates {
    /// Collective.
    explicit WaitStates(const Trace& trace);

    Mail<WaitState> states;
    Mail<PathTime> profiles;
};

}  // namespace analyzer
