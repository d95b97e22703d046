// Puts the recorder between a program and its MPI library, and leaves the program seeing the same functions as before.
//
// Plain preloading would offer every function that any MPI has, to programs that test for them, and would miss a
// lookup through the library's own handle. So this library hides the MPI names that it exports, and instead points
// the MPI library's own symbols at its slots. Each later lookup then finds a slot exactly where it would have found the
// function. What the loader had bound before that is bound again.
#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "pmpi/base/loaded_module.hpp"
#include "pmpi/front/parts.hpp"

extern "C" {
/// In slots.S, sorted by name.
[[gnu::visibility("hidden")]] extern pmpi::Slot mpirecord_mpi_slots[], mpirecord_mpi_slots_end[],
    mpirecord_spare_slots_end[];
[[gnu::visibility("hidden")]] void mpirecord_first_call();
}

namespace pmpi {
namespace {

std::span<Slot> mpi_slots() {
    return {mpirecord_mpi_slots, mpirecord_mpi_slots_end};
}

/// The spare slots follow the others. Those in use are sorted by name too.
std::span<Slot> newer_slots(mpirecord_mpi_slots_end, std::size_t{0});

std::span<Slot> all_slots() {
    return {mpirecord_mpi_slots, mpi_slots().size() + newer_slots.size()};
}

Slot* find_slot(std::span<Slot> slots, const char* name) {
    const auto slot = std::ranges::partition_point(slots, [&](const Slot& s) { return std::strcmp(s.name, name) < 0; });
    return slot != slots.end() && std::strcmp(slot->name, name) == 0 ? &*slot : nullptr;
}

/// No back end can record these, but through a slot it learns that the program calls them.
void add_newer_functions(const LoadedModule& library) {
    const std::span<Slot> spare(mpirecord_mpi_slots_end, mpirecord_spare_slots_end);
    std::size_t used = 0;
    newer_slots = spare.first(0);
    for (const Elf64_Sym& symbol : library.symbols()) {
        const char* name = library.name_of(symbol);
        if (used == spare.size() || symbol.st_shndx == SHN_UNDEF || mpi_slot(name) != nullptr || !may_communicate(name))
            continue;
        std::size_t place = used++;
        for (; place > 0 && std::strcmp(spare[place - 1].name, name) > 0; --place)
            spare[place].name = spare[place - 1].name;
        spare[place].name = name;
    }
    newer_slots = spare.first(used);
}

bool is_ours(const LoadedModule& module) {
    return module.contains(reinterpret_cast<std::uintptr_t>(mpirecord_mpi_slots));
}

/// The first module other than this one for which `test` holds.
template <class Test>
std::optional<LoadedModule> find_module(Test test) {
    std::optional<LoadedModule> found;
    each_module([&](const LoadedModule& module) {
        if (!found && !is_ours(module) && test(module)) found = module;
    });
    return found;
}

/// A tool may define PMPI_Init too, but it has few of the other functions, and needs some.
bool is_mpi_library(const LoadedModule& module) {
    return module.function("PMPI_Init") != nullptr &&
           (module.function("PMPI_Comm_rank") != nullptr || !module.imports(mpi_slot));
}

std::optional<LoadedModule> redirected_library() {
    return find_module([](const LoadedModule& module) {
        const Elf64_Sym* symbol = module.function("PMPI_Init");
        return symbol != nullptr && module.address_of(*symbol) == mpi_slot("PMPI_Init")->entry;
    });
}

/// False if the system forbids it.
bool redirect_symbols(const LoadedModule& library) {
    const bool allowed = library.unprotect_symbols(true);
    add_newer_functions(library);
    for (Slot& slot : all_slots()) {
        Elf64_Sym* symbol = library.function(slot.name);
        slot.target = reinterpret_cast<void*>(mpirecord_first_call);
        slot.real = symbol != nullptr ? reinterpret_cast<void*>(library.address_of(*symbol)) : nullptr;
        if (symbol != nullptr && allowed) symbol->st_value = slot.entry - library.base();
    }
    return allowed && library.unprotect_symbols(false);
}

void hide_own_symbols() {
    each_module([](const LoadedModule& module) {
        if (!is_ours(module) || !module.unprotect_symbols(true)) return;
        const auto hide = [&](const char* name) {
            if (Elf64_Sym* symbol = module.function(name)) symbol->st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
        };
        for (const Slot& slot : mpi_slots()) hide(slot.name);
        if (!openmp_may_be_wanted()) hide("ompt_start_tool");
        module.unprotect_symbols(false);
    });
}

/// Mends the imports that the loader bound to a symbol that is now hidden, or to the MPI library before it was
/// redirected. Another tool's MPI_Send thus keeps its turn, and its call of PMPI_Send is recorded.
void bind_again(const std::optional<LoadedModule>& library) {
    each_module([&](const LoadedModule& own) {
        if (!is_ours(own)) return;
        each_module([&](const LoadedModule& module) {
            module.each_import([&](const LoadedModule::Import& import) {
                std::uintptr_t address = import.target;
                if (is_ours(module)) return;
                if (own.contains(address) && own.function(import.name) == nullptr) {
                    void* other = find_other(import.name);
                    if (other != nullptr || ELF64_ST_BIND(import.symbol.st_info) == STB_WEAK)
                        address = reinterpret_cast<std::uintptr_t>(other);
                } else if (library && library->contains(address)) {
                    const Slot* slot = mpi_slot(import.name);
                    if (slot != nullptr && slot->real == reinterpret_cast<void*>(address)) address = slot->entry;
                }
                if (address != import.target) module.redirect(import, address);
            });
        });
    });
}

// The loader runs one constructor at a time, so these need no lock.
LoaderCounts seen;
bool hears_of_loads = false;
bool is_hidden = false;
MpiLibrary redirected;

}  // namespace

Slot* mpi_slot(const char* name) {
    if (std::strncmp(name + (*name == 'P' ? 1 : 0), "MPI", 3) != 0) return nullptr;
    Slot* const slot = find_slot(mpi_slots(), name);
    return slot != nullptr ? slot : find_slot(newer_slots, name);
}

void* find_other(const char* name) {
    const auto module = find_module([&](const LoadedModule& other) { return other.function(name) != nullptr; });
    return module ? reinterpret_cast<void*>(module->address_of(*module->function(name))) : nullptr;
}

void* find_in_mpi_library(const char* name) {
    void* address = nullptr;
    each_module([&](const LoadedModule& module) {
        // The program may hold the only copy of a variable that the library uses.
        const bool may_hold_it = *module.path() == '\0' || module.path() == redirected.path;
        const Elf64_Sym* symbol = may_hold_it ? module.find(name, STT_OBJECT) : nullptr;
        if (symbol != nullptr && address == nullptr) address = reinterpret_cast<void*>(module.address_of(*symbol));
    });
    return address != nullptr ? address : find_other(name);
}

MpiLibrary mpi_library() {
    return redirected;
}

bool is_linked_for_mpi() {
    const auto is_linked = [](const LoadedModule& module) {
        return module.needs("libmpirecord.so") && module.imports(mpi_slot);
    };
    return find_module(is_linked).has_value();
}

void follow_loader() {
    const LoaderCounts counts = LoaderCounts::now();
    if (counts == seen) return;
    if (std::exchange(seen, counts).unloaded != counts.unloaded && !redirected_library()) {
        redirected = {};
        newer_slots = newer_slots.first(0);
    }
    if (redirected.path == nullptr) {
        const auto library = find_module(is_mpi_library);
        if (library) redirected = {library->path(), library->soname()};
        // Where that cannot work, or no MPI library that is loaded later would be noticed, the exports must stay.
        const bool may_hide =
            library ? redirect_symbols(*library) : !is_hidden && hears_of_loads && !is_linked_for_mpi();
        if (may_hide && !std::exchange(is_hidden, true)) hide_own_symbols();
        if (may_hide || library) bind_again(library);
    }
    announce_libraries();
}

/// Programs find their MPI library from the address of one of its functions, which is now that of a slot.
extern "C" [[gnu::visibility("default")]] int dladdr(const void* address, Dl_info* info) noexcept {
    static std::atomic<void*> real;
    if (real == nullptr) real = find_other("dladdr");
    const auto place = reinterpret_cast<std::uintptr_t>(address);
    const auto slot = std::ranges::lower_bound(all_slots(), place, {}, &Slot::entry);
    const bool is_slot = slot != all_slots().end() && slot->entry == place && slot->real != nullptr;
    const int found = reinterpret_cast<decltype(&dladdr)>(real.load())(is_slot ? slot->real : address, info);
    if (found != 0 && is_slot) {
        info->dli_sname = slot->name;
        info->dli_saddr = const_cast<void*>(address);
    }
    return found;
}

/// The start-up code that the C library puts into every module calls this function of gprof's, if there is one, after
/// the module is relocated and before its constructors. Unlike a wrapper of dlopen, it leaves the search for
/// libraries as it is, which depends on the caller. A program that is built with -pg has its own.
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
    const int saved = errno;
    hears_of_loads = true;
    follow_loader();
    errno = saved;
}

}  // namespace pmpi
