// MPI_T, behind the interface that pmpi/core knows.
#pragma once

#include <cstdint>

namespace pmpi {

/// Stores the library's settings and starts sampling, once MPI has started.
void start_variables(std::uint32_t rank);

}  // namespace pmpi
