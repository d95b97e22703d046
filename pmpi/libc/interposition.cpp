#include "pmpi/libc/interposition.hpp"

#include <dlfcn.h>

#include <bitset>
#include <cstring>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "pmpi/base/loaded_module.hpp"
#include "pmpi/libc/process.hpp"
#include "pmpi/libc/symbol_versions.hpp"

namespace pmpi::libc {
namespace {

/// A name has a bit by its hash, so most imports are passed over without a look at theirs.
using NameBits = std::bitset<1 << 14>;

std::size_t bit_of(std::string_view name) {
    return std::hash<std::string_view>()(name) % NameBits().size();
}

struct Candidate {
    LoadedModule::Import import;
    std::size_t bit;
};

/// Those of a module that could be the C library's. Finding them takes milliseconds in a large program, and MPI unloads
/// and loads dozens of small libraries as it starts.
struct Imports {
    std::uint64_t unloaded = UINT64_MAX;  // the loader's count when the module was last seen
    std::string path;
    std::vector<unsigned char> build_id;
    std::vector<Candidate> candidates;
};

struct Interposed {
    /// By name: the function itself, and then its wrappers, the outermost last.
    std::unordered_map<std::string_view, std::vector<std::uintptr_t>> chains;
    std::set<void*> wrappers;
    std::set<std::uintptr_t> done;  // modules, by their first address
    LoaderCounts seen;
    NameBits wrapped;
    std::unordered_map<std::uintptr_t, Imports> imports;  // by a module's first address
};

Interposed& interposed() {
    static auto& all = *new Interposed;
    return all;
}

std::optional<LoadedModule> module_holding(const void* address) {
    struct Search {
        std::uintptr_t address;
        std::optional<LoadedModule> found;
    } search{reinterpret_cast<std::uintptr_t>(address), std::nullopt};
    const auto look = [](dl_phdr_info* module, std::size_t /*size*/, void* data) {
        Search& wanted = *static_cast<Search*>(data);
        if (module->dlpi_addr > wanted.address || !LoadedModule(*module).contains(wanted.address)) return 0;
        wanted.found.emplace(*module);
        return 1;
    };
    dl_iterate_phdr(look, &search);
    return search.found;
}

/// A program with a fixed address that takes a function's address stands in for it with a jump through its own
/// import, which would lead back to the wrapper.
void* first_definition(const char* name) {
    void* const address = dlsym(RTLD_DEFAULT, name);
    const auto module = module_holding(address);
    if (!module || *module->path() != '\0' || module->function(name) != nullptr) return address;
    return next_definition(name);
}

/// A library may use one of the names for a function of its own, with other arguments, as Numerical Recipes does with
/// `select`. A tool that wraps the C library's function has to look that up.
bool is_c_librarys(const void* function) {
    const auto module = module_holding(function);
    if (!module) return false;
    const std::string_view name = module->soname();
    return name.starts_with("libc.so") || name.starts_with("libpthread.so") || name.starts_with("librt.so") ||
           module->imports([](std::string_view import) { return import == "dlsym" || import == "dlvsym"; });
}

/// The recorder allocates, so it must not be entered while an allocator holds a lock. libhugetlbfs sets `__morecore`.
bool is_allocator(const LoadedModule& module) {
    return *module.path() != '\0' && (module.function("malloc") != nullptr ||
                                      module.imports([](std::string_view import) { return import == "__morecore"; }));
}

/// Call it inside `each_module`.
const std::vector<Candidate>& imports_to_redirect(const LoadedModule& module) {
    Imports& known = interposed().imports[module.begin()];
    const std::uint64_t unloaded = LoaderCounts::now().unloaded;
    const std::span<const unsigned char> build_id = module.build_id();
    const bool may_be_another =
        std::exchange(known.unloaded, unloaded) != unloaded &&
        (build_id.empty() || !std::ranges::equal(build_id, known.build_id) || module.path() != known.path);
    if (!may_be_another) return known.candidates;
    known = {unloaded, module.path(), {build_id.begin(), build_id.end()}, {}};
    if (is_allocator(module)) return known.candidates;
    module.each_import([&](const LoadedModule::Import& import) {
        if (import.symbol.st_shndx == SHN_UNDEF && std::strncmp(import.name, "_Z", 2) != 0)
            known.candidates.push_back({import, bit_of(import.name)});
    });
    return known.candidates;
}

void redirect(const LoadedModule& module) {
    const auto& chains = interposed().chains;
    const NameBits& wrapped = interposed().wrapped;
    for (const auto& [import, bit] : imports_to_redirect(module)) {
        if (!wrapped[bit]) continue;
        const auto chain = chains.find(import.name);
        if (chain == chains.end() || import.target == chain->second.back()) continue;
        // One that is or will be bound to anything else, such as an older version, stays so.
        const bool is_unbound = module.contains(import.target) && import.symbol.st_value != import.target;
        if (is_unbound ? !asks_for_older_function(module, import)
                       : std::ranges::count(chain->second, import.target) > 0)
            module.redirect(import, chain->second.back());
    }
}

}  // namespace

void follow_libraries() {
    std::set<std::uintptr_t> relocated;
    Interposed& all = interposed();
    std::unique_lock lock(fork_mutex());
    const LoaderCounts counts = LoaderCounts::now();
    if (counts == all.seen) return;
    each_module([&](const LoadedModule& module) {
        if (std::strstr(module.path(), "/libmpirecord") == nullptr) relocated.insert(module.begin());
    });
    lock.unlock();
    // This waits for a dlopen in another thread, whose file is listed before it is relocated.
    Dl_info ignored;
    dladdr(&relocated, &ignored);
    lock.lock();
    if (std::exchange(all.seen, counts).unloaded != counts.unloaded) all.done.clear();
    each_module([&](const LoadedModule& module) {
        if (relocated.contains(module.begin()) && all.done.insert(module.begin()).second) redirect(module);
    });
}

void interpose(std::initializer_list<Wrapper> wrappers) {
    Interposed& all = interposed();
    for (const Wrapper& wrapper : wrappers) {
        std::unique_lock lock(fork_mutex());
        if (!all.wrappers.insert(wrapper.function).second) continue;
        lock.unlock();  // a thread that has the loader's lock may be waiting for it
        void* const function = first_definition(wrapper.name);
        if (!is_c_librarys(function)) {
            dlerror();
            continue;
        }
        lock.lock();
        std::vector<std::uintptr_t>& chain = all.chains[wrapper.name];
        if (chain.empty()) chain.push_back(reinterpret_cast<std::uintptr_t>(function));
        wrapper.set_real(reinterpret_cast<void*>(chain.back()));
        chain.push_back(reinterpret_cast<std::uintptr_t>(wrapper.function));
        all.wrapped.set(bit_of(wrapper.name));
        all.done.clear();
        all.seen = {};
    }
    follow_libraries();
}

bool interpose_in_stdio(const Wrapper& wrapper) {
    // glibc keeps the tables of all kinds of FILE together, in less than this many words, and exports only some.
    constexpr std::ptrdiff_t reach = 512;
    std::unique_lock lock(fork_mutex());
    if (interposed().wrappers.contains(wrapper.function)) return true;
    lock.unlock();
    auto* const table = static_cast<std::uintptr_t*>(dlsym(RTLD_NEXT, "_IO_file_jumps"));
    void* const function = dlsym(RTLD_NEXT, wrapper.name);
    dlerror();
    lock.lock();
    const auto library = module_holding(table);
    if (!library || function == nullptr) return false;
    wrapper.set_real(function);
    bool found = false;
    for (std::uintptr_t* slot = table - reach; slot != table + reach; ++slot) {
        if (!library->maps(reinterpret_cast<std::uintptr_t>(slot))) continue;
        if (*slot != reinterpret_cast<std::uintptr_t>(function)) continue;
        library->overwrite(*slot, reinterpret_cast<std::uintptr_t>(wrapper.function));
        found |= *slot == reinterpret_cast<std::uintptr_t>(wrapper.function);
    }
    if (found) interposed().wrappers.insert(wrapper.function);
    return found;
}

}  // namespace pmpi::libc
