#include "pmpi/core/symbol_table.hpp"

#include <algorithm>
#include <utility>

#include "support/elf_view.hpp"
#include "support/file.hpp"
#include "support/symbol_name.hpp"

namespace pmpi {

SymbolTable::SymbolTable(std::string path) : path_(std::move(path)) {
    const support::Mapping file = support::map_file(path_);
    const support::ElfView elf(file.bytes());
    const auto sections = elf.sections();
    for (const Elf64_Shdr& table : sections) {
        if ((table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) || table.sh_link >= sections.size()) continue;
        for (const Elf64_Sym& symbol : elf.entries<Elf64_Sym>(table)) {
            if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_value == 0) continue;
            functions_.push_back({symbol.st_value, sections[table.sh_link].sh_offset + symbol.st_name});
        }
    }
    std::stable_sort(functions_.begin(), functions_.end(), [](auto a, auto b) { return a.address < b.address; });
}

std::string SymbolTable::function_at(std::uint64_t address) const {
    const auto function =
        std::partition_point(functions_.begin(), functions_.end(), [&](auto entry) { return entry.address < address; });
    if (function == functions_.end() || function->address != address) return {};
    const support::Mapping file = support::map_file(path_);
    return support::demangled(std::string(support::ElfView(file.bytes()).string_at(function->name_offset)));
}

}  // namespace pmpi
