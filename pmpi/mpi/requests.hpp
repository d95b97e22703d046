// The life of a request: it is begun, remembered under its handle, and completed by a wait or a test on any thread.
#pragma once

#include "pmpi/job/request_table.hpp"
#include "pmpi/mpi/call.hpp"
#include "pmpi/mpi/library.hpp"

namespace pmpi {

/// Requests are kept without a lock until this is called.
void allow_concurrent_requests();

/// Unique within the rank, and so is the number after it.
std::uint64_t new_operation_id();

/// Gives the request an id and writes its first record. It becomes inactive if the call is not recorded.
void begin_request(Call& call, Request& request);
/// Writes its last record.
void complete_request(Call& call, const Request& request, const MPI_Status& status);
/// For a request that was begun for a call that then failed.
void withdraw_request(Call& call, const Request& request);

/// Silent requests are remembered too, since they may share a handle with others.
void remember_request(const MPI_Request* variable, const Request& request) noexcept;
/// A matched probe begins the receive, which waits here for Mrecv or Imrecv.
void remember_message(const MPI_Message* variable, const Request& request) noexcept;
Request take_message(const MPI_Message* variable) noexcept;

int start(Call& call, int count, const MPI_Request* requests, Forward forward);
int cancel(Call& call, const MPI_Request* request, Forward forward);
int free_request(Call& call, MPI_Request* request, Forward forward);

/// A wait has no `flag`. These replace an ignored status, which `forward` then passes on.
int complete_one(Call& call, const MPI_Request* request, const int* flag, MPI_Status*& status, Forward forward);
int complete_all(Call& call, int count, const MPI_Request* requests, const int* flag, MPI_Status*& statuses,
                 Forward forward);
int complete_any(Call& call, int count, const MPI_Request* requests, const int* index, const int* flag,
                 MPI_Status*& status, Forward forward);
int complete_some(Call& call, bool blocks, int count, const MPI_Request* requests, const int* done, const int* indices,
                  MPI_Status*& statuses, Forward forward);

/// For a call that only says whether something has happened.
int poll(Call& call, const int* flag, Forward forward);

/// Records the receives that the program freed before they were done, as far as they are by now, and frees them all.
void settle_freed_receives(Call& call);

/// MPI_Comm_disconnect waits until the communicator has no request left, and so would wait for these for ever.
void wait_for_freed_receives(Call& call, std::uint32_t communicator);

}  // namespace pmpi
