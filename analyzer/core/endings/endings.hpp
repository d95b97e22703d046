// How the ranks of a job ended, and who was waiting for whom if it hung.
#pragma once

#include <string>
#include <vector>

#include "analyzer/import/symbols/symbols.hpp"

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

/// What a rank could still have done for others when the recording ended.
enum class FinalState : std::uint8_t {
    active,   // anything: it was working, it had died, or the trace does not tell
    blocked,  // nothing until another rank lets it go on
    done,     // nothing: it had entered MPI_Finalize
};

/// Places in `blockages` that form a cycle; empty if there is none.
std::vector<std::size_t> find_deadlock(const std::vector<PendingOperation>& blockages, std::size_t ranks);

/// The blocked ranks that no active rank could have released, directly or through others; ascending. They are those
/// of every cycle, those that wait for a rank that is done, and those that wait for any of these.
std::vector<RankId> find_deadlocked(const std::vector<PendingOperation>& blockages,
                                    const IdVector<RankId, FinalState>& states);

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
