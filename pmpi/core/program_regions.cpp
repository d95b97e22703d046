// Regions of the program itself: functions built with -finstrument-functions, and named sections.
// libmpirecord.so jumps to these, finding each as "core_" and its own name.
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/plugins/plugins.hpp"

namespace pmpi {
namespace {

/// Has the thread, unless the recorder or MPI is at work in it already.
class Visit {
public:
    Visit() {
        if (here.active != nullptr || mode.load(std::memory_order_relaxed) == Mode::stopped) return;
        here.active = this;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        thread_ = here.thread != nullptr ? here.thread : adopt_thread();
    }
    ~Visit() {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (here.active == this) here.active = nullptr;
    }

    Thread* thread() const { return thread_; }

private:
    Thread* thread_ = nullptr;
};

[[gnu::cold]] void warn_once(std::atomic<bool>& warned, const char* sentence) {
    if (!warned.exchange(true)) guarded([&] { Recorder::get().warn(sentence); });
}

void enter(Thread& thread, std::uint32_t region, bool is_section) {
    static std::atomic<bool> warned;
    static_assert(RegionStack::max_depth == 200);
    if (region == otf2writer::no_id) return;
    const bool recorded = mode.load(std::memory_order_relaxed) == Mode::recording;
    if (!thread.regions().push({region, is_section, recorded})) {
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
    if (name != nullptr) guarded([&] { region = Recorder::get().sites().section(name); });
    return region;
}

}  // namespace

extern "C" {

void core___cyg_profile_func_enter(const void* function, const void* /*caller*/) {
    const Visit visit;
    if (Thread* thread = visit.thread()) enter(*thread, thread->sites().at(function, nullptr, nullptr).region, false);
}

void core___cyg_profile_func_exit(const void* function, const void* /*caller*/) {
    const Visit visit;
    if (Thread* thread = visit.thread()) leave(*thread, thread->sites().at(function, nullptr, nullptr).region);
}

void core_mpirecord_section_begin(const char* name) {
    const Visit visit;
    if (visit.thread() == nullptr) return;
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
