// Looks through one rank for what a setting of the MPI library would cure.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/analyses/mpit/library.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// Adds a row for each receiver that kept `rank` waiting.
void find_held_sends(const Trace& trace, const Rank& rank, const MpiLibrary& library, std::vector<HeldSends>& rows);

/// `length` is the counter of the rank's unexpected messages.
std::optional<QueueGrowth> find_queue_growth(const Rank& rank, CounterId length, Interval run);

}  // namespace analyzer
