#pragma once

namespace pmpi {

/// Holds what was put at the end of LD_PRELOAD to run one program on libomp. It is not a setting.
inline constexpr const char* libomp_variable = "MPIANALYZE_PRELOADED_LIBOMP";

}  // namespace pmpi
