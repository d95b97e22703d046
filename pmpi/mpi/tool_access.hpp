// Gets at MPI_T without the program noticing, whether or not it uses MPI_T itself.
//
// Open MPI's MPI_T_init_thread loads every component that the job does not use, which takes 200 ms, and it overwrites
// the job's thread level. Once MPI runs, all else that MPI_T needs is a count that is not zero. So the recorder raises
// that count for as long as each of its uses lasts. MPI_T then knows just the components in use, and takes its own lock
// at any thread level.
//
// MPICH's is cheap, but its last MPI_T_finalize frees the tables for good, and each MPI_T_init_thread decides anew
// whether MPI_T locks. So the recorder keeps its reference to the end, and keeps the lock switched on.
#pragma once

#include "pmpi/mpi/call.hpp"

namespace pmpi {

// The callers of these two, and the owners of a ToolsInUse, hold MpiVariables::mutex().
bool open_tools();
void close_tools();

/// MPI_T may be called while one lives, if it has been opened.
class ToolsInUse {
public:
    ToolsInUse();
    ToolsInUse(const ToolsInUse&) = delete;
    ToolsInUse& operator=(const ToolsInUse&) = delete;
    ~ToolsInUse();
};

/// The program's MPI_T_init_thread and MPI_T_finalize.
int initialize_tools(Call& call, int required, int* provided, Forward forward);
int finalize_tools(Call& call, Forward forward);

/// Stores the library's settings and starts sampling, once MPI has started.
void start_variables(Recorder& recorder, std::uint32_t rank);

}  // namespace pmpi
