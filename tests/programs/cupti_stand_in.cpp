// Stands in for the CUDA driver and for CUPTI, with their real declarations. A "kernel" only takes the time that its
// grid's width gives in microseconds. Records come late and shuffled, on a clock of their own. Those of the kernel
// `_Z7droppedv` are dropped, and those of `_Z7untimedv` have no times. `_Z8internalv` is launched without a callback.
#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <string_view>
#include <vector>

namespace {

#if CUDA_VERSION >= 13020
using Kernel = CUpti_ActivityKernel11;
using Copy = CUpti_ActivityMemcpy6;
#elif CUDA_VERSION >= 13000
using Kernel = CUpti_ActivityKernel10;
using Copy = CUpti_ActivityMemcpy6;
#else
using Kernel = CUpti_ActivityKernel9;
using Copy = CUpti_ActivityMemcpy5;
#endif

union Record {
    CUpti_Activity any;
    Kernel kernel;
    Copy copy;
};

constexpr std::uint64_t latency = 5'000;

struct Device {
    std::recursive_mutex mutex;
    std::map<const void*, std::uint64_t> ends;  // of each stream and event
    std::vector<std::pair<std::uint64_t, Record>> records;
    std::set<CUpti_ActivityKind> kinds;
    std::set<CUpti_CallbackId> callbacks;
    std::size_t dropped = 0;
    std::uint32_t correlation = UINT32_MAX - 50;  // it goes round during the run
    std::mt19937 random{1};
    CUpti_CallbackFunc callback = nullptr;
    CUpti_BuffersCallbackRequestFunc request = nullptr;
    CUpti_BuffersCallbackCompleteFunc complete = nullptr;
};
Device& device = *new Device;

std::uint64_t now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return 1'700'000'000'000'000'000 + time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void sleep_until(std::uint64_t time) {
    // It spins at the end, as the real driver does, and so returns at once.
    while (now() < time) {
        if (now() + 500'000 < time) usleep(50);
    }
}

std::uint64_t end_of(const void* handle) {
    const std::lock_guard lock(device.mutex);
    return device.ends[handle];
}

template <class Work>
CUresult call(CUpti_CallbackId id, const void* parameters, Work work) {
    CUresult result = CUDA_SUCCESS;
    std::uint64_t shared = 0;
    CUpti_CallbackData data{};
    data.functionParams = parameters;
    data.functionReturnValue = &result;
    data.context = reinterpret_cast<CUcontext>(&device);
    data.correlationData = &shared;
    data.correlationId = ++device.correlation;
    const auto tell = [&](CUpti_ApiCallbackSite site) {
        data.callbackSite = site;
        if (device.callbacks.contains(id)) device.callback(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    };
    tell(CUPTI_API_ENTER);
    result = work();
    tell(CUPTI_API_EXIT);
    return result;
}

template <class Activity>
void schedule(Record& record, Activity& activity, CUstream stream, std::uint64_t length, std::string_view name = {}) {
    const std::lock_guard lock(device.mutex);
    activity.start = std::max(now() + latency, device.ends[stream]);
    const std::uint64_t end = activity.end = device.ends[stream] = activity.start + length;
    activity.streamId = 7 + reinterpret_cast<std::uintptr_t>(stream) / 16;
    activity.correlationId = device.correlation;
    if (name == "_Z7untimedv") activity.start = activity.end = 0;
    if (name == "_Z7droppedv") ++device.dropped;
    if (name != "_Z7droppedv" && device.kinds.contains(record.any.kind)) device.records.emplace_back(end, record);
}

void run_kernel(const char* name, CUstream stream, unsigned microseconds) {
    Record record{.kernel = {}};
    record.kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    record.kernel.name = name;
    schedule(record, record.kernel, stream, microseconds * std::uint64_t{1000}, name);
}

}  // namespace

// The names of the parameters are ours.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuInit(unsigned /*flags*/) {
    const char* path = std::getenv("CUDA_INJECTION64_PATH");
    if (void* tool = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr)
        reinterpret_cast<int (*)()>(dlsym(tool, "InitializeInjection"))();
    return CUDA_SUCCESS;
}

/// A function is its name.
CUresult cuLaunchKernel(CUfunction function, unsigned width, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        CUstream stream, void**, void**) {
    cuLaunchKernel_params parameters{};
    parameters.hStream = stream;
    const bool is_internal = function != nullptr && std::strcmp(reinterpret_cast<char*>(function), "_Z8internalv") == 0;
    return call(is_internal ? CUPTI_DRIVER_TRACE_CBID_INVALID : CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &parameters,
                [&] {
                    if (function != nullptr) run_kernel(reinterpret_cast<const char*>(function), stream, width);
                    return function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
                });
}

/// Any graph has three kernels.
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    const cuGraphLaunch_params parameters{graph, stream};
    return call(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, &parameters, [&] {
        for (int node = 0; node < 3; ++node) run_kernel("_Z4nodev", stream, 200);
        return CUDA_SUCCESS;
    });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t bytes) {
    const cuMemcpyDtoH_v2_params parameters{to, from, bytes};
    return call(CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2, &parameters, [&] {
        Record record{.copy = {}};
        record.copy.kind = CUPTI_ACTIVITY_KIND_MEMCPY;
        record.copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
        record.copy.bytes = bytes;
        schedule(record, record.copy, nullptr, bytes / 10);
        sleep_until(end_of(nullptr));
        return CUDA_SUCCESS;
    });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    const cuEventRecord_params parameters{event, stream};
    return call(CUPTI_DRIVER_TRACE_CBID_cuEventRecord, &parameters, [&] {
        const std::lock_guard lock(device.mutex);
        device.ends[event] = device.ends[stream];
        return CUDA_SUCCESS;
    });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    const cuStreamWaitEvent_params parameters{stream, event, flags};
    return call(CUPTI_DRIVER_TRACE_CBID_cuStreamWaitEvent, &parameters, [&] {
        const std::lock_guard lock(device.mutex);
        device.ends[stream] = std::max(device.ends[stream], device.ends[event]);
        return CUDA_SUCCESS;
    });
}

CUresult cuStreamSynchronize(CUstream stream) {
    const cuStreamSynchronize_params parameters{stream};
    return call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, &parameters, [&] {
        sleep_until(end_of(stream));
        return CUDA_SUCCESS;
    });
}

CUresult cuStreamQuery(CUstream stream) {
    const cuStreamQuery_params parameters{stream};
    return call(CUPTI_DRIVER_TRACE_CBID_cuStreamQuery, &parameters,
                [&] { return now() < end_of(stream) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; });
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*subscriber*/, CUpti_CallbackFunc callback, void* /*user*/) {
    if (std::getenv("STAND_IN_IS_TAKEN") != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    device.callback = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t /*on*/, CUpti_SubscriberHandle /*subscriber*/,
                                CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id) {
    device.callbacks.insert(id);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    device.request = request;
    device.complete = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    device.kinds.insert(kind);
    return CUPTI_SUCCESS;
}

/// Each buffer has a few records. Unless it is forced, a flush keeps back a third of those that have ended.
CUptiResult cuptiActivityFlushAll(std::uint32_t flag) {
    constexpr std::size_t per_buffer = 4;
    std::vector<Record> due;
    {
        const std::lock_guard lock(device.mutex);
        std::erase_if(device.records, [&](const auto& record) {
            const bool goes =
                flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || (record.first < now() && device.random() % 3 > 0);
            if (goes) due.push_back(record.second);
            return goes;
        });
        std::shuffle(due.begin(), due.end(), device.random);
    }
    for (std::size_t first = 0; first < due.size(); first += per_buffer) {
        std::uint8_t* buffer = nullptr;
        std::size_t size = 0;
        std::size_t most = 0;
        device.request(&buffer, &size, &most);
        const std::size_t filled = std::min(per_buffer, due.size() - first) * sizeof(Record);
        std::memcpy(buffer, &due[first], filled);
        device.complete(nullptr, 0, buffer, size, filled);
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t filled, CUpti_Activity** record) {
    std::uint8_t* const next = *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + sizeof(Record);
    if (next >= buffer + filled) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = reinterpret_cast<CUpti_Activity*>(next);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/, std::size_t* dropped) {
    const std::lock_guard lock(device.mutex);
    *dropped = device.dropped;
    device.dropped = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
    *time = now();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult /*result*/, const char** text) {
    *text = "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED";
    return CUPTI_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
