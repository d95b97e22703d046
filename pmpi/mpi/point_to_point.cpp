#include "pmpi/mpi/wrappers.hpp"

#include "pmpi/mpi/communicators.hpp"
#include "pmpi/mpi/requests.hpp"

namespace pmpi {
namespace {

using otf2writer::Awaited;
using otf2writer::Type;

/// Silent for MPI_PROC_NULL, and for arguments that MPI is about to reject.
Request sending(Buffer buffer, Envelope to) {
    const Communicator& communicator = find_communicator(to.communicator);
    if (!communicator.has_peer(to.peer) || to.tag < 0 || buffer.count < 0) [[unlikely]]
        return {};
    if (buffer.count > 0 && !may_be_datatype(buffer.type)) [[unlikely]]
        return {};
    return {.kind = Request::send,
            .scope = communicator.id,
            .peer = or_any(to.peer),
            .tag = or_any(to.tag),
            .sent = buffer.bytes()};
}

Request receiving(Envelope from) {
    const Communicator& communicator = find_communicator(from.communicator);
    if (!communicator || (!communicator.has_peer(from.peer) && from.peer != MPI_ANY_SOURCE)) [[unlikely]]
        return {};
    return {.kind = Request::receive, .scope = communicator.id, .peer = or_any(from.peer), .tag = or_any(from.tag)};
}

void write_send(Call& call, Buffer buffer, Envelope to) {
    const Request message = sending(buffer, to);
    if (message.kind == Request::silent) return;
    call.at_start<Type::send>(message.peer, message.scope, message.tag, message.sent);
    call.await(Awaited::send, message.scope, message.peer, message.tag);
}

int finish_starting(Call& call, const Request& begun, const MPI_Request* request, Forward forward) {
    const int result = forward();
    if (result == MPI_SUCCESS) [[likely]] {
        remember_request(request, begun);
    } else {
        withdraw_request(call, begun);
    }
    return result;
}

}  // namespace

[[gnu::flatten]] int blocking_send(Call& call, Buffer buffer, Envelope to, Forward forward) {
    write_send(call, buffer, to);
    return forward();
}

[[gnu::flatten]] int blocking_receive(Call& call, Envelope from, MPI_Status*& status, Forward forward) {
    const Request expected = receiving(from);
    if (expected.kind == Request::silent) return forward();
    call.await(Awaited::receive, expected.scope, expected.peer, expected.tag);
    const StatusSeen seen(status);
    const int result = forward();
    if (has_received(result)) call.at_end<Type::recv>(seen->MPI_SOURCE, expected.scope, seen->MPI_TAG, bytes_in(*seen));
    return result;
}

int send_receive(Call& call, Buffer buffer, Envelope to, Envelope from, MPI_Status*& status, Forward forward) {
    write_send(call, buffer, to);
    return blocking_receive(call, from, status, forward);
}

[[gnu::flatten]] int start_send(Call& call, Buffer buffer, Envelope to, const MPI_Request* request, Forward forward) {
    Request begun = sending(buffer, to);
    begin_request(call, begun);
    return finish_starting(call, begun, request, forward);
}

[[gnu::flatten]] int start_receive(Call& call, Envelope from, const MPI_Request* request, Forward forward) {
    Request begun = receiving(from);
    begin_request(call, begun);
    return finish_starting(call, begun, request, forward);
}

int start_send_receive(Call& call, Buffer sent, Envelope to, Buffer received, Envelope from, const MPI_Request* request,
                       Forward forward) {
    const Request out = sending(sent, to);
    Request begun = receiving(from);
    if (begun.kind == Request::silent) return start_send(call, sent, to, request, forward);
    if (out.kind == Request::send) begun.kind = Request::exchange;
#ifndef OPEN_MPI
    begun.blind = true;  // MPICH leaves the status of this call unset
#endif
    begun.received = received.bytes();
    begin_request(call, begun);
    if (out.kind == Request::send) call.at_start<Type::isend>(out.peer, out.scope, out.tag, out.sent, begun.id + 1);
    return finish_starting(call, begun, request, forward);
}

int make_persistent(Call& /*call*/, Direction direction, int partitions, Buffer buffer, Envelope envelope,
                    const MPI_Request* request, Forward forward) {
    const int result = forward();
    if (result != MPI_SUCCESS) return result;
    if (partitions > 0) buffer.count *= partitions;
    Request made = direction == Direction::out ? sending(buffer, envelope) : receiving(envelope);
    made.persistent = true;
    made.active = false;
    made.blind = partitions > 0;
    made.received = buffer.bytes();
    remember_request(request, made);
    return result;
}

int probe(Call& call, Envelope from, const int* flag, const MPI_Message* message, MPI_Status*& status,
          Forward forward) {
    Request found = receiving(from);
    if (found.kind == Request::silent) return forward();
    if (flag == nullptr) call.await(Awaited::receive, found.scope, found.peer, found.tag);
    const StatusSeen seen(status);
    const int result = forward();
    if (result != MPI_SUCCESS) return result;
    if (flag != nullptr && *flag == 0) {
        call.mark_failed_poll();
        return result;
    }
    found.peer = seen->MPI_SOURCE;
    found.tag = seen->MPI_TAG;
    if (message != nullptr) {
        begin_request(call, found);
        remember_message(message, found);
    }
    call.at_end<Type::probed>(found.peer, found.scope, found.tag);
    return result;
}

int receive_probed(Call& call, const MPI_Message* message, MPI_Status*& status, Forward forward) {
    const Request begun = take_message(message);
    const StatusSeen seen(status);
    const int result = forward();
    if (has_received(result)) complete_request(call, begun, *seen);
    return result;
}

int start_receive_probed(Call& call, const MPI_Message* message, const MPI_Request* request, Forward forward) {
    return finish_starting(call, take_message(message), request, forward);
}

}  // namespace pmpi
