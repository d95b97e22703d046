#pragma once

#include <sys/types.h>

#include <optional>

#include "otf2writer/process_ranks.hpp"

namespace pmpi {

/// What the kernel knows of this process. `start` is when its parent forked it or it called exec, if that was passed
/// on. Otherwise the start is worked out from the time that it has run, or waited for a CPU.
otf2writer::ProcessOrigin origin_of_process(pid_t parent, std::optional<std::uint64_t> start);

}  // namespace pmpi
