// How the ranks of a job ended, and who was waiting for whom if it hung.
#pragma once

#include <string>
#include <vector>

#include "analyzer/model/trace.hpp"
#include "analyzer/symbols/symbols.hpp"

namespace analyzer {

/// Ranks that ended in the same way at the same place.
struct EndingGroup {
    std::vector<RankId> ranks;
    std::string how;    // one of otf2writer::names::ending, or "unknown"
    bool inside_call;   // otherwise after it
    std::string where;  // the last MPI call; empty if there was none
};

/// An operation that an unfinished call was waiting for.
struct Blockage {
    RankId rank;
    std::string where;
    Awaited::Operation operation;
    std::vector<RankId> waits_for;  // the peer, or the first members that have not arrived; empty for any sender
    std::uint64_t missing;          // how many ranks that is, before the list was cut short
    std::uint32_t tag;              // UINT32_MAX for any, and for a collective
    std::string communicator;
};

/// All is empty for a job whose ranks all reached the end of MPI_Finalize.
struct Endings {
    std::vector<EndingGroup> groups;
    std::vector<Blockage> blockages;
    /// A cycle, as places in `blockages`. Each waits for the rank of the next, and the last for that of the first.
    std::vector<std::size_t> deadlock;
};

/// Collective; the result is the leader's. Also turns the recorder's warnings and losses into anomalies.
Endings examine_endings(Trace& trace, Symbols& symbols);

/// The cycle among `blockages` that Endings::deadlock holds; empty if there is none.
std::vector<std::size_t> find_deadlock(const std::vector<Blockage>& blockages, std::size_t ranks);

}  // namespace analyzer
