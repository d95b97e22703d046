#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pmpi {

/// The functions of an ELF file by their first address. It keeps no file open and no name in memory.
/// With it, regions from -finstrument-functions have names in every tool, without libdw in the user's process.
class SymbolTable {
public:
    /// A file that cannot be read has no functions.
    explicit SymbolTable(std::string path);

    /// Demangled; empty if no function starts there.
    std::string function_at(std::uint64_t address) const;

private:
    struct Function {
        std::uint64_t address;
        std::uint64_t name_offset;  // in the file
    };

    std::string path_;
    std::vector<Function> functions_;
};

}  // namespace pmpi
