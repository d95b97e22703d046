// What the generated wrappers are made of, and the table in which they are listed.
#pragma once

#include <otf2/OTF2_Definitions.h>

#include <span>

#include "pmpi/mpi/collectives.hpp"
#include "pmpi/mpi/communicators.hpp"
#include "pmpi/mpi/file_io.hpp"
#include "pmpi/mpi/lifecycle.hpp"
#include "pmpi/mpi/one_sided.hpp"
#include "pmpi/mpi/point_to_point.hpp"
#include "pmpi/mpi/requests.hpp"
#include "pmpi/mpi/tool_access.hpp"

namespace pmpi {

struct Wrapper {
    const MpiFunction* function;
    void* entry;
};

/// Sorted by name.
std::span<const Wrapper> wrappers();

void find_real_functions();

}  // namespace pmpi
