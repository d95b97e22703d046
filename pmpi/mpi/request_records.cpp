// The records that open and close each kind of request.
#include <otf2/OTF2_Events.h>

#include "pmpi/core/recorder.hpp"
#include "pmpi/mpi/collectives.hpp"
#include "pmpi/mpi/requests.hpp"

namespace pmpi {
namespace {

using otf2writer::Type;

[[gnu::cold, gnu::noinline]] void lose_receive(Call& call, const Request& request) {
    call.at_end<Type::cancelled>(request.id);
    guarded([&] {
        call.recorder().note(otf2writer::names::rank_property::loss,
                             "MPI did not tell which message a wildcard MPI_Isendrecv received.");
    });
}

void complete_receive(Call& call, const Request& request, const MPI_Status& status) {
    constexpr std::uint32_t any = otf2writer::names::attribute::any;
    if (request.blind && (request.peer == any || request.tag == any)) return lose_receive(call, request);
    const std::uint32_t peer = request.peer != any ? request.peer : status.MPI_SOURCE;
    const std::uint32_t tag = request.tag != any ? request.tag : status.MPI_TAG;
    if (static_cast<int>(peer) < 0) return call.at_end<Type::cancelled>(request.id);
    call.at_end<Type::irecv>(peer, request.scope, tag, request.blind ? request.received : bytes_in(status), request.id);
}

/// A read may end early. Libraries leave the status alone when there is nothing to move.
std::uint64_t bytes_moved(const Request& transfer, const MPI_Status& status) {
    const bool may_be_short = transfer.operation == OTF2_IO_OPERATION_MODE_READ && transfer.sent > 0 && !transfer.blind;
    return may_be_short ? std::min(transfer.sent, bytes_in(status)) : transfer.sent;
}

}  // namespace

void begin_request(Call& call, Request& request) {
    request.active = call.recorded();
    request.cancelling = false;
    if (!request.active || request.kind == Request::silent) return;
    request.id = new_operation_id();
    switch (request.kind) {
    case Request::send:
        return call.at_start<Type::isend>(request.peer, request.scope, request.tag, request.sent, request.id);
    case Request::receive:
    case Request::exchange: return call.at_start<Type::irecv_request>(request.id);
    case Request::collective:
        call.at_start<Type::icollective_request>(request.id);
        return write_sources(call, request.sources);
    default: return;
    }
}

void complete_request(Call& call, const Request& request, const MPI_Status& status) {
    if (!request.active) return;
    int cancelled = 0;
    if (request.cancelling) real.Test_cancelled(&status, &cancelled);
    if (cancelled != 0) return withdraw_request(call, request);
    switch (request.kind) {
    case Request::silent: return;
    case Request::send: return call.at_end<Type::isend_complete>(request.id);
    case Request::exchange: call.at_end<Type::isend_complete>(request.id + 1); [[fallthrough]];
    case Request::receive: return complete_receive(call, request, status);
    case Request::collective:
        return call.at_end<Type::icollective_end>(request.operation, request.scope, request.peer, request.sent,
                                                  request.received, request.id);
    case Request::one_sided: return call.at_end<Type::rma_request_done>(request.scope, request.id);
    case Request::file: return call.at_end<Type::io_complete>(request.scope, bytes_moved(request, status), request.id);
    }
}

void withdraw_request(Call& call, const Request& request) {
    if (!request.active) return;
    switch (request.kind) {
    case Request::silent:
    case Request::one_sided: return;
    case Request::file: return call.at_end<Type::io_cancelled>(request.scope, request.id);
    case Request::exchange: call.at_end<Type::cancelled>(request.id + 1); [[fallthrough]];
    default: return call.at_end<Type::cancelled>(request.id);
    }
}

}  // namespace pmpi
