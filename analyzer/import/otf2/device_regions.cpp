#include "analyzer/import/otf2/device_regions.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "naming/readable_name.hpp"
#include "otf2writer/gpu_names.hpp"

namespace analyzer {
namespace {

struct CallPattern {
    const char* name;
    DeviceCall call;
};

/// The first row that matches counts.
constexpr CallPattern driver_calls[] = {
    {"@(cu|cuda|hip)*HostFunc*", DeviceCall::other},
    {"@(cu|cuda|hip)?(Graph|Module|Ext|ExtModule)Launch*", DeviceCall::launch},
    {"clEnqueue@(NDRangeKernel|Task|NativeKernel)", DeviceCall::launch},
    {"@(cu|cuda|hip)Memcpy*Async*", DeviceCall::copy},
    {"clEnqueue@(Read|Write|Copy)@(Buffer|Image)*", DeviceCall::copy},
    {"@(cu|cuda|hip)Memcpy*", DeviceCall::blocking_copy},
    {"@(@(cu|cuda|hip)@(Stream|Event)Query*|clGetEventInfo)", DeviceCall::poll},
    {"@(cuMemFree|cudaFree|hipFree)?(Host|_v2)", DeviceCall::implicit_sync},
    {"clEnqueueMap*", DeviceCall::implicit_sync},
    {"@(@(cu|cuda|hip)EventSynchronize*|clWaitForEvents)", DeviceCall::event_sync},
    {"@(@(cu|cuda|hip)StreamSynchronize*|clFinish|WAIT FOR COMMAND QUEUE)", DeviceCall::stream_sync},
    {"@(@(cu|cuda|hip)?(Ctx|Device|Thread)Synchronize*|DEVICE SYNCHRONIZE)", DeviceCall::device_sync},
};

constexpr CallPattern openacc_calls[] = {
    {"acc_launch*@*", DeviceCall::launch},
    {"acc_@(up|down)load*@*", DeviceCall::copy},
    {"acc_wait@*", DeviceCall::stream_sync},
};

template <std::size_t count>
DeviceCall first_match(const CallPattern (&patterns)[count], const std::string& name) {
    for (const CallPattern& pattern : patterns) {
        if (fnmatch(pattern.name, name.c_str(), FNM_EXTMATCH) == 0) return pattern.call;
    }
    return DeviceCall::other;
}

}  // namespace

std::optional<RegionKind> device_kind_of(const Region& region, OTF2_Paradigm paradigm, OTF2_RegionRole role) {
    constexpr OTF2_RegionRole kernel_role = 40;  // from OTF2 3.1 on
    if (role == kernel_role) return RegionKind::gpu_kernel;
    if (paradigm != OTF2_PARADIGM_CUDA && paradigm != OTF2_PARADIGM_OPENCL && paradigm != OTF2_PARADIGM_HIP)
        return std::nullopt;
    if (region.file.ends_with("_KERNEL")) return RegionKind::gpu_kernel;
    if (region.file == otf2writer::names::gpu::copy_file) return RegionKind::gpu_copy;
    if (region.file.ends_with("_SYNC") || fnmatch("@(cu|cuda|cl|hip)[A-Z]*", region.name.c_str(), FNM_EXTMATCH) == 0)
        return RegionKind::gpu_call;
    return std::nullopt;
}

std::string kernel_name(const std::string& name, const std::string& canonical_name) {
    const std::string& recorded = canonical_name.starts_with("_Z") ? canonical_name : name;
    // Score-P marks the kernels of OpenCL.
    return naming::readable_name(recorded.substr(recorded.starts_with('$') ? 1 : 0));
}

void define_streams(Definitions& definitions) {
    namespace gpu = otf2writer::names::gpu;
    const bool has_regions = std::ranges::any_of(definitions.regions, [](const Region& region) {
        return region.does == Does::on_device || region.does == Does::drive_device;
    });
    for (ThreadId id{}; number(id) < definitions.threads.size(); id = ThreadId{number(id) + 1})
        definitions.threads[id].is_stream &= has_regions && definitions.index_in_rank(id) > 0;
    if (std::ranges::none_of(definitions.threads, &ThreadDefinition::is_stream)) return;
    definitions.idle_stream_region =
        definitions.regions.add({.name = "(device idle)", .kind = RegionKind::artificial, .does = Does::idle});
    for (const std::string_view name : {gpu::copy_to_device, gpu::copy_to_host})
        definitions.regions.add({.name = std::string(name), .kind = RegionKind::gpu_copy, .does = Does::on_device});
}

DeviceCall device_call_of(const Region& region, bool without_driver) {
    if (region.kind == RegionKind::gpu_call) return first_match(driver_calls, region.name);
    return without_driver && region.name.starts_with("acc_") ? first_match(openacc_calls, region.name)
                                                             : DeviceCall::other;
}

}  // namespace analyzer
