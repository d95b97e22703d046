// Fills the slots of libmpirecord.so. This library is preloaded into shells and launchers too, so it links the C
// library alone and does nothing there until one of its functions is called. It takes no lock: every step may be
// repeated.
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "pmpi/front/back_end.hpp"
#include "pmpi/front/parts.hpp"
#include "pmpi/front/start_notice.hpp"
#include "pmpi/front/write_signals.hpp"

namespace pmpi {
namespace {

struct Slot {
    std::atomic<void*> target;
    const char* name;
};

/// A back end serves every library of its family that has the same ABI version, the end of the soname.
struct BackEnd {
    const char* family;
    const char* abi_version;
    const char* built_against;
};

constexpr std::initializer_list<BackEnd> back_ends = {
#include "back_ends.inc"
};

using Path = std::array<char, PATH_MAX>;

bool equal(const char* a, const char* b) {
    return std::strcmp(a, b) == 0;
}

Dl_info module_of(const void* address) {
    Dl_info module{};
    dladdr(address, &module);
    return module;
}

Dl_info own_module() {
    return module_of(reinterpret_cast<const void*>(&own_module));
}

/// Found while the working directory is still the one that a relative LD_PRELOAD meant.
Path own_path;
[[gnu::constructor]] void find_own_path() {
    const int saved = errno;
    if (own_path[0] == '\0' && realpath(own_module().dli_fname, own_path.data()) == nullptr) own_path[0] = '\0';
    errno = saved;
}

}  // namespace

void* load_part(const char* part) {
    find_own_path();
    const char* slash = std::strrchr(own_path.data(), '/');
    std::array<char, PATH_MAX + 64> path{};
    std::snprintf(path.data(), path.size(), "%.*s/mpirecord/libmpirecord-%s.so",
                  slash == nullptr ? 0 : static_cast<int>(slash - own_path.data()), own_path.data(), part);
    return dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
}

namespace {

/// The loader's name for the module at a position in its list; false past the end.
bool module_name(int position, Path& name) {
    struct Search {
        int left;
        Path& name;
    } search{position, name};
    const auto visit = [](dl_phdr_info* module, size_t /*size*/, void* data) {
        auto& state = *static_cast<Search*>(data);
        if (state.left-- > 0) return 0;
        std::snprintf(state.name.data(), state.name.size(), "%s", module->dlpi_name);
        return 1;
    };
    return dl_iterate_phdr(visit, &search) != 0;
}

}  // namespace

/// Python loads MPI outside the global scope, and a program may have linked it before this one.
void* find_other(const char* name) {
    if (void* next = dlsym(RTLD_NEXT, name)) return next;
    Path path{};
    for (int position = 1; module_name(position, path); ++position) {
        void* module = dlopen(path.data(), RTLD_LAZY | RTLD_NOLOAD);
        if (module == nullptr) continue;
        void* symbol = dlsym(module, name);
        dlclose(module);
        if (symbol != nullptr && module_of(symbol).dli_fbase != own_module().dli_fbase) return symbol;
    }
    return nullptr;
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
}

const char* soname_of(void* library) {
    link_map* map = nullptr;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return "";
    ElfW(Addr) strings = 0;
    ElfW(Xword) soname = 0;
    for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
        if (entry->d_tag == DT_SONAME) soname = entry->d_un.d_val;
    }
    // glibc has relocated the address, and other C libraries have not.
    return reinterpret_cast<const char*>(strings < map->l_addr ? strings + map->l_addr : strings) + soname;
}

const BackEnd* back_end_for(void* library) {
    const char* version = std::strrchr(soname_of(library), '.');
    // Only Open MPI has the first, and only MPICH and its derivatives have the second.
    const char* family = dlsym(library, "ompi_mpi_comm_world") != nullptr ? "openmpi"
                         : dlsym(library, "MPIR_Dup_fn") != nullptr       ? "mpich"
                                                                          : "";
    for (const BackEnd& back_end : back_ends) {
        if (equal(back_end.family, family) && version != nullptr && equal(version + 1, back_end.abi_version)) {
            return &back_end;
        }
    }
    return nullptr;
}

std::atomic<void*> mpi_library;

void* find_real(const char* name) {
    return dlsym(mpi_library, name);
}

void say_unrecorded(const char* library, const char* reason) {
    static std::atomic<bool> said;
    if (said.exchange(true) || !is_first_rank()) return;
    const NoWriteSignals silent;
    dprintf(STDERR_FILENO, "mpirecord: no trace: there is no back end for the MPI library %s (%s). The job goes on.\n",
            library, reason);
}

/// Null if there is no back end for the program's MPI. `starting` says that this is the time to tell the user.
FindWrapper load_back_end(const void* mpi_function, bool starting) {
    static std::atomic<FindWrapper> loaded;
    if (FindWrapper find_wrapper = loaded) return find_wrapper;

    const void* profiling_entry = find_other("PMPI_Init");
    const char* path = module_of(profiling_entry != nullptr ? profiling_entry : mpi_function).dli_fname;
    void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    const BackEnd* back_end = library != nullptr && profiling_entry != nullptr ? back_end_for(library) : nullptr;
    if (back_end == nullptr) {
        if (starting) say_unrecorded(path, "build mpianalyze against it if it is Open MPI or MPICH");
        return nullptr;
    }
    // The back end links no MPI, and takes Open MPI's predefined handles from the global scope.
    mpi_library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    void* part = load_part(back_end->family);
    if (part == nullptr) {
        const char* reason = dlerror();
        if (starting) say_unrecorded(path, reason);
        return nullptr;
    }
    return loaded = reinterpret_cast<FindWrapper>(dlsym(part, find_wrapper_symbol));
}

/// Probes are to see the program's start too. Shells and launchers link no MPI, and are left alone.
[[gnu::constructor]] void start_probes() {
    const char* functions = std::getenv("MPIRECORD_PROBE");
    if (functions == nullptr || *functions == '\0') return;
    const int saved = errno;
    void* core = find_other("PMPI_Init") != nullptr ? load_part("core") : nullptr;
    if (void* start = core != nullptr ? dlsym(core, "core_start_probes") : nullptr)
        reinterpret_cast<void (*)()>(start)();
    dlerror();
    errno = saved;
}

void do_nothing() {}

int answer_no(int* flag) {
    *flag = 0;
    return 0;
}

/// Reached only by a program that looks MPI functions up at run time, and so finds ours.
int fail_as_missing() {
    constexpr int other_error = 15;
    return other_error;
}

void* fill_region_slot(Slot& slot) {
    // Loading may call the program's own instrumented functions, such as its operator new.
    slot.target = reinterpret_cast<void*>(do_nothing);
    std::array<char, 64> name{};
    std::snprintf(name.data(), name.size(), "core_%s", slot.name);
    if (void* core = load_part("core")) slot.target = dlsym(core, name.data());
    return slot.target;
}

void* fill_mpi_slot(Slot& slot) {
    const bool profiling = slot.name[0] == 'P';
    const char* name = profiling ? slot.name + 1 : slot.name;
    void* other = find_other(slot.name);
    if (other == nullptr && find_other("PMPI_Init") == nullptr) {
        if (equal(name, "MPI_Initialized") || equal(name, "MPI_Finalized")) return reinterpret_cast<void*>(answer_no);
        load_dropped_mpi();
        other = find_other(slot.name);
    }
    if (other == nullptr) {
        dprintf(STDERR_FILENO, "mpirecord: the program called %s, which its MPI library does not have.\n", slot.name);
        return reinterpret_cast<void*>(fail_as_missing);
    }

    const bool starting = equal(name, "MPI_Init") || equal(name, "MPI_Init_thread") || equal(name, "MPI_Session_init");
    if (starting) send_start_notice();
    const FindWrapper find_wrapper = load_back_end(other, starting);
    // Another tool's MPI_Send keeps its turn. It calls PMPI_Send, which is ours too.
    const bool is_tool = find_wrapper != nullptr && !profiling && other != find_real(name);
    void* wrapper = find_wrapper != nullptr && !is_tool ? find_wrapper(name, find_real) : nullptr;
    return slot.target = wrapper != nullptr ? wrapper : other;
}

}  // namespace

/// Returns where this call is to go.
extern "C" [[gnu::visibility("hidden")]] void* mpirecord_fill_slot(Slot* slot) {
    const int saved = errno;
    void* target = std::strstr(slot->name, "MPI_") != nullptr ? fill_mpi_slot(*slot) : fill_region_slot(*slot);
    dlerror();
    errno = saved;
    return target;
}

}  // namespace pmpi
