// How the ranks of a job ended, and who was waiting for whom if it hung.
#pragma once

#include <string>
#include <vector>

#include "analyzer/core/endings/blockages.hpp"

namespace analyzer {

/// Ranks that ended in the same way at the same place.
struct EndingGroup {
    std::vector<RankId> ranks;
    std::string how;    // one of otf2writer::names::ending, or "unknown"
    bool inside_call;   // otherwise after it
    std::string where;  // the last MPI call; empty if there was none
};

/// All is empty for a job whose ranks all reached the end of MPI_Finalize.
struct Endings {
    std::vector<EndingGroup> groups;
    std::vector<PendingOperation> blockages;
    /// A cycle, as places in `blockages`. Each waits for the rank of the next, and the last for that of the first.
    std::vector<std::size_t> deadlock;
    /// The ranks whose blockages could never have ended, ascending. There may be some without a cycle.
    std::vector<RankId> deadlocked;
};

/// Collective; the result is the leader's. Sets Thread::last_wait, and turns the recorder's warnings and losses into
/// anomalies.
Endings examine_endings(Trace& trace, Symbols& symbols);

}  // namespace analyzer
