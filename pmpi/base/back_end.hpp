// What libmpirecord.so and the back end for an MPI library know of each other.
#pragma once

namespace pmpi {

/// The MPI library's own function or variable of that name, or null.
using FindReal = void* (*)(const char* name);

/// The back end's one export. Returns the wrapper for a name such as "MPI_Send", or null if calls are to go
/// straight to the library. Without a wrapper for a function that `may_communicate`, the trace is incomplete.
using FindWrapper = void* (*)(const char* name, FindReal find_real, bool may_communicate);
inline constexpr const char* find_wrapper_symbol = "mpirecord_find_wrapper";

}  // namespace pmpi
