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

bool is_mpi_binding(std::string_view file);
inline constexpr WrappedLibrary mpi_library{otf2writer::names::source_file::mpi, OTF2_PARADIGM_MPI, is_mpi_binding};

struct Wrapper {
    const WrappedFunction* function;
    void* entry;
};

/// Sorted by name.
std::span<const Wrapper> wrappers();

void find_real_functions();

}  // namespace pmpi
