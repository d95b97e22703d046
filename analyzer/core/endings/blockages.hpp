// What the unfinished calls of a job were waiting for, and whether that was a deadlock.
#pragma once

#include <string>
#include <vector>

#include "analyzer/import/symbols/symbols.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// An operation that an unfinished call was waiting for.
struct PendingOperation {
    RankId rank;
    std::string where;
    Awaited::Operation operation;
    std::vector<RankId> waits_for;  // the peer, or the first members that have not arrived; empty for any sender
    std::uint64_t missing;          // how many ranks that is, before the list was cut short
    std::uint32_t tag;              // UINT32_MAX for any, and for a collective
    std::string communicator;
    bool under_way = false;       // the other side has done its part, so it was about to finish
    bool one_of_several = false;  // its call would also return for another operation
    ThreadId thread{};
    PathId path{};

    /// Whether it lacked something that another rank had yet to do.
    bool holds() const { return !under_way && (operation != Awaited::Operation::collective || missing > 0); }
};

/// Collective. In the order of the ranks, on the leader.
std::vector<PendingOperation> find_blockages(const Trace& trace, Symbols& symbols);

}  // namespace analyzer
