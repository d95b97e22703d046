// The table of functions that a plugin is given.
#pragma once

#include <cstdint>

#include "pmpi/include/mpirecord/plugin.h"

namespace pmpi {

/// It works only as the first member of a Plugin::Host.
mpirecord_host host_table(std::uint32_t rank, std::uint32_t ranks, const char* name, const char* directory);

}  // namespace pmpi
