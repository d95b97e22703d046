// The waiting side of the delay analysis: each wait becomes a claim on the thread that ended it.
#pragma once

#include "analyzer/delay/detail.hpp"
#include "analyzer/model/trace.hpp"
#include "analyzer/team/mail.hpp"

namespace analyzer {

struct Claim {
    Interval interval;  // from the last meeting of the two threads to the end of the wait
    Duration amount;
    ThreadId waiter;
    ThreadId cause;
    std::uint32_t efforts;  // how many Effort records belong to it
    Manner manner;
};

/// Work that the waiter did in the interval of a claim.
struct Effort {
    Duration time;
    PathId path;
};

/// Both are addressed to the rank of the cause, in the same order.
struct Claims {
    /// Collective.
    explicit Claims(const Trace& trace);

    Mail<Claim> claims;
    Mail<Effort> efforts;
};

}  // namespace analyzer
