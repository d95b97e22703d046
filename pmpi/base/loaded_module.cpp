#include "pmpi/base/loaded_module.hpp"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

namespace pmpi {
namespace {

std::uintptr_t page_of(std::uintptr_t address) {
    return address & -getauxval(AT_PAGESZ);
}

bool protect(std::uintptr_t address, std::size_t size, int protection) {
    return mprotect(reinterpret_cast<void*>(page_of(address)), address + size - page_of(address), protection) == 0;
}

int protection_of(const Elf64_Phdr& segment) {
    return PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
           ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

}  // namespace

LoadedModule::LoadedModule(const dl_phdr_info& module)
    : path_(module.dlpi_name), base_(module.dlpi_addr), segments_(module.dlpi_phdr, module.dlpi_phnum) {
    for (const Elf64_Phdr& segment : segments_) {
        if (segment.p_type == PT_DYNAMIC) dynamic_ = reinterpret_cast<const Elf64_Dyn*>(base_ + segment.p_vaddr);
        if (segment.p_type != PT_LOAD) continue;
        begin_ = std::min(begin_, base_ + segment.p_vaddr);
        end_ = std::max(end_, base_ + segment.p_vaddr + segment.p_memsz);
    }
    std::array<std::uintptr_t, DT_RUNPATH + 1> values{};
    constexpr int gnu_hash = DT_NULL;  // its own tag is too large for the array
    std::size_t relative = 0;          // these come first, and a large library has hundreds of thousands
    for (const Elf64_Dyn* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_GNU_HASH) values[gnu_hash] = entry->d_un.d_ptr;
        if (entry->d_tag == DT_RELACOUNT) relative = entry->d_un.d_val;
        if (entry->d_tag > 0 && entry->d_tag <= DT_RUNPATH) values[entry->d_tag] = entry->d_un.d_val;
    }
    // glibc has relocated the addresses, except in the vDSO.
    const auto address = [&](int tag) { return values[tag] + (values[tag] == 0 || contains(values[tag]) ? 0 : base_); };
    const auto relocations = [&](int table, int size) {
        return std::span(reinterpret_cast<const Elf64_Rela*>(address(table)), values[size] / sizeof(Elf64_Rela));
    };
    symbols_ = reinterpret_cast<Elf64_Sym*>(address(DT_SYMTAB));
    strings_ = reinterpret_cast<const char*>(address(DT_STRTAB));
    if (values[DT_SONAME] != 0) soname_ = strings_ + values[DT_SONAME];
    gnu_hash_ = reinterpret_cast<const std::uint32_t*>(address(gnu_hash));
    sysv_hash_ = reinterpret_cast<const std::uint32_t*>(address(DT_HASH));
    calls_ = relocations(DT_JMPREL, DT_PLTRELSZ);
    data_ = relocations(DT_RELA, DT_RELASZ);
    data_ = data_.subspan(std::min(relative, data_.size()));
}

std::span<const unsigned char> LoadedModule::build_id() const {
    for (const Elf64_Phdr& segment : segments_) {
        if (segment.p_type != PT_NOTE) continue;
        const auto* notes = reinterpret_cast<const unsigned char*>(base_ + segment.p_vaddr);
        const std::size_t alignment = segment.p_align == 8 ? 8 : 4;
        const auto padded = [&](std::size_t length) { return (length + alignment - 1) / alignment * alignment; };
        for (std::size_t at = 0; at + sizeof(Elf64_Nhdr) <= segment.p_memsz;) {
            Elf64_Nhdr note{};
            std::memcpy(&note, notes + at, sizeof note);
            const std::size_t value = at + padded(sizeof note + note.n_namesz);
            if (value + note.n_descsz > segment.p_memsz) break;
            if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4) return {notes + value, note.n_descsz};
            at = value + padded(note.n_descsz);
        }
    }
    return {};
}

std::uintptr_t LoadedModule::unwind_table() const {
    const auto table = std::ranges::find(segments_, Elf64_Word{PT_GNU_EH_FRAME}, &Elf64_Phdr::p_type);
    return table != segments_.end() ? base_ + table->p_vaddr : 0;
}

bool LoadedModule::needs(const char* library) const {
    for (const Elf64_Dyn* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_NEEDED && std::strstr(strings_ + entry->d_un.d_val, library) != nullptr) return true;
    }
    return false;
}

Elf64_Sym* LoadedModule::find(const char* name, unsigned type) const {
    const auto is_it = [&](std::uint32_t index) {
        const Elf64_Sym& symbol = symbols_[index];
        return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == type &&
               ELF64_ST_BIND(symbol.st_info) != STB_LOCAL && std::strcmp(strings_ + symbol.st_name, name) == 0;
    };
    if (gnu_hash_ == nullptr) {
        for (std::uint32_t index = 0; sysv_hash_ != nullptr && index < sysv_hash_[1]; ++index) {
            if (is_it(index)) return symbols_ + index;
        }
        return nullptr;
    }
    // The table has four counts, a Bloom filter, the buckets, and each symbol's hash. An odd one ends its bucket.
    const std::uint32_t bucket_count = gnu_hash_[0], first_symbol = gnu_hash_[1];
    if (bucket_count == 0) return nullptr;
    const std::uint32_t* buckets = gnu_hash_ + 4 + 2 * std::size_t{gnu_hash_[2]};
    std::uint32_t hash = 5381;
    for (const char* letter = name; *letter != '\0'; ++letter) hash = hash * 33 + static_cast<unsigned char>(*letter);
    for (std::uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
        const std::uint32_t stored = buckets[bucket_count + index - first_symbol];
        if ((stored | 1) == (hash | 1) && is_it(index)) return symbols_ + index;
        if ((stored & 1) != 0) break;
    }
    return nullptr;
}

std::span<Elf64_Sym> LoadedModule::symbols() const {
    if (gnu_hash_ == nullptr) return {symbols_, sysv_hash_ != nullptr ? sysv_hash_[1] : 0};
    const std::uint32_t bucket_count = gnu_hash_[0], first_symbol = gnu_hash_[1];
    const std::uint32_t* buckets = gnu_hash_ + 4 + 2 * std::size_t{gnu_hash_[2]};
    std::uint32_t last = bucket_count > 0 ? *std::max_element(buckets, buckets + bucket_count) : 0;
    if (last == 0) return {symbols_, first_symbol};
    while ((buckets[bucket_count + last - first_symbol] & 1) == 0) ++last;
    return {symbols_, last + 1};
}

bool LoadedModule::is_import(const Elf64_Rela& relocation) {
    // The types of the two architectures have different numbers.
    constexpr std::array<std::uint32_t, 6> types{R_X86_64_JUMP_SLOT,  R_X86_64_GLOB_DAT,  R_X86_64_64,
                                                 R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64};
    return ELF64_R_SYM(relocation.r_info) != 0 && relocation.r_addend == 0 &&
           relocation.r_offset % sizeof(void*) == 0 && std::ranges::count(types, ELF64_R_TYPE(relocation.r_info)) > 0;
}

const Elf64_Phdr* LoadedModule::segment_at(std::uintptr_t address) const {
    return std::find_if(segments_.data(), segments_.data() + segments_.size(), [&](const Elf64_Phdr& segment) {
        return segment.p_type == PT_LOAD && address - base_ - segment.p_vaddr < segment.p_memsz;
    });
}

void LoadedModule::redirect(const Import& import, std::uintptr_t address) const {
    // A variable that began with an imported address and now leads to the module's own code was set by the program.
    if (import.is_variable && import.symbol.st_shndx == SHN_UNDEF && contains(import.target)) return;
    overwrite(import.target, address);
}

void LoadedModule::overwrite(std::uintptr_t& word, std::uintptr_t value) const {
    const auto place = reinterpret_cast<std::uintptr_t>(&word);
    const bool is_relro = std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
        const std::uintptr_t start = base_ + segment.p_vaddr;
        return segment.p_type == PT_GNU_RELRO && place >= page_of(start) && place < page_of(start + segment.p_memsz);
    });
    const int usual = is_relro ? PROT_READ : protection_of(*segment_at(place));
    const bool is_read_only = (usual & PROT_WRITE) == 0;
    if (is_read_only && !protect(place, sizeof word, usual | PROT_WRITE)) return;
    std::atomic_ref(word).store(value);
    if (is_read_only) protect(place, sizeof word, usual);
}

bool LoadedModule::unprotect_symbols(bool writable) const {
    const Elf64_Phdr& segment = *segment_at(reinterpret_cast<std::uintptr_t>(symbols_));
    // patchelf moves the table into a writable segment, part of which the loader may have protected since.
    if ((segment.p_flags & PF_W) != 0 && !writable) return true;
    return protect(base_ + segment.p_vaddr, segment.p_memsz, protection_of(segment) | (writable ? PROT_WRITE : 0));
}

LoaderCounts LoaderCounts::now() {
    const auto read = [](dl_phdr_info* module, std::size_t /*size*/, void* counts) {
        *static_cast<LoaderCounts*>(counts) = {module->dlpi_adds, module->dlpi_subs};
        return 1;
    };
    LoaderCounts counts;
    dl_iterate_phdr(read, &counts);
    return counts;
}

}  // namespace pmpi
