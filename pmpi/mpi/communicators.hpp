// Gives every communicator a definition that is the same on all its members, without communication.
//
// Members create communicators from a parent in the same order. So parent, groups, and how many with both of those
// came before, tell one from all others.
#pragma once

#include <optional>

#include "pmpi/mpi/call.hpp"
#include "pmpi/mpi/library.hpp"

namespace pmpi {

struct Communicator {
    std::uint32_t id = otf2writer::no_id;
    int rank = 0;
    int size = 0;
    int peers = 0;  // the size of the group that ranks in its calls refer to
    bool inter = false;
    std::uint32_t sources = otf2writer::no_id;  // a string of its in-neighbours, if it has a topology

    /// False for a wrong handle, and for one that reaches outside MPI_COMM_WORLD.
    explicit operator bool() const { return id != otf2writer::no_id; }
    bool has_peer(int peer) const { return peer >= 0 && peer < peers; }
};

/// Takes the group that world ranks refer to, and keeps it.
void set_world_group(MPI_Group world) noexcept;
void define_predefined_communicators(Recorder& recorder) noexcept;
void free_world_group() noexcept;

/// The result lasts until this thread's next look-up.
const Communicator& find_communicator(MPI_Comm handle) noexcept;

/// The id of the group's definition; nothing if a member is outside the world.
std::optional<std::uint32_t> define_group(otf2writer::DefinitionLog& log, MPI_Group group);

/// How many windows or files, as told apart by `kind`, were made on the communicator before this one.
std::uint64_t next_ordinal(MPI_Comm handle, otf2writer::Kind kind);

struct Origin {
    MPI_Comm parent = MPI_COMM_NULL;
    bool whole_parent = true;  // takes part in the call
    std::uint64_t tag = 0;
    bool is_copy = false;  // has the parent's groups
};

/// Never 0, which is the tag of calls that have none and so are ordered among themselves only.
std::uint64_t tag_of(const char* text);
inline std::uint64_t tag_of(int tag) {
    return std::uint64_t{1} << 32 | static_cast<std::uint32_t>(tag);
}

int create_communicator(Call& call, const Origin& origin, const MPI_Comm* created, Forward forward);
int start_duplicate(Call& call, MPI_Comm parent, const MPI_Comm* created, const MPI_Request* request, Forward forward);
int free_communicator(Call& call, const MPI_Comm* handle, Forward forward);
int disconnect(Call& call, const MPI_Comm* handle, Forward forward);

}  // namespace pmpi
