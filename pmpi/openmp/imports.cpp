#include "pmpi/openmp/imports.hpp"

#include <algorithm>
#include <map>

#include "support/elf_view.hpp"
#include "support/file.hpp"

namespace pmpi::openmp {
namespace {

/// The names of the versions that the file needs of the library, by the number that its symbols have for them.
std::map<Elf64_Half, std::string> versions_needed(const support::ElfView& elf, std::string_view library) {
    const Elf64_Shdr table = elf.section(SHT_GNU_verneed);
    std::map<Elf64_Half, std::string> versions;
    for (std::uint64_t place = table.sh_offset; table.sh_size > 0;) {
        const auto need = elf.array<Elf64_Verneed>(place, 1);
        if (need.empty()) break;
        const bool wanted = elf.name(table, need[0].vn_file).starts_with(library);
        for (std::uint64_t next = place + need[0].vn_aux, left = wanted ? need[0].vn_cnt : 0; left > 0; --left) {
            const auto version = elf.array<Elf64_Vernaux>(next, 1);
            if (version.empty()) break;
            versions[version[0].vna_other] = elf.name(table, version[0].vna_name);
            next += version[0].vna_next;
        }
        if (need[0].vn_next == 0) break;
        place += need[0].vn_next;
    }
    return versions;
}

}  // namespace

Imports read_imports(const std::string& path, std::string_view library) {
    const support::Mapping file = support::map_file(path);
    const support::ElfView elf(file.bytes());
    Imports imports;
    imports.known = !elf.sections().empty();
    if (const Elf64_Phdr loader = elf.segment(PT_INTERP); loader.p_filesz > 0)
        imports.interpreter = elf.string_at(loader.p_offset);

    const std::map<Elf64_Half, std::string> versions = versions_needed(elf, library);
    const Elf64_Shdr table = elf.section(SHT_DYNSYM);
    const auto symbols = elf.entries<Elf64_Sym>(table);
    const auto numbers = elf.entries<Elf64_Half>(elf.section(SHT_GNU_versym));
    for (std::size_t index = 0; index < std::min(symbols.size(), numbers.size()); ++index) {
        if (const auto version = versions.find(numbers[index]); version != versions.end())
            imports.symbols.push_back({std::string(elf.name(table, symbols[index].st_name)), version->second});
    }
    return imports;
}

}  // namespace pmpi::openmp
