// MPI-IO: opening and closing, and reads and writes in their blocking, nonblocking and split forms.
#pragma once

#include <otf2/OTF2_Events.h>

#include "pmpi/mpi/call.hpp"
#include "pmpi/mpi/library.hpp"

namespace pmpi {

int open_file(Call& call, MPI_Comm communicator, const char* name, int access, const MPI_File* opened, Forward forward);
int close_file(Call& call, const MPI_File* handle, Forward forward);

struct Transfer {
    MPI_File file;
    OTF2_IoOperationMode direction;
    bool collective;
    Buffer buffer;
};

int transfer(Call& call, const Transfer& transfer, MPI_Status*& status, Forward forward);
/// Without a `request`, it is the first half of a split collective.
int start_transfer(Call& call, const Transfer& transfer, const MPI_Request* request, Forward forward);
int end_split_transfer(Call& call, MPI_File handle, MPI_Status*& status, Forward forward);
int sync_file(Call& call, MPI_File handle, Forward forward);

}  // namespace pmpi
