#pragma once

namespace pmpi {

/// Holds the path of the libomp that was put at the end of LD_PRELOAD for one program. It is not a setting.
inline constexpr const char* libomp_variable = "MPIANALYZE_PRELOADED_LIBOMP";

}  // namespace pmpi
