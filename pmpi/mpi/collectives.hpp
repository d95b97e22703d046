// Collectives in their three forms: blocking, nonblocking and persistent.
#pragma once

#include "pmpi/mpi/volume.hpp"

namespace pmpi {

int run_collective(Call& call, const Collective& collective, Forward forward);
int start_collective(Call& call, const Collective& collective, const MPI_Request* request, Forward forward);
int make_persistent_collective(Call& call, const Collective& collective, const MPI_Request* request, Forward forward);

/// The id of a string that lists the rank's in-neighbours; `no_id` if the communicator has no topology.
std::uint32_t define_sources(otf2writer::DefinitionLog& log, MPI_Comm handle, int rank);
/// Follows the first record of a collective. Writes nothing for `no_id`.
void write_sources(Call& call, std::uint32_t sources);

}  // namespace pmpi
