#include "pmpi/regions/regions.hpp"

#include <otf2/OTF2_Definitions.h>

#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/plugins/plugins.hpp"

namespace pmpi {
namespace {

void enter(Thread& thread, std::uint32_t region, bool is_section, const RegionStack::Frame& frame = {}) {
    static std::atomic<bool> warned;
    static_assert(RegionStack::max_depth == 200);
    if (region == otf2writer::no_id) return;
    if (!thread.enter_region({region, is_section, mode.load(std::memory_order_relaxed) == Mode::recording, frame}))
        thread.recorder().warn_once(warned,
                                    "regions nested more than 200 deep count as part of the one at that depth.");
}

}  // namespace

ProgramRegions& ProgramRegions::of(Recorder& recorder) {
    return recorder.source<ProgramRegions>();
}

void ProgramRegions::begin_functions() noexcept {
    if (!has_functions_.exchange(true)) guarded([this] { load_libraries(); });
}

void ProgramRegions::load_libraries() {
    if (!has_functions_) return;
    makes_contexts_ = makes_contexts_ || makes_contexts(recorder_.code());
    intercept_landings(recorder_.code());
}

std::uint32_t ProgramRegions::section(const char* name) noexcept {
    constexpr std::size_t longest_name = 1024;
    std::uint32_t region = otf2writer::no_id;
    if (name == nullptr) return region;
    std::string_view text = std::string_view(name).substr(0, longest_name);
    const std::lock_guard lock(mutex_);
    if (sections_.size() >= max_sections && !sections_.contains(text)) text = "(sections past the limit)";
    if (const auto known = sections_.find(text); known != sections_.end()) return known->second;
    guarded([&] {
        if (recorder_.filter().records(text, "")) {
            region = recorder_.log().region(text, "", otf2writer::names::source_file::section, OTF2_REGION_ROLE_CODE,
                                            OTF2_PARADIGM_USER);
        }
        sections_.emplace(text, region);
    });
    return region;
}

// libmpirecord.so jumps to these, finding each as "core_" and its own name.
extern "C" {

void core___cyg_profile_func_enter(const void* function, const void* caller) {
    const Visit visit;
    Thread* const thread = visit.thread();
    if (thread == nullptr) return;
    ProgramRegions& regions = thread->recorder().source<ProgramRegions>();
    regions.expect_functions();
    RegionStack::Frame frame{reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()), caller,
                             __builtin_return_address(0)};
    if (thread->regions().has_unwound(frame.stack + 1)) thread->unwind(frame);
    if (!regions.trusts_stack() || !thread->is_on_stack(frame.stack)) frame = {};
    enter(*thread, thread->sites().at(function, nullptr, nullptr).region, false, frame);
}

void core___cyg_profile_func_exit(const void* function, const void* /*caller*/) {
    const Visit visit;
    if (Thread* thread = visit.thread()) thread->leave_region(thread->sites().at(function, nullptr, nullptr).region);
}

void core_mpirecord_section_begin(const char* name) {
    const Visit visit;
    Thread* const thread = visit.thread();
    if (thread == nullptr) return;
    const auto stack = reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
    if (thread->regions().has_unwound(stack)) thread->unwind({stack});
    thread->recorder().source<Plugins>().trigger(MPIRECORD_CAUSE_SECTION_BEGIN, name);
    enter(*thread, thread->recorder().source<ProgramRegions>().section(name), true);
}

void core_mpirecord_section_end(const char* name) {
    static std::atomic<bool> warned;
    const Visit visit;
    if (visit.thread() == nullptr) return;
    Recorder& recorder = visit.thread()->recorder();
    if (visit.thread()->leave_region(recorder.source<ProgramRegions>().section(name))) {
        recorder.source<Plugins>().trigger(MPIRECORD_CAUSE_SECTION_END, name);
    } else {
        recorder.warn_once(warned,
                           "mpirecord_section_end named a section that was not open on its thread, and was ignored.");
    }
}
}

}  // namespace pmpi
