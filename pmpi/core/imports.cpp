#include "pmpi/core/imports.hpp"

#include <dlfcn.h>

#include <cstring>
#include <set>

#include "pmpi/base/loaded_module.hpp"

namespace pmpi {

void redirect_imports(CodeMap& code, std::span<const Redirection> redirections) {
    std::set<std::uintptr_t> relocated;
    std::unique_lock lock(code.loader_mutex());
    each_module([&](const LoadedModule& module) {
        if (std::strstr(module.path(), "/libmpirecord") == nullptr) relocated.insert(module.begin());
    });
    lock.unlock();
    // This waits for a dlopen in another thread, whose file is listed before it is relocated.
    Dl_info ignored;
    dladdr(&relocated, &ignored);
    lock.lock();
    each_module([&](const LoadedModule& module) {
        if (!relocated.contains(module.begin())) return;
        module.each_import([&](const LoadedModule::Import& import) {
            if (import.symbol.st_shndx != SHN_UNDEF || import.target == 0) return;
            for (const auto& [name, replacement] : redirections) {
                const auto address = reinterpret_cast<std::uintptr_t>(replacement);
                if (import.target != address && std::strcmp(import.name, name) == 0) module.redirect(import, address);
            }
        });
    });
}

}  // namespace pmpi
