#include "pmpi/gpu/gpu.hpp"

#include <otf2/OTF2_Definitions.h>
#include <unistd.h>

#include <cstdlib>

#include "otf2writer/gpu_names.hpp"
#include "pmpi/core/recorder.hpp"
#include "support/text.hpp"

namespace pmpi::gpu {
namespace {

struct Vendor {
    const char* name;
    const char* module;
    const char* variable;  // by which its library loads the module
    bool is_list;
    const char* headers;  // that the module was built with, if it is there
};

constexpr Vendor vendors[] = {{"CUDA", "cuda", "CUDA_INJECTION64_PATH", false, "CUPTI"},
                              {"OpenCL", "opencl", "OPENCL_LAYERS", true, "OpenCL"},
                              {"NVTX", "nvtx", "NVTX_INJECTION64_PATH", false, ""}};

std::string module_of(const Vendor& vendor, const Recorder& recorder) {
    return recorder.installation() + "/lib/mpirecord/libmpirecord-" + vendor.module + ".so";
}

bool is_installed(const Vendor& vendor, const Recorder& recorder) {
    return access(module_of(vendor, recorder).c_str(), R_OK) == 0;
}

std::string setting_of(const Vendor& vendor) {
    const char* value = std::getenv(vendor.variable);
    return value == nullptr ? "" : value;
}

bool is_ours(const Vendor& vendor) {
    return setting_of(vendor).find("/libmpirecord-") != std::string::npos;
}

}  // namespace

Gpu& Gpu::get() {
    return Recorder::get().source<Gpu>();
}

std::vector<Option> Gpu::options() {
    const auto take = [this](std::string_view value) {
        const std::optional<bool> on = support::parse_switch(value);
        wanted_ = on.value_or(wanted_);
        return on ? "" : "yes or no";
    };
    return {{"gpu", "", "record the kernels and copies of CUDA and OpenCL, and NVTX ranges", take}};
}

std::string Gpu::check() {
    std::string have;
    std::string lack;
    for (const Vendor& vendor : vendors) {
        if (is_installed(vendor, recorder_)) {
            have += (have.empty() ? "" : ", ") + std::string(vendor.name);
        } else {
            lack += std::string(" For ") + vendor.name + ", build with the headers of " + vendor.headers + ".";
        }
    }
    return "--gpu records: " + have + "." + lack + "\n";
}

std::string Gpu::prepare_launch(const std::string& /*program*/) {
    for (const Vendor& vendor : vendors) {
        const std::string before = setting_of(vendor);
        if (!wanted_ || !is_installed(vendor, recorder_) || is_ours(vendor) || (!before.empty() && !vendor.is_list))
            continue;
        // The last layer of a list is the nearest to the program.
        setenv(vendor.variable, (before + (before.empty() ? "" : ":") + module_of(vendor, recorder_)).c_str(), 1);
    }
    return {};
}

void Gpu::attach() {
    for (const Vendor& vendor : vendors) {
        if (!wanted_ || is_ours(vendor)) continue;
        const std::string lack = std::string(vendor.name) + " is not recorded, because ";
        if (!is_installed(vendor, recorder_)) {
            recorder_.warn(lack + "mpianalyze was built without the headers of " + vendor.headers);
        } else if (!setting_of(vendor).empty() && !vendor.is_list) {
            recorder_.warn(lack + vendor.variable + " names another tool");
        } else {
            recorder_.warn(lack + "the program was not started by mpirecord. Set " + vendor.variable + " to " +
                           module_of(vendor, recorder_));
        }
    }
}

void Gpu::add_flush(Flush flush) {
    const std::lock_guard lock(mutex_);
    flushes_.push_back(flush);
}

void Gpu::collect(bool last) {
    std::unique_lock lock(mutex_);
    const std::vector<Flush> flushes = flushes_;
    lock.unlock();
    for (const Flush flush : flushes) flush(last);
    if (!flushes.empty()) streams_.release(last);
}

bool Gpu::tick() {
    collect(false);
    return false;
}

void Gpu::before_end() {
    collect(true);
}

std::uint32_t Gpu::region(Regions& known, std::string_view name, std::string_view file, std::uint8_t paradigm) {
    const std::lock_guard lock(mutex_);
    if (known.size() >= most_kernels && !known.contains(name)) name = "(kernels past the limit)";
    if (const auto found = known.find(name); found != known.end()) return found->second;
    const std::uint32_t id = recorder_.log().region(name, "", file, OTF2_REGION_ROLE_FUNCTION, paradigm);
    known.emplace(name, id);
    return id;
}

std::uint32_t Gpu::kernel_region(std::string_view name, std::uint8_t paradigm) {
    return region(kernels_, name, otf2writer::names::gpu::kernel_file, paradigm);
}

std::uint32_t Gpu::copy_region(std::string_view name, std::uint8_t paradigm) {
    return region(copies_, name, otf2writer::names::gpu::copy_file, paradigm);
}

const Gpu::Parameters& Gpu::parameters() {
    namespace words = otf2writer::names::gpu;
    const std::lock_guard lock(mutex_);
    otf2writer::DefinitionLog& log = recorder_.log();
    const auto define = [&](std::string_view name) {
        return log.intern({otf2writer::Kind::parameter, {log.string(name)}, {OTF2_PARAMETER_TYPE_UINT64}});
    };
    if (!parameters_) parameters_ = {define(words::launch), define(words::follows), define(words::awaits)};
    return *parameters_;
}

}  // namespace pmpi::gpu
