// What an ELF file needs from others.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pmpi::openmp {

struct Import {
    std::string symbol;
    std::string version;
};

struct Imports {
    bool known = false;  // it is an ELF file of this machine's class, with its section headers
    std::string interpreter;
    std::vector<Import> symbols;
};

/// Lists the symbols that the file takes from a library whose name starts with `library`.
Imports read_imports(const std::string& path, std::string_view library);

}  // namespace pmpi::openmp
