// Turns the sums of a rank's threads into its block of a summary, at the end of a run or in recovery.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "otf2writer/directory.hpp"
#include "otf2writer/journal.hpp"
#include "otf2writer/summary.hpp"
#include "otf2writer/sums.hpp"

namespace otf2writer {

/// `log` holds the rank's serialized definitions. The threads are sound, the first thread comes first, and their open
/// regions are left here. Only the costliest stacks are kept, so the size of the result has a bound. Nothing if the
/// definitions do not say which rank it is.
std::optional<RankSummary> condense(std::string_view log, std::span<const std::unique_ptr<Sums>> threads,
                                    std::string_view ending);

/// The sums in the bytes of a journal, with the records that were still in its ring. Null if it has none that are
/// sound.
std::unique_ptr<Sums> sums_in_journal(std::string_view journal, Ending& ending);

struct SalvagedSummary {
    std::string bytes;           // of the file; empty if no journal holds sums
    bool follows_trace = false;  // the journals also hold events
};

/// Reads the journals of a job that did not finish, and changes none. Throws std::system_error.
SalvagedSummary salvage_summary(const Directory& from, bool running);

}  // namespace otf2writer
