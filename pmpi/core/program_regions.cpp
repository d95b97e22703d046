// Regions of the program itself: functions built with -finstrument-functions, and named sections.
// libmpirecord.so jumps to these, finding each as "core_" and its own name.
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/plugins/plugins.hpp"

namespace pmpi {
namespace {

[[gnu::cold]] void warn_once(std::atomic<bool>& warned, const char* sentence) {
    if (!warned.exchange(true)) guarded([&] { Recorder::get().warn(sentence); });
}

void enter(Thread& thread, std::uint32_t region, bool is_section, const RegionStack::Frame& frame = {}) {
    static std::atomic<bool> warned;
    static_assert(RegionStack::max_depth == 200);
    if (region == otf2writer::no_id) return;
    const bool recorded = mode.load(std::memory_order_relaxed) == Mode::recording;
    if (!thread.regions().push({region, is_section, recorded, frame})) {
        warn_once(warned, "regions nested more than 200 deep count as part of the one at that depth.");
    } else if (recorded) {
        thread.enter(region, otf2writer::no_id, Pace::ordinary);
    }
}

bool leave(Thread& thread, std::uint32_t region) {
    return region == otf2writer::no_id ||
           thread.regions().pop(
               region, [&] { thread.leave(read_ticks(), true); },
               [&](std::uint32_t again) { thread.enter(again, otf2writer::no_id, Pace::ordinary); });
}

std::uint32_t section(const char* name) {
    std::uint32_t region = otf2writer::no_id;
    if (name != nullptr) contained([&] { region = Recorder::get().sites().section(name); });
    return region;
}

}  // namespace

extern "C" {

void core___cyg_profile_func_enter(const void* function, const void* caller) {
    const Visit visit;
    Thread* const thread = visit.thread();
    if (thread == nullptr) return;
    RegionStack::Frame frame{reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()), caller,
                             __builtin_return_address(0)};
    if (thread->regions().has_unwound(frame.stack + 1)) thread->unwind(frame);
    if (!thread->is_on_stack(frame.stack)) frame = {};
    enter(*thread, thread->sites().at(function, nullptr, nullptr).region, false, frame);
}

void core___cyg_profile_func_exit(const void* function, const void* /*caller*/) {
    const Visit visit;
    if (Thread* thread = visit.thread()) leave(*thread, thread->sites().at(function, nullptr, nullptr).region);
}

void core_mpirecord_section_begin(const char* name) {
    const Visit visit;
    if (visit.thread() == nullptr) return;
    const auto stack = reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
    if (visit.thread()->regions().has_unwound(stack)) visit.thread()->unwind({stack});
    trigger_plugins(MPIRECORD_CAUSE_SECTION_BEGIN, name);
    enter(*visit.thread(), section(name), true);
}

void core_mpirecord_section_end(const char* name) {
    static std::atomic<bool> warned;
    const Visit visit;
    if (visit.thread() == nullptr) return;
    if (leave(*visit.thread(), section(name))) {
        trigger_plugins(MPIRECORD_CAUSE_SECTION_END, name);
    } else {
        warn_once(warned, "mpirecord_section_end named a section that was not open on its thread, and was ignored.");
    }
}
}

}  // namespace pmpi
