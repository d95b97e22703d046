// Which functions a pattern means.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "probes/helper/binary.hpp"

namespace probes {

struct Function {
    Binary* binary;
    Binary::Symbol symbol;
};

struct Choice {
    std::map<std::string, std::vector<Function>> probes;  // by name
    std::vector<std::string> notes;
};

/// The program, and the libraries that do not belong to the system.
Binaries users_own(const Binaries& binaries);

/// The best matches among the user's own files, or else among the system's. Throws std::runtime_error, which says why
/// there is none.
Choice choose(const std::string& pattern, const Binaries& binaries);

/// A line for each function that `choose` finds, with its parameters and its file.
std::vector<std::string> list_functions(const std::string& pattern, const Binaries& binaries);

}  // namespace probes
