#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace pmpi {

/// A program or library as the loader has mapped it: its segments, symbols and imports.
///
/// It reads memory and takes no lock, so it works while the loader is running constructors, where dlopen and dlsym
/// would run them out of order. libelf reads files only, and must not be loaded into the user's process.
class LoadedModule {
public:
    explicit LoadedModule(const dl_phdr_info& module);

    /// The loader's name for the file; empty for the program.
    const char* path() const { return path_; }
    const char* soname() const { return soname_ != nullptr ? soname_ : ""; }
    std::uintptr_t base() const { return base_; }
    std::uintptr_t begin() const { return begin_; }
    std::uintptr_t end() const { return end_; }
    bool contains(std::uintptr_t address) const { return address >= begin_ && address < end_; }
    /// Unlike `contains`, it is false between two segments.
    bool maps(std::uintptr_t address) const { return segment_at(address) != segments_.data() + segments_.size(); }
    /// Empty if it has none.
    std::span<const unsigned char> build_id() const;
    /// The address of its .eh_frame_hdr; 0 if it has none.
    std::uintptr_t unwind_table() const;
    /// Whether it was linked to a library whose name has that part.
    bool needs(const char* library) const;

    /// Its exported symbol of that name and type, or null.
    Elf64_Sym* find(const char* name, unsigned type) const;
    Elf64_Sym* function(const char* name) const { return find(name, STT_FUNC); }
    /// Its table of exported and imported symbols.
    std::span<Elf64_Sym> symbols() const;
    const char* name_of(const Elf64_Sym& symbol) const { return strings_ + symbol.st_name; }
    /// Whether it takes a symbol from elsewhere for which `test(name)` holds.
    template <class Test>
    bool imports(Test test) const {
        bool found = false;
        each_import([&](const Import& import) { found |= import.symbol.st_shndx == SHN_UNDEF && test(import.name); });
        return found;
    }
    std::uintptr_t address_of(const Elf64_Sym& symbol) const { return base_ + symbol.st_value; }

    /// A word in which the loader puts the address of a symbol.
    struct Import {
        std::uintptr_t& target;
        const char* name;
        const Elf64_Sym& symbol;
        bool is_variable;  // of the module's own, which begins with that address
    };
    template <class Visit>
    void each_import(Visit visit) const {
        for (const auto& table : {calls_, data_}) {
            for (const Elf64_Rela& relocation : table) {
                if (!is_import(relocation)) continue;
                const Elf64_Sym& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
                visit(Import{*reinterpret_cast<std::uintptr_t*>(base_ + relocation.r_offset), strings_ + symbol.st_name,
                             symbol, is_variable(relocation)});
            }
        }
    }

    /// Stores into an import, even if the loader has made it read-only. Does nothing if the system forbids that.
    void redirect(const Import& import, std::uintptr_t address) const;
    /// The same for any word of the module.
    void overwrite(std::uintptr_t& word, std::uintptr_t value) const;
    /// The symbol table is read-only except between a call with true and one with false. False if that is forbidden.
    bool unprotect_symbols(bool writable) const;

private:
    static bool is_import(const Elf64_Rela& relocation);
    static bool is_variable(const Elf64_Rela& relocation) {
        return ELF64_R_TYPE(relocation.r_info) == R_X86_64_64 || ELF64_R_TYPE(relocation.r_info) == R_AARCH64_ABS64;
    }
    const Elf64_Phdr* segment_at(std::uintptr_t address) const;

    const char* path_;
    std::uintptr_t base_;
    std::uintptr_t begin_ = UINTPTR_MAX;
    std::uintptr_t end_ = 0;
    std::span<const Elf64_Phdr> segments_;
    const Elf64_Dyn* dynamic_ = nullptr;
    Elf64_Sym* symbols_ = nullptr;
    const char* strings_ = nullptr;
    const char* soname_ = nullptr;
    const std::uint32_t* gnu_hash_ = nullptr;
    const std::uint32_t* sysv_hash_ = nullptr;
    std::span<const Elf64_Rela> calls_;
    std::span<const Elf64_Rela> data_;  // without the relative ones
};

/// Calls `visit(module)` in the order in which the modules were loaded. None is unloaded meanwhile.
template <class Visit>
void each_module(Visit visit) {
    const auto call = [](dl_phdr_info* module, std::size_t /*size*/, void* held) {
        (*static_cast<Visit*>(held))(LoadedModule(*module));
        return 0;
    };
    dl_iterate_phdr(call, &visit);
}

/// How many modules the process has loaded and unloaded so far.
struct LoaderCounts {
    std::uint64_t loaded = 0;
    std::uint64_t unloaded = 0;

    static LoaderCounts now();
    bool operator==(const LoaderCounts&) const = default;
};

}  // namespace pmpi
