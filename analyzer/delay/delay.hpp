// Charges each wait to the work that caused it.
#pragma once

#include <vector>

#include "analyzer/delay/detail.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// Collective. Fills Thread::delay_costs, and gives the leader the details of those that are not zero.
///
/// For each wait, the waiting thread and the one that ended the wait compare what they did since they last met. The
/// call paths in which the late one spent more time share the wait in proportion, together with its own waits in that
/// interval. What falls on those waits is passed on to their causes in turn, as a long-term cost.
std::vector<DelayDetail> charge_delays(Trace& trace);

}  // namespace analyzer
