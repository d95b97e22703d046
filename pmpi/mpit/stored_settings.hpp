#pragma once

#include <vector>

#include "pmpi/mpit/tool_interface.hpp"

namespace pmpi {

class Recorder;

/// Puts the library's control variables, and the names of these performance variables, into the rank's properties.
void store_settings(Recorder& recorder, ToolInterface& tools, const std::vector<PerformanceVariable>& variables);

}  // namespace pmpi
