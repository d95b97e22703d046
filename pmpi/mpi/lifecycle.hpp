// Where a recording starts, pauses and ends. The collective steps are taken even on a rank that has given up.
#pragma once

#include "pmpi/mpi/call.hpp"
#include "pmpi/mpi/library.hpp"

namespace pmpi {

int initialize(Call& call, Forward forward);
/// These two also run for a call from an error handler or a signal handler, inside another MPI call.
int finalize(Call& call, Forward forward);
int abort_job(Call& call, Forward forward);
/// Level 0 pauses, 2 writes out the journal, and any other resumes.
int control(Call& call, int level, Forward forward);

#ifdef MPI_SESSION_NULL
int initialize_session(Call& call, Forward forward);
/// Starting a session is local, so the ranks first act together when they make a communicator of them all.
int create_from_group(Call& call, MPI_Group group, const char* tag, const MPI_Comm* created, Forward forward);
int finalize_session(Call& call, Forward forward);
#endif

}  // namespace pmpi
