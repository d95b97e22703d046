// Collectives in their three forms: blocking, nonblocking and persistent.
#pragma once

#include "pmpi/mpi/volume.hpp"

namespace pmpi {

int run_collective(Call& call, const Collective& collective, Forward forward);
int start_collective(Call& call, const Collective& collective, const MPI_Request* request, Forward forward);
int make_persistent_collective(Call& call, const Collective& collective, const MPI_Request* request, Forward forward);

}  // namespace pmpi
