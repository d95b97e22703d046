#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "pmpi/job/peers.hpp"

namespace pmpi {

/// Prints a job's warnings, each once. Ranks mostly have the same ones, so only the first that has any prints them.
/// All are in the trace.
class WarningPrinter {
public:
    /// Collective. Passes over those that an earlier call printed, whichever rank had them then.
    void print(Peers& peers, std::vector<std::string> warnings);

private:
    std::array<std::int64_t, 64> printed_{};  // checksums, the same on all ranks
    std::size_t count_ = 0;
};

}  // namespace pmpi
