// Which blocked ranks could never have gone on.
#pragma once

#include <vector>

#include "analyzer/core/endings/blockages.hpp"

namespace analyzer {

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

}  // namespace analyzer
