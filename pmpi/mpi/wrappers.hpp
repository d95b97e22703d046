// The table of the generated wrappers, and the handlers that only they call.
#pragma once

#include <otf2/OTF2_Definitions.h>
#include <otf2/OTF2_Events.h>

#include <span>

#include "pmpi/mpi/collectives.hpp"
#include "pmpi/mpi/communicators.hpp"
#include "pmpi/mpi/requests.hpp"
#include "pmpi/mpi/tool_access.hpp"

namespace pmpi {

bool is_mpi_binding(std::string_view file);
inline constexpr WrappedLibrary mpi_library{otf2writer::names::source_file::mpi, OTF2_PARADIGM_MPI, is_mpi_binding};

struct Wrapper {
    const WrappedFunction* function;
    void* entry;
};

/// Sorted by name.
std::span<const Wrapper> wrappers();

void find_real_functions();

// Where a recording starts, pauses and ends. The collective steps are taken even on a rank that has given up.

int initialize(Call& call, Forward forward);
/// These two also run for a call from an error handler or a signal handler, inside another MPI call.
int finalize(Call& call, Forward forward);
int abort_job(Call& call, Forward forward);
/// Level 0 pauses, 2 writes out the journal, and any other resumes.
int control(Call& call, int level, Forward forward);

#ifdef PMPI_HAS_SESSIONS
int initialize_session(Call& call, Forward forward);
/// Starting a session is local, so the ranks first act together when they make a communicator of them all.
int create_from_group(Call& call, MPI_Group group, const char* tag, const MPI_Comm* created, Forward forward);
int finalize_session(Call& call, Forward forward);
#endif

// Sends, receives and probes. A send is written before the library is called: the call may block for long, and
// the message be received meanwhile.

struct Envelope {
    int peer;
    int tag;
    MPI_Comm communicator;
};

enum class Direction { out, in };

int blocking_send(Call& call, Buffer buffer, Envelope to, Forward forward);
int blocking_receive(Call& call, Envelope from, MPI_Status*& status, Forward forward);
int send_receive(Call& call, Buffer buffer, Envelope to, Envelope from, MPI_Status*& status, Forward forward);

int start_send(Call& call, Buffer buffer, Envelope to, const MPI_Request* request, Forward forward);
int start_receive(Call& call, Envelope from, const MPI_Request* request, Forward forward);
int start_send_receive(Call& call, Buffer sent, Envelope to, Buffer received, Envelope from, const MPI_Request* request,
                       Forward forward);

/// `partitions` is 0 for an ordinary persistent request.
int make_persistent(Call& call, Direction direction, int partitions, Buffer buffer, Envelope envelope,
                    const MPI_Request* request, Forward forward);

/// A blocking probe has no `flag`, and only a matching one has a `message`.
int probe(Call& call, Envelope from, const int* flag, const MPI_Message* message, MPI_Status*& status, Forward forward);
int receive_probed(Call& call, const MPI_Message* message, MPI_Status*& status, Forward forward);
int start_receive_probed(Call& call, const MPI_Message* message, const MPI_Request* request, Forward forward);

// Windows, accesses to them, and their synchronization.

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

// MPI-IO: opening and closing, and reads and writes in their blocking, nonblocking and split forms.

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
