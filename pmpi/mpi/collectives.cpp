#include "pmpi/mpi/collectives.hpp"

#include <otf2/OTF2_Definitions.h>

#include <set>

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

/// Defined with the first list of sources.
std::atomic<std::uint32_t> sources_parameter = otf2writer::no_id;

/// With repetitions, and with MPI_PROC_NULL at the border of a grid.
std::vector<int> in_neighbours(MPI_Comm handle, int topology, int rank) {
    int count = 0, destinations = 0, weighted = 0;
    std::vector<int> ranks;
    if (topology == MPI_CART) {
        real.Cartdim_get(handle, &count);
        for (int dimension = 0; dimension < count; ++dimension) {
            int below = MPI_PROC_NULL, above = MPI_PROC_NULL;
            real.Cart_shift(handle, dimension, 1, &below, &above);
            ranks.insert(ranks.end(), {below, above});
        }
    } else if (topology == MPI_GRAPH) {
        real.Graph_neighbors_count(handle, rank, &count);
        ranks.resize(count);
        if (count > 0) real.Graph_neighbors(handle, rank, count, ranks.data());
    } else {
        real.Dist_graph_neighbors_count(handle, &count, &destinations, &weighted);
        ranks.resize(count);
        // A library may refuse a null array, even for no elements.
        std::vector<int> weights(count), targets(destinations + 1), target_weights(destinations + 1);
        if (count > 0) {
            real.Dist_graph_neighbors(handle, count, ranks.data(), weights.data(), destinations, targets.data(),
                                      target_weights.data());
        }
    }
    return ranks;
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
            .sources = collective.among_neighbours ? communicator.sources : otf2writer::no_id,
            .sent = volume.sent,
            .received = volume.received};
}

}  // namespace

std::uint32_t define_sources(otf2writer::DefinitionLog& log, MPI_Comm handle, int rank) {
    int topology = MPI_UNDEFINED;
    real.Topo_test(handle, &topology);
    if (topology == MPI_UNDEFINED) return otf2writer::no_id;
    const std::vector<int> ranks = in_neighbours(handle, topology, rank);
    std::string list;
    for (const int source : std::set(ranks.begin(), ranks.end())) {
        if (source >= 0) list.append(list.empty() ? "" : " ").append(std::to_string(source));
    }
    sources_parameter = log.intern({otf2writer::Kind::parameter,
                                    {log.string(otf2writer::names::parameter::sources)},
                                    {OTF2_PARAMETER_TYPE_STRING}});
    return log.string(list);
}

void write_sources(Call& call, std::uint32_t sources) {
    if (sources != otf2writer::no_id) call.at_start<Type::parameter_string>(sources_parameter.load(), sources);
}

int run_collective(Call& call, const Collective& collective, Forward forward) {
    const Communicator communicator = find_communicator(collective.communicator);
    if (!communicator || !call.recorded()) return forward();
    const std::uint32_t root = root_of(collective, communicator);
    call.at_start<Type::collective_begin>();
    if (collective.among_neighbours) write_sources(call, communicator.sources);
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
