// The recorder as a tool of the OpenMP runtime.
#pragma once

namespace pmpi::openmp {

/// With --openmp, warns if the runtime does not report to us, and says why. A runtime starts its tool at the first
/// construct, so some reasons are known only `at_end`.
void check_runtime(bool at_end);

}  // namespace pmpi::openmp
