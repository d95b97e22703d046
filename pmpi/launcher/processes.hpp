#pragma once

#include <functional>
#include <string>

#include "pmpi/core/recorder.hpp"

namespace pmpi {

/// For --processes: claims the directory, runs the command, makes the trace, and ends as the command did. It returns,
/// for the caller to become the command, if this process is part of such a recording already, or none can be made.
void record_processes(Recorder& recorder, const std::string& program, const std::function<void()>& become_command);

}  // namespace pmpi
