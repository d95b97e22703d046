#include "pmpi/mpi/collectives.hpp"

#include "pmpi/mpi/requests.hpp"

namespace pmpi {
namespace {

using otf2writer::Type;

std::uint32_t root_of(const Collective& collective, const Communicator& communicator) {
    if (communicator.inter && collective.root == MPI_ROOT) return OTF2_COLLECTIVE_ROOT_SELF;
    if (communicator.inter && collective.root == MPI_PROC_NULL) return OTF2_COLLECTIVE_ROOT_THIS_GROUP;
    if (communicator.has_peer(collective.root)) return collective.root;
    return OTF2_COLLECTIVE_ROOT_NONE;
}

Request request_for(const Collective& collective) {
    const Communicator communicator = find_communicator(collective.communicator);
    if (!communicator) return {};
    const Volume volume = volume_of(collective, communicator);
    return {.kind = Request::collective,
            .operation = collective.operation,
            .scope = communicator.id,
            .peer = root_of(collective, communicator),
            .tag = otf2writer::names::attribute::any,
            .sent = volume.sent,
            .received = volume.received};
}

}  // namespace

int run_collective(Call& call, const Collective& collective, Forward forward) {
    const Communicator communicator = find_communicator(collective.communicator);
    if (!communicator || !call.recorded()) return forward();
    const std::uint32_t root = root_of(collective, communicator);
    call.at_start<Type::collective_begin>();
    call.await(otf2writer::Awaited::collective, communicator.id, root, otf2writer::names::attribute::any);
    const int result = forward();
    const Volume volume = result == MPI_SUCCESS ? volume_of(collective, communicator) : Volume();
    call.at_end<Type::collective_end>(collective.operation, communicator.id, root, volume.sent, volume.received);
    return result;
}

int start_collective(Call& call, const Collective& collective, const MPI_Request* request, Forward forward) {
    const int result = forward();
    if (result != MPI_SUCCESS) return result;
    Request begun = request_for(collective);
    begin_request(call, begun);
    remember_request(request, begun);
    return result;
}

int make_persistent_collective(Call& /*call*/, const Collective& collective, const MPI_Request* request,
                               Forward forward) {
    const int result = forward();
    if (result != MPI_SUCCESS) return result;
    Request made = request_for(collective);
    made.persistent = true;
    made.active = false;
    remember_request(request, made);
    return result;
}

}  // namespace pmpi
