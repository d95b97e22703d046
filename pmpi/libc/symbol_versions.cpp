#include "pmpi/libc/symbol_versions.hpp"

#include <dlfcn.h>

#include <string_view>

namespace pmpi::libc {
namespace {

constexpr const char* first_version = "GLIBC_2.2.5";

/// Null unless the function was replaced after the first version.
const char* present_version(std::string_view name) {
    if (name.starts_with("pthread_cond_") && name != "pthread_cond_clockwait") return "GLIBC_2.3.2";
    return name == "posix_spawn" || name == "posix_spawnp" ? "GLIBC_2.15" : nullptr;
}

/// One that the dynamic section names, or null.
template <class Entry>
const Entry* table_of(const LoadedModule& module, Elf64_Sxword tag) {
    const link_map* map = _r_debug.r_map;
    while (map != nullptr && !module.contains(reinterpret_cast<std::uintptr_t>(map->l_ld))) map = map->l_next;
    for (const Elf64_Dyn* entry = map != nullptr ? map->l_ld : nullptr; entry != nullptr && entry->d_tag != DT_NULL;
         ++entry) {
        // glibc relocates only some of the addresses.
        if (const std::uintptr_t address = entry->d_un.d_ptr; entry->d_tag == tag)
            return reinterpret_cast<const Entry*>(module.contains(address) ? address : module.base() + address);
    }
    return nullptr;
}

template <class Entry>
const Entry* entry_after(const void* entry, Elf64_Word bytes) {
    return bytes != 0 ? reinterpret_cast<const Entry*>(static_cast<const char*>(entry) + bytes) : nullptr;
}

/// An import without a version gets the first.
std::string_view version_of(const LoadedModule& module, const Elf64_Sym& import) {
    constexpr Elf64_Versym index_bits = 0x7fff;
    const auto* const versions = table_of<Elf64_Versym>(module, DT_VERSYM);
    if (versions == nullptr) return first_version;
    const Elf64_Versym index = versions[&import - table_of<Elf64_Sym>(module, DT_SYMTAB)] & index_bits;
    for (const auto* file = table_of<Elf64_Verneed>(module, DT_VERNEED); file != nullptr;
         file = entry_after<Elf64_Verneed>(file, file->vn_next)) {
        for (const auto* version = entry_after<Elf64_Vernaux>(file, file->vn_aux); version != nullptr;
             version = entry_after<Elf64_Vernaux>(version, version->vna_next)) {
            if ((version->vna_other & index_bits) == index)
                return table_of<char>(module, DT_STRTAB) + version->vna_name;
        }
    }
    return first_version;
}

}  // namespace

bool asks_for_older_function(const LoadedModule& module, const LoadedModule::Import& import) {
    return present_version(import.name) != nullptr && version_of(module, import.symbol) == first_version;
}

void* next_definition(const char* name) {
    void* const function = dlsym(RTLD_NEXT, name);
    const char* const version = present_version(name);
    if (version == nullptr || function != dlvsym(RTLD_NEXT, name, first_version)) return function;
    return dlvsym(RTLD_NEXT, name, version);
}

}  // namespace pmpi::libc
