// Which regions belong to GPUs, and what the host's calls of CUDA, HIP, OpenCL and OpenACC do.
#pragma once

#include <otf2/OTF2_Definitions.h>

#include <cstdint>
#include <optional>
#include <string>

#include "analyzer/model/definitions.hpp"

namespace analyzer {

/// Nothing for a region that is not a GPU's.
std::optional<RegionKind> device_kind_of(const Region& region, OTF2_Paradigm paradigm, OTF2_RegionRole role);

/// Demangled, and without its parameters.
std::string kernel_name(const std::string& name, const std::string& canonical_name);

/// Once regions and threads are defined: keeps the streams only if there are such regions, and adds their own regions.
void define_streams(Definitions& definitions);

/// For a copy that the trace has as a one-sided operation.
inline RegionId copy_region(const Definitions& definitions, bool to_device) {
    return RegionId{number(definitions.idle_stream_region) + (to_device ? 1 : 2)};
}

enum class DeviceCall : std::uint8_t {
    other,
    launch,
    copy,
    poll,
    blocking_copy,
    implicit_sync,  // waits for the device on the side, as freeing memory does
    event_sync,
    stream_sync,
    device_sync,
};

/// OpenACC's regions count only `without_driver`, since they enclose the driver's calls where a trace has those.
DeviceCall device_call_of(const Region& region, bool without_driver);

}  // namespace analyzer
