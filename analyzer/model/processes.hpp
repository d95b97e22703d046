// What a trace from `mpirecord --processes` says of its ranks. In any other trace, every rank is one of MPI's, has no
// parent, and ran one program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/model/definitions.hpp"

namespace analyzer {

bool is_mpi_rank(const Definitions& definitions, RankId rank);
/// These come first.
std::size_t mpi_rank_count(const Definitions& definitions);
inline bool has_mpi_ranks(const Definitions& definitions) {
    return mpi_rank_count(definitions) > 0;
}

std::optional<std::uint32_t> pid_of(const Definitions& definitions, RankId rank);
/// none if that was not recorded.
RankId parent_of(const Definitions& definitions, RankId rank);
/// Of each program that the process ran, in order. The last is its first thread.
std::vector<ThreadId> main_threads(const Definitions& definitions, RankId rank);

/// The last that the process ran, without its folder.
std::string program_of(const Definitions& definitions, RankId rank);
/// Where a thread's call paths begin. In a recording of processes, each program is the root of its main thread.
RegionId root_region_of(const Definitions& definitions, ThreadId thread);
/// Whether it is the root of a main thread.
bool is_program(const Definitions& definitions, RegionId region);
/// "rank 3", or for a process without MPI "gzip (rank 3)".
std::string rank_name(const Definitions& definitions, RankId rank);
/// "ranks 0-3", or with processes among them "cc1 (ranks 2, 5)" and "sh, sort and others (ranks 1-6)". They ascend.
std::string name_ranks(const Definitions& definitions, const std::vector<RankId>& ranks);

}  // namespace analyzer
