// Passes delay costs on from the host to the kernels and copies that it waited for.
#pragma once

#include "analyzer/core/delay/delay.hpp"

namespace analyzer {

/// Collective. Two ranks that both wait for their GPUs delay each other only by the difference. So the delay analysis
/// takes the wait for a GPU as work of the waiting call, and compares it like any other. This moves that call's cost to
/// what ran during its waits, above all to what runs longer on this rank than on the mean one. It also charges them the
/// host's own waiting, as DelayDetail::among_threads.
void charge_devices(Trace& trace, DelayCosts& costs);

}  // namespace analyzer
