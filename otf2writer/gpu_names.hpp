// The names that the recorder writes for GPUs, and the analyzer reads. docs/trace-format.md gives their meaning.
#pragma once

#include <string_view>

namespace otf2writer::names::gpu {

// Source files of regions. Those of kernels end as Score-P's do.
inline constexpr std::string_view call_file = "GPU_CALL";
inline constexpr std::string_view kernel_file = "GPU_KERNEL";
inline constexpr std::string_view copy_file = "GPU_COPY";

// The regions of copies.
inline constexpr std::string_view copy_to_device = "copy to device";
inline constexpr std::string_view copy_to_host = "copy to host";
inline constexpr std::string_view copy_on_device = "copy on device";
inline constexpr std::string_view fill = "fill on device";

// UINT64 parameters inside a call of the host. Each value is the number of a launch.
inline constexpr std::string_view launch = "gpu:launch";    // this call's own
inline constexpr std::string_view follows = "gpu:follows";  // its work cannot start before that of the other has ended
inline constexpr std::string_view awaits = "gpu:awaits";    // the call cannot return before then
/// UINT64: how many records of kernels and copies were lost.
inline constexpr std::string_view dropped = "gpu:dropped";

/// UINT64: the number of its launch, on the Enter of a kernel or a copy.
inline constexpr std::string_view launch_attribute = "GPU_LAUNCH";

/// In a journal, a property whose second number is a location's. It makes that a stream, and its value is the name.
inline constexpr std::string_view stream_property = "MPIRECORD::STREAM";

}  // namespace otf2writer::names::gpu
