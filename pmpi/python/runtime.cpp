#include "pmpi/python/runtime.hpp"

#include <pthread.h>
#include <sys/syscall.h>

#include <string_view>

#include "pmpi/base/loaded_module.hpp"

namespace pmpi::python {
namespace {

/// Bounds a search through a list that is being changed.
constexpr int most_states = 4096;

/// As in PY_VERSION_HEX.
struct Version {
    std::uint64_t number;

    int major() const { return static_cast<int>(number >> 24U & 0xffU); }
    int minor() const { return static_cast<int>(number >> 16U & 0xffU); }
    /// Structures still change in alpha and beta releases.
    bool is_settled() const { return (number & 0xf0U) >= 0xc0U; }
};

/// Before 3.11 the version is not in a variable, but each added functions.
std::optional<Version> version_of(const LoadedModule& module) {
    const OwnMemory memory;
    if (const Elf64_Sym* symbol = module.find("Py_Version", STT_OBJECT))
        return Version{load(memory, module.address_of(*symbol))};
    if (module.function("PyIter_Send") != nullptr) return Version{0x030a00f0};
    if (module.function("PyFrame_GetCode") != nullptr) return Version{0x030900f0};
    return std::nullopt;
}

/// A program that uses a library's variable has the copy that counts, and comes first.
Address variable(const char* name) {
    Address found = 0;
    each_module([&](const LoadedModule& module) {
        const Elf64_Sym* symbol = found == 0 ? module.find(name, STT_OBJECT) : nullptr;
        if (symbol != nullptr) found = module.address_of(*symbol);
    });
    return found;
}

/// Reads `_Py_DebugOffsets`, with which the runtime's state begins. Returns what stands in the way, or nothing.
std::string take_published_offsets(Runtime& runtime) {
    constexpr std::string_view cookie = "xdebugpy";
    constexpr Offset free_threaded = 16;
    const OwnMemory memory;
    if (std::string_view(reinterpret_cast<const char*>(runtime.state), cookie.size()) != cookie)
        return "is not a standard build";
    if (load(memory, runtime.state + free_threaded) != 0) return "is free-threaded";
    Layout::Threads& threads = runtime.layout.threads;
    for (Offset* offset :
         {&threads.interpreters, &threads.next_interpreter, &threads.first, &threads.next, &threads.id, &threads.frame})
        *offset = load(memory, runtime.state + *offset);
    return {};
}

Search examine(const LoadedModule& module) {
    const std::optional<Version> version = version_of(module);
    const Layout* layout = version && version->major() == 3 ? layout_of(version->minor()) : nullptr;
    if (layout == nullptr) return {{}, "is not one of the versions 3.9 to 3.14"};
    if (!version->is_settled()) return {{}, "is an alpha or beta release"};

    const auto function = [&](const char* name) {
        const Elf64_Sym* symbol = module.function(name);
        return symbol != nullptr ? module.address_of(*symbol) : 0;
    };
    const auto is_mpi = [](std::string_view name) { return name.starts_with("MPI_") || name.starts_with("mpi_"); };
    Runtime runtime{.layout = *layout,
                    .state = variable("_PyRuntime"),
                    .code_type = variable("PyCode_Type"),
                    .begin = module.begin(),
                    .end = module.end(),
                    .shares_module = module.imports(is_mpi),
                    .evaluation_loop = function("_PyEval_EvalFrameDefault"),
                    .is_initialized = reinterpret_cast<int (*)()>(function("Py_IsInitialized")),
                    .own_thread_state = reinterpret_cast<Address (*)()>(function("PyGILState_GetThisThreadState"))};
    if (runtime.state == 0 || runtime.code_type == 0 || runtime.is_initialized == nullptr ||
        runtime.own_thread_state == nullptr)
        return {{}, "does not export its symbols"};
    if (layout->publishes_offsets()) {
        if (std::string obstacle = take_published_offsets(runtime); !obstacle.empty()) return {{}, std::move(obstacle)};
    }
    // With Py_TRACE_REFS, for one, every object has a longer header.
    const OwnMemory memory;
    if (load(memory, runtime.code_type + object::basic_size) != layout->code.size)
        return {{}, "is not a standard build"};
    return {runtime, {}};
}

/// The C library tells the kernel of a list that lies at a fixed place in what a pthread_t points to.
Address robust_list(pid_t thread) {
    Address head = 0;
    std::size_t size = 0;
    return syscall(SYS_get_robust_list, thread, &head, &size) == 0 ? head : 0;
}

}  // namespace

Search find_runtime() {
    std::optional<Search> search;
    each_module([&](const LoadedModule& module) {
        if (!search && module.function("PyEval_EvalFrameEx") != nullptr) search = examine(module);
    });
    return search.value_or(Search{});
}

std::uint64_t state_id(const Runtime& runtime, pid_t thread) {
    if (runtime.layout.has_inline_calls()) return thread;
    const Address own = robust_list(0), other = robust_list(thread);
    return own != 0 && other != 0 ? other - own + pthread_self() : 0;
}

bool runs_in(const Runtime& runtime, CopiedMemory& memory, Address state, std::uint64_t id) {
    // A new thread's state has the id of its creator at first, but no frame.
    return state != 0 && load(memory, state + runtime.layout.threads.id) == id &&
           innermost_frame(runtime.layout, memory, state) != 0;
}

Address find_thread_state(const Runtime& runtime, CopiedMemory& memory, std::uint64_t id) {
    const Layout::Threads& threads = runtime.layout.threads;
    int left = most_states;
    for (Address interpreter = load(memory, runtime.state + threads.interpreters); interpreter != 0 && --left > 0;
         interpreter = load(memory, interpreter + threads.next_interpreter)) {
        for (Address state = load(memory, interpreter + threads.first); state != 0 && --left > 0;
             state = load(memory, state + threads.next)) {
            if (runs_in(runtime, memory, state, id)) return state;
        }
    }
    return 0;
}

}  // namespace pmpi::python
