#include "pmpi/waits/handovers.hpp"

#include <cstring>

#include "pmpi/base/loaded_module.hpp"

namespace pmpi::waits {
namespace {

/// By the start of their sonames. MPI's own are here for the threads that it started before they could be seen. Boehm's
/// collector waits while it has stopped other threads, perhaps inside malloc.
constexpr std::array runtime_names{"libgomp",     "libomp",      "libiomp",   "libtbb",   "libopenblas", "libblis",
                                   "libmkl",      "libcuda",     "libpocl",   "libgcc_s", "libmpi.",     "libmpich",
                                   "libopen-pal", "libopen-rte", "libpmix",   "libucs",   "libfabric",   "libpapi",
                                   "libgc.",      "libcupti",    "libnvidia-"};

struct CodeRange {
    std::atomic<std::uintptr_t> begin;
    std::atomic<std::uintptr_t> size;

    void set(const LoadedModule& module) {
        begin = module.begin();
        size = module.end() - module.begin();
    }
    bool holds(const void* code) const {
        return reinterpret_cast<std::uintptr_t>(code) - begin.load(std::memory_order_relaxed) <
               size.load(std::memory_order_relaxed);
    }
};
constexpr std::size_t most_runtimes = 64;
std::array<CodeRange, most_runtimes> runtimes;
std::atomic<std::size_t> runtime_count;
CodeRange program_with_allocator;

/// The recorder allocates, so it must not be entered while an allocator holds a lock.
bool has_allocator(const LoadedModule& module) {
    return module.function("malloc") != nullptr && !std::string_view(module.soname()).starts_with("libc.");
}

bool is_runtime(const LoadedModule& module) {
    const std::string_view name = module.soname();
    return has_allocator(module) ||
           std::ranges::any_of(runtime_names, [&](const char* start) { return name.starts_with(start); });
}

}  // namespace

Setup setup;
[[gnu::tls_model("initial-exec")]] constinit thread_local Life life{};

void find_runtimes() {
    const std::lock_guard lock(libc::fork_mutex());
    std::size_t count = 0;
    each_module([&](const LoadedModule& module) {
        if (count == most_runtimes || !is_runtime(module)) return;
        (*module.path() == '\0' ? program_with_allocator : runtimes[count++]).set(module);
    });
    runtime_count = count;
}

bool is_in_runtime(const void* code) {
    for (std::size_t at = runtime_count.load(std::memory_order_acquire); at-- > 0;) {
        if (runtimes[at].holds(code)) return true;
    }
    return false;
}

bool is_wanted(const void* caller) {
    return libc::is_watching() && libc::is_programs_call() && setup.is_done.load(std::memory_order_acquire) &&
           mode.load(std::memory_order_relaxed) == Mode::recording && !life.belongs_to_runtime && !life.has_ended &&
           (here.thread != nullptr || (life.creation != 0 && setup.locates_threads)) && !is_in_runtime(caller);
}

bool is_wanted_under_lock(const void* caller) {
    return is_wanted(caller) && !program_with_allocator.holds(caller);
}

void note(Action action, std::uint64_t channel, Ticks time) noexcept {
    const Visit visit;
    const MayBeInHandler careful;
    const bool is_new = here.thread == nullptr;
    Thread* const thread = visit.thread();
    if (thread == nullptr || (thread->needs_room() && is_in_signal_handler())) return;
    append(*thread, is_new ? read_ticks() : time, action, channel);
}

}  // namespace pmpi::waits
