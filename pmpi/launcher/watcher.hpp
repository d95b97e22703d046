#pragma once

#include <string>

namespace pmpi {

/// Starts a detached process that explains the missing trace if this process ends before it, or any process that it
/// starts, has reached MPI. The recorder cannot say so itself: the program may be static, or may end with _exit.
/// The watcher ends as soon as MPI starts. If it cannot be started, the program runs without it.
void watch_for_missing_mpi(const std::string& program);

}  // namespace pmpi
