// Fills the slots of libmpirecord.so, each at the first call of its function. It takes no lock: every step may be
// repeated.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <ctime>

#include "pmpi/base/back_end.hpp"
#include "pmpi/base/own_stack.hpp"
#include "pmpi/base/start_notice.hpp"
#include "pmpi/base/write_signals.hpp"
#include "pmpi/front/parts.hpp"

namespace pmpi {
namespace {

/// The library that a back end was built against, and the end of its soname.
struct BackEnd {
    const char* family;
    const char* abi_version;
    const char* built_against;
};

constexpr std::initializer_list<BackEnd> back_ends = {
#include "back_ends.inc"
};

bool equal(const char* a, const char* b) {
    return std::strcmp(a, b) == 0;
}

/// Found while the working directory is still the one that a relative LD_PRELOAD meant.
std::array<char, PATH_MAX> own_path;
void find_own_path() {
    Dl_info own{};
    if (own_path[0] != '\0' || dladdr(reinterpret_cast<const void*>(&find_own_path), &own) == 0) return;
    if (realpath(own.dli_fname, own_path.data()) == nullptr) own_path[0] = '\0';
}

std::atomic<void (*)()> libraries_listener;
std::atomic<void (*)()> imports_listener;

}  // namespace

void* load_part(const char* part) {
    find_own_path();
    const char* slash = std::strrchr(own_path.data(), '/');
    std::array<char, PATH_MAX + 64> path{};
    std::snprintf(path.data(), path.size(), "%.*s/mpirecord/libmpirecord-%s.so",
                  slash == nullptr ? 0 : static_cast<int>(slash - own_path.data()), own_path.data(), part);
    void* library = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
    if (library != nullptr) libraries_listener = reinterpret_cast<void (*)()>(dlsym(library, "core_libraries_loaded"));
    return library;
}

void* core_symbol(const char* name) {
    void* core = load_part("core");
    return core != nullptr ? dlsym(core, name) : nullptr;
}

void announce_libraries() {
    if (const auto listener = imports_listener.load()) listener();
    if (const auto listener = libraries_listener.load()) listener();
}

namespace {

/// With --as-needed, a linker drops the MPI library from a program that got all its MPI symbols from this one.
/// A program built for Open MPI nearly always needs its data symbols too, and so keeps it.
void load_dropped_mpi() {
    const bool under_open_mpi = std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr;
    for (const BackEnd& back_end : back_ends) {
        if (back_ends.size() == 1 || equal(back_end.family, "openmpi") == under_open_mpi) {
            dlopen(back_end.built_against, RTLD_LAZY | RTLD_GLOBAL);
        }
    }
    follow_loader();
}

/// Has the core wrap the C library.
void start_libc(bool mpi_is_starting) {
    const auto start = from_core<void(bool)>("core_start_libc");
    if (start == nullptr) return;
    start(mpi_is_starting);
    imports_listener = from_core<void()>("core_follow_libraries");
}

/// Python loads its MPI library only after it has read many files.
bool looks_like_rank() {
    const auto is_set = [](const char* variable) { return std::getenv(variable) != nullptr; };
    return mpi_library().path != nullptr ||
           (std::ranges::any_of(rank_variables, is_set) && find_other("Py_Initialize") != nullptr);
}

[[gnu::constructor(101)]] void start() {
    const int saved = errno;
    find_own_path();
    follow_loader();
    if (mpi_library().path == nullptr && is_linked_for_mpi()) load_dropped_mpi();
    if (const char* processes = std::getenv("MPIRECORD_PROCESSES"); processes != nullptr && *processes != '\0') {
        timespec now{};
        clock_gettime(CLOCK_MONOTONIC_RAW, &now);
        if (const auto start_process = from_core<void(std::uint64_t, bool)>("core_start_process"))
            start_process(now.tv_sec * std::uint64_t{1'000'000'000} + now.tv_nsec, looks_like_rank());
    }
    if (looks_like_rank()) start_libc(false);
    // Probes are to see the program's start too. Shells and launchers link no MPI, and are left alone.
    const char* probes = std::getenv("MPIRECORD_PROBE");
    if (probes != nullptr && *probes != '\0' && mpi_library().path != nullptr) {
        if (const auto start_probes = from_core<void()>("core_start_probes")) start_probes();
    }
    dlerror();
    errno = saved;
}

/// The name of its back end, or null.
const char* back_end_for(void* library) {
    const char* open_mpi_version = "";
    for (const BackEnd& back_end : back_ends) {
        if (equal(back_end.family, "openmpi")) open_mpi_version = back_end.abi_version;
    }
    const char* family = family_of(library, open_mpi_version);
    for (const BackEnd& back_end : back_ends) {
        if (equal(back_end.family, family)) return family;
    }
    return equal(family, "abi") ? family : nullptr;
}

void* find_real(const char* name) {
    const Slot* slot = mpi_slot(name);
    return slot != nullptr ? slot->real : find_in_mpi_library(name);
}

void say_unrecorded(const char* reason) {
    static std::atomic<bool> said;
    if (said.exchange(true) || !is_first_rank()) return;
    const NoWriteSignals silent;
    dprintf(STDERR_FILENO, "mpirecord: no trace: there is no back end for the MPI library %s (%s). The job goes on.\n",
            mpi_library().path, reason);
}

/// Null if there is no back end for the program's MPI. `starting` says that this is the time to tell the user.
FindWrapper load_back_end(bool starting) {
    static std::atomic<FindWrapper> loaded;
    if (FindWrapper find_wrapper = loaded) return find_wrapper;

    // It is never closed, since slots point into the library.
    void* library = dlopen(mpi_library().path, RTLD_LAZY | RTLD_NOLOAD);
    const char* back_end = library != nullptr ? back_end_for(library) : nullptr;
    void* part = back_end != nullptr ? load_part(back_end) : nullptr;
    if (part != nullptr) loaded = reinterpret_cast<FindWrapper>(dlsym(part, find_wrapper_symbol));
    const char* failure = dlerror();
    if (part == nullptr && starting)
        say_unrecorded(back_end != nullptr ? failure
                                           : "build mpianalyze against it if it is Open MPI or derived from MPICH");
    return loaded;
}

void do_nothing() {}

int answer_no(int* flag) {
    *flag = 0;
    return 0;
}

/// Reached only by a program that could not have started without this library, or where its exports stay visible.
int fail_as_missing() {
    constexpr int other_error = 15;
    return other_error;
}

void* fill_region_slot(Slot& slot) {
    // Loading may call the program's own instrumented functions, such as its operator new.
    slot.target = reinterpret_cast<void*>(do_nothing);
    std::array<char, 64> name{};
    std::snprintf(name.data(), name.size(), "core_%s", slot.name);
    if (void* function = core_symbol(name.data())) slot.target = function;
    dlerror();
    return slot.target;
}

void* fill_mpi_slot(Slot& slot) {
    const char* name = slot.name[0] == 'P' ? slot.name + 1 : slot.name;
    if (mpi_library().path == nullptr) follow_loader();
    if (slot.real == nullptr) {
        if (void* other = find_other(slot.name)) return other;
        if (equal(name, "MPI_Initialized") || equal(name, "MPI_Finalized")) return reinterpret_cast<void*>(answer_no);
        dprintf(STDERR_FILENO, "mpirecord: the program called %s, which its MPI library does not have.\n", slot.name);
        return reinterpret_cast<void*>(fail_as_missing);
    }
    const bool starting = equal(name, "MPI_Init") || equal(name, "MPI_Init_thread") || equal(name, "MPI_Session_init");
    if (starting) {
        send_start_notice();
        start_libc(true);
    }
    const FindWrapper find_wrapper = load_back_end(starting);
    void* wrapper = find_wrapper != nullptr ? find_wrapper(name, find_real, may_communicate(name)) : nullptr;
    return slot.target = wrapper != nullptr ? wrapper : slot.real;
}

}  // namespace

/// Returns where this call is to go.
extern "C" [[gnu::visibility("hidden")]] void* mpirecord_fill_slot(Slot* slot) {
    const int saved = errno;
    const SignalsDeferred deferred;
    void* target = nullptr;
    on_own_stack([&] { target = mpi_slot(slot->name) != nullptr ? fill_mpi_slot(*slot) : fill_region_slot(*slot); });
    errno = saved;
    return target;
}

}  // namespace pmpi
