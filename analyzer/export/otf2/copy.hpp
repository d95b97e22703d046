// Writes a copy of a trace with synchronized times.
#pragma once

#include <string>

#include "analyzer/core/clocks/clocks.hpp"

namespace analyzer {

/// Collective; the leader writes DIRECTORY/trace.otf2. The copy has the same definitions and the same events in the
/// same order, as far as they could be read. Its times are nanoseconds, and it has no clock offsets for a reader to
/// apply again. Returns how many records were of a kind that this libotf2 does not know, and are missing from it.
///
/// Throws, with one line for the user, if the directory holds a trace already or the copy fails.
std::uint64_t export_otf2(const Trace& trace, const Clocks& clocks, const std::string& directory);

}  // namespace analyzer
