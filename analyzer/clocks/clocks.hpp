// Puts all ranks on one time base.
#pragma once

#include <string>

#include "analyzer/model/trace.hpp"
#include "analyzer/settings.hpp"

namespace analyzer {

struct ClockResult {
    std::string method;
};

/// Collective. Replaces the raw times of the trace.
ClockResult synchronize_clocks(Trace& trace, const ClockSettings& settings);

}  // namespace analyzer
