#pragma once

#include "pmpi/core/code_map.hpp"

namespace pmpi {

/// Has each thread that the program starts from now on take a location, and so its probes, before it runs.
///
/// The kernel cannot pass a uprobe on to a new thread, and the housekeeper finds one too late for an exact count. This
/// redirects the loaded files' imports of pthread_create, so that a job without probes has nothing in between.
/// Call it again for files that are loaded later.
void intercept_thread_starts(CodeMap& code);

}  // namespace pmpi
