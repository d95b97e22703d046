// MPI_T, behind the interface that pmpi/mpit knows.
#pragma once

#include <cstdint>

namespace pmpi {

class Recorder;

/// Stores the library's settings and starts sampling, once MPI has started.
void start_variables(Recorder& recorder, std::uint32_t rank);

}  // namespace pmpi
