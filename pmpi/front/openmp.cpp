// Where an OpenMP runtime meets libmpirecord.so. Nothing of ours is loaded unless MPIRECORD_OPENMP is set.
#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <strings.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "pmpi/base/ompt.hpp"
#include "pmpi/base/start_notice.hpp"
#include "pmpi/front/parts.hpp"

namespace pmpi {

bool openmp_may_be_wanted() {
    constexpr std::array name = std::to_array("MPIRECORD_OPENMP=");
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        if (strncasecmp(*entry, name.data(), name.size() - 1) == 0) return true;
    }
    return false;
}

namespace {

/// Whether the loader brought this library in with the program. After a later dlopen, the program has run already.
/// The loader lists itself after what is preloaded or linked, and before all that is loaded later.
bool came_with_program() {
    bool seen = false;
    for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
        if (module->l_addr == getauxval(AT_BASE)) return seen;
        seen |= module->l_ld == _DYNAMIC;
    }
    return false;
}

/// In another library's constructor.
bool mpi_has_started() {
    const auto ask = reinterpret_cast<int (*)(int*)>(mpi_slot("PMPI_Initialized")->real);
    int started = 0;
    return ask != nullptr && ask(&started) == 0 && started != 0;
}

/// With OMP_PROC_BIND or OMP_PLACES, libgomp binds the main thread to the first place as soon as it is loaded. libomp
/// would take that place for all there is.
void undo_binding(void* libgomp) {
    const auto places = reinterpret_cast<int (*)()>(dlsym(libgomp, "omp_get_num_places"));
    const auto size_of = reinterpret_cast<int (*)(int)>(dlsym(libgomp, "omp_get_place_num_procs"));
    const auto cpus_of = reinterpret_cast<void (*)(int, int*)>(dlsym(libgomp, "omp_get_place_proc_ids"));
    if (places == nullptr || size_of == nullptr || cpus_of == nullptr || places() == 0) return;
    constexpr int most_cpus = 8 * CPU_SETSIZE;
    static std::array<cpu_set_t, most_cpus / CPU_SETSIZE> all;
    static std::array<int, most_cpus> cpus;
    for (int place = 0; place < places() && size_of(place) <= most_cpus; ++place) {
        cpus_of(place, cpus.data());
        for (int at = 0; at < size_of(place); ++at) CPU_SET_S(cpus[at], sizeof all, all.data());
    }
    sched_setaffinity(0, sizeof all, all.data());
}

void* loaded_libgomp() {
    return dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
}

bool is_in_use(void* libgomp) {
    return dlsym(RTLD_DEFAULT, "GOMP_parallel") == dlsym(libgomp, "GOMP_parallel");
}

/// Must come before libomp starts, which another library's constructor may make it do, and never after.
void prepare_for_libomp() {
    static std::atomic<bool> done;
    void* libgomp = loaded_libgomp();
    if (libgomp != nullptr && !is_in_use(libgomp) && !done.exchange(true)) undo_binding(libgomp);
}

/// The programs that this one starts were not checked against libomp, and must not inherit it.
void take_back_preload(const char* added) {
    char* preloaded = std::getenv("LD_PRELOAD");
    char* own = preloaded != nullptr ? std::strstr(preloaded, added) : nullptr;
    if (own != nullptr && std::strcmp(own, added) == 0) {
        if (own == preloaded) unsetenv("LD_PRELOAD");
        if (own != preloaded) own[-1] = '\0';
    }
    unsetenv(libomp_variable);
}

/// mpirecord moves a program to libomp before it starts. This is for those that it cannot see: behind a script, or
/// with this library preloaded or linked.
[[gnu::constructor]] void prepare_runtime(int /*count*/, char** arguments) {
    if (!openmp_may_be_wanted()) return;
    const int saved = errno;
    prepare_for_libomp();
    void* libgomp = loaded_libgomp();
    if (const char* added = std::getenv(libomp_variable)) {
        take_back_preload(added);
    } else if (libgomp != nullptr && is_in_use(libgomp) && getauxval(AT_BASE) != 0 && came_with_program() &&
               mpi_library().path != nullptr && !mpi_has_started()) {
        std::array<cpu_set_t, 8> bound{};
        const bool is_known = sched_getaffinity(0, sizeof bound, bound.data()) == 0;
        undo_binding(libgomp);
        if (const auto restart = from_core<void(char**)>("core_restart_on_libomp")) restart(arguments);
        if (is_known) sched_setaffinity(0, sizeof bound, bound.data());
    }
    dlerror();
    errno = saved;
}

}  // namespace

/// Without --openmp, the runtime gets the answer that it would have had without this library.
extern "C" [[gnu::visibility("default")]] ompt::Tool* ompt_start_tool(unsigned version, const char* runtime) {
    // The runtime's own definition passes the question on too, perhaps to us.
    static std::atomic<bool> asking;
    if (asking.exchange(true)) return nullptr;
    const int saved = errno;
    if (openmp_may_be_wanted()) prepare_for_libomp();
    const auto ours =
        openmp_may_be_wanted() ? from_core<std::remove_pointer_t<ompt::StartTool>>("core_ompt_start_tool") : nullptr;
    ompt::Tool* tool = ours != nullptr ? ours(version, runtime) : nullptr;
    if (tool == nullptr) {
        if (void* other = find_other("ompt_start_tool"))
            tool = reinterpret_cast<ompt::StartTool>(other)(version, runtime);
    }
    dlerror();
    errno = saved;
    asking = false;
    return tool;
}

}  // namespace pmpi
