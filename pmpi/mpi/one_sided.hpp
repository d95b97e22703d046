// Windows, accesses to them, and their synchronization.
#pragma once

#include "pmpi/mpi/call.hpp"
#include "pmpi/mpi/library.hpp"

namespace pmpi {

/// In place of a rank, for the calls that act on every target.
inline constexpr int all_targets = MPI_UNDEFINED;

int create_window(Call& call, MPI_Comm communicator, const MPI_Win* created, Forward forward);
int free_window(Call& call, const MPI_Win* handle, Forward forward);

struct Access {
    enum Kind { put, get, accumulate, fetch_and_accumulate, compare_and_swap } kind;
    MPI_Win window;
    int target;
    Buffer sent;
    Buffer received;
};

/// `request` is null unless the call returns one.
int access_window(Call& call, const Access& access, const MPI_Request* request, Forward forward);

int fence(Call& call, MPI_Win handle, Forward forward);

/// Post and Wait belong to an exposure epoch, Start and Complete to an access epoch.
enum class Epoch { exposure, access };
int open_epoch(Call& call, Epoch epoch, MPI_Group group, MPI_Win handle, Forward forward);
/// Only MPI_Win_test has a `flag`.
int close_epoch(Call& call, Epoch epoch, MPI_Win handle, const int* flag, Forward forward);

int lock_window(Call& call, int lock_type, int target, MPI_Win handle, Forward forward);
int unlock_window(Call& call, int target, MPI_Win handle, Forward forward);
int flush_window(Call& call, int target, MPI_Win handle, Forward forward);
int sync_window(Call& call, MPI_Win handle, Forward forward);

}  // namespace pmpi
