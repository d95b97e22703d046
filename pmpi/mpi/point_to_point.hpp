// Sends, receives and probes. A send is written before the library is called: the call may block for long, and
// the message be received meanwhile.
#pragma once

#include "pmpi/mpi/call.hpp"
#include "pmpi/mpi/library.hpp"

namespace pmpi {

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

}  // namespace pmpi
