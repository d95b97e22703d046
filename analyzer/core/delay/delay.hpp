// Charges each wait to the work that caused it.
#pragma once

#include <vector>

#include "analyzer/core/delay/detail.hpp"
#include "analyzer/core/path/critical_path.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// Collective. It follows the critical path, which cuts the waits to the window.
///
/// This is Scalasca's delay analysis. For each wait state, the waiting thread and its cause compare their work in the
/// synchronization interval. The time that the cause spent beyond the waiter in a call path is a delay. The delays and
/// the cause's own waits in the interval share the waiting time in proportion. A delay's share is its short-term cost.
/// The share of a wait propagates to that wait's delays in turn, as their long-term cost.
DelayCosts charge_delays(Trace& trace, const CriticalPath& path);

}  // namespace analyzer
