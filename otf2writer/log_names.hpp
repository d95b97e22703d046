// The events of `mpirecord --log`. docs/trace-format.md gives their meaning.
#pragma once

#include <array>
#include <string_view>

namespace otf2writer::names::log_parameter {

/// UINT64, for descriptors 1 and 2: up to eight bytes that were printed, the first in the lowest bits, and then zeros.
inline constexpr std::array<std::string_view, 2> printed{"log:stdout", "log:stderr"};
/// UINT64: how many bytes have been printed and not kept, since the last such event.
inline constexpr std::string_view lost = "log:lost";

}  // namespace otf2writer::names::log_parameter
