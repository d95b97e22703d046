// How many bytes a member of a collective sends and receives.
#include "pmpi/mpi/collectives.hpp"

namespace pmpi {
namespace {

Volume among_neighbours(const Collective& collective, const Communicator& communicator) {
    int topology = MPI_UNDEFINED, sources = 0, destinations = 0, weighted = 0;
    real.Topo_test(collective.communicator, &topology);
    if (topology == MPI_CART) {
        real.Cartdim_get(collective.communicator, &sources);
        destinations = sources *= 2;
    } else if (topology == MPI_GRAPH) {
        real.Graph_neighbors_count(collective.communicator, communicator.rank, &sources);
        destinations = sources;
    } else if (topology == MPI_DIST_GRAPH) {
        real.Dist_graph_neighbors_count(collective.communicator, &sources, &destinations, &weighted);
    }
    return {collective.sent.of_all(destinations), collective.received.of_all(sources)};
}

/// As if the data flowed to the root: `at_root` is the side with a share for each member.
Volume towards_root(const Collective& collective, const Communicator& communicator, const Shares& at_member,
                    const Shares& at_root) {
    if (communicator.inter && collective.root == MPI_PROC_NULL) return {};
    if (communicator.inter && collective.root == MPI_ROOT) return {0, at_root.of_all(communicator.peers)};
    if (communicator.inter || collective.root != communicator.rank) return {at_member.of(0), 0};
    const std::uint64_t all = at_root.of_all(communicator.peers);
    if (collective.maybe_in_place == MPI_IN_PLACE) return {0, all - at_root.of(communicator.rank)};
    return {at_member.of(0), all};
}

}  // namespace

std::uint64_t Shares::of_all(int peers) const {
    std::uint64_t sum = 0;
    if (types_ != nullptr) {
        for (int peer = 0; peer < peers; ++peer) sum += of(peer);
        return sum;
    }
    if (counts_ == nullptr && large_counts_ == nullptr) return peers > 0 ? of(0) * peers : 0;
    for (int peer = 0; peer < peers; ++peer) sum += count(peer);
    return Buffer{static_cast<MPI_Count>(sum), type_}.bytes();
}

Volume volume_of(const Collective& collective, const Communicator& communicator) {
    if (collective.among_neighbours) return among_neighbours(collective, communicator);
    const Shares& sent = collective.sent;
    const Shares& received = collective.received;
    const std::uint64_t rank = communicator.rank;
    const std::uint64_t peers = communicator.peers;
    const bool in_place = collective.maybe_in_place == MPI_IN_PLACE;
    const std::uint64_t self = in_place ? 1 : 0;
    const auto from_others = [&] { return received.of_all(peers) - received.of(rank); };

    switch (collective.operation) {
    case OTF2_COLLECTIVE_OP_GATHER:
    case OTF2_COLLECTIVE_OP_GATHERV:
    case OTF2_COLLECTIVE_OP_REDUCE: return towards_root(collective, communicator, sent, received);
    case OTF2_COLLECTIVE_OP_BCAST:
    case OTF2_COLLECTIVE_OP_SCATTER:
    case OTF2_COLLECTIVE_OP_SCATTERV: {
        const Volume reversed = towards_root(collective, communicator, received, sent);
        return {reversed.received, reversed.sent};
    }
    case OTF2_COLLECTIVE_OP_ALLGATHER:
    case OTF2_COLLECTIVE_OP_ALLGATHERV:
    case OTF2_COLLECTIVE_OP_ALLREDUCE:
        if (in_place) return {received.of(rank) * (peers - 1), from_others()};
        return {sent.of_all(peers), received.of_all(peers)};
    case OTF2_COLLECTIVE_OP_ALLTOALL:
    case OTF2_COLLECTIVE_OP_ALLTOALLV:
    case OTF2_COLLECTIVE_OP_ALLTOALLW:
        if (in_place) return {from_others(), from_others()};
        return {sent.of_all(peers), received.of_all(peers)};
    case OTF2_COLLECTIVE_OP_REDUCE_SCATTER:
    case OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK:
        return {received.of_all(communicator.size) - self * received.of(rank), received.of(rank) * (peers - self)};
    case OTF2_COLLECTIVE_OP_SCAN: return {sent.of(0) * (peers - rank - self), sent.of(0) * (rank + 1 - self)};
    case OTF2_COLLECTIVE_OP_EXSCAN: return {sent.of(0) * (peers - rank - 1), sent.of(0) * rank};
    default: return {};
    }
}

}  // namespace pmpi
