// Collectives in their three forms: blocking, nonblocking and persistent.
#pragma once

#include <otf2/OTF2_Events.h>

#include "pmpi/mpi/communicators.hpp"

namespace pmpi {

/// One side of a collective: a count and a type, either of which may be an array with an element per peer.
class Shares {
public:
    Shares() = default;
    Shares(MPI_Count count, MPI_Datatype type) : count_(count), type_(type) {}
    Shares(const int* counts, MPI_Datatype type) : counts_(counts), type_(type) {}
    Shares(const MPI_Count* counts, MPI_Datatype type) : large_counts_(counts), type_(type) {}
    Shares(const int* counts, const MPI_Datatype* types) : counts_(counts), types_(types) {}
    Shares(const MPI_Count* counts, const MPI_Datatype* types) : large_counts_(counts), types_(types) {}

    std::uint64_t of(int peer) const { return Buffer{count(peer), types_ != nullptr ? types_[peer] : type_}.bytes(); }
    std::uint64_t of_all(int peers) const;

private:
    MPI_Count count(int peer) const {
        return counts_ != nullptr ? counts_[peer] : large_counts_ != nullptr ? large_counts_[peer] : count_;
    }

    MPI_Count count_ = 0;
    const int* counts_ = nullptr;
    const MPI_Count* large_counts_ = nullptr;
    MPI_Datatype type_ = MPI_DATATYPE_NULL;
    const MPI_Datatype* types_ = nullptr;
};

struct Collective {
    OTF2_CollectiveOp operation;
    MPI_Comm communicator;
    const void* maybe_in_place = nullptr;  // the buffer argument that may be MPI_IN_PLACE
    Shares sent{};
    Shares received{};
    int root = MPI_UNDEFINED;
    bool among_neighbours = false;
};

struct Volume {
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
};

/// As in Score-P, bytes are summed over the peers, and a member is its own peer unless it works in place.
/// Only arguments that are significant on this member are read, so the call must have succeeded.
Volume volume_of(const Collective& collective, const Communicator& communicator);

int run_collective(Call& call, const Collective& collective, Forward forward);
int start_collective(Call& call, const Collective& collective, const MPI_Request* request, Forward forward);
int make_persistent_collective(Call& call, const Collective& collective, const MPI_Request* request, Forward forward);

/// The id of a string that lists the rank's in-neighbours; `no_id` if the communicator has no topology.
std::uint32_t define_sources(otf2writer::DefinitionLog& log, MPI_Comm handle, int rank);
/// Follows the first record of a collective. Writes nothing for `no_id`.
void write_sources(Call& call, std::uint32_t sources);

}  // namespace pmpi
