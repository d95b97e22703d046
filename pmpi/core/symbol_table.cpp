#include "pmpi/core/symbol_table.hpp"

#include <cxxabi.h>
#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <system_error>

#include "support/file.hpp"

namespace pmpi {
namespace {

template <class T>
std::vector<T> read_array(int file, std::uint64_t offset, std::size_t count) {
    std::vector<T> items(count);
    items.resize(support::read_at(file, items.data(), count * sizeof(T), offset) / sizeof(T));
    return items;
}

}  // namespace

SymbolTable::SymbolTable(std::string path) : path_(std::move(path)) {
    try {
        read();
    } catch (const std::system_error&) {
        functions_.clear();
    }
    std::stable_sort(functions_.begin(), functions_.end(), [](auto a, auto b) { return a.address < b.address; });
}

void SymbolTable::read() {
    constexpr std::size_t symbols_per_read = 4096;
    const support::Descriptor file = support::open_file(path_, O_RDONLY);
    const auto header = read_array<Elf64_Ehdr>(file.get(), 0, 1);
    if (header.empty()) return;
    const auto sections = read_array<Elf64_Shdr>(file.get(), header[0].e_shoff, header[0].e_shnum);
    for (const Elf64_Shdr& section : sections) {
        if ((section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) || section.sh_link >= sections.size()) {
            continue;
        }
        const std::size_t count = std::min(section.sh_size, support::file_size(file.get())) / sizeof(Elf64_Sym);
        for (std::size_t first = 0; first < count; first += symbols_per_read) {
            for (const Elf64_Sym& symbol :
                 read_array<Elf64_Sym>(file.get(), section.sh_offset + first * sizeof(Elf64_Sym),
                                       std::min(symbols_per_read, count - first))) {
                if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_value == 0) continue;
                functions_.push_back({symbol.st_value, sections[section.sh_link].sh_offset + symbol.st_name});
            }
        }
    }
}

std::string SymbolTable::function_at(std::uint64_t address) const {
    const auto function =
        std::partition_point(functions_.begin(), functions_.end(), [&](auto entry) { return entry.address < address; });
    if (function == functions_.end() || function->address != address) return {};
    std::array<char, 2048> name{};
    try {
        support::read_at(support::open_file(path_, O_RDONLY).get(), name.data(), name.size() - 1,
                         function->name_offset);
    } catch (const std::system_error&) {
        return {};
    }
    // A C function named like a type code, such as "f", is not to become "float".
    if (!std::string_view(name.data()).starts_with("_Z")) return name.data();
    const std::unique_ptr<char, decltype(&free)> readable(abi::__cxa_demangle(name.data(), nullptr, nullptr, nullptr),
                                                          free);
    return readable ? readable.get() : name.data();
}

}  // namespace pmpi
