// Which functions a pattern means, and where their traps go.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "probes/helper/binary.hpp"
#include "probes/plan.hpp"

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

/// Adds the function's sites. `callers` are searched for the places that its tail calls return to.
/// Throws std::runtime_error if it cannot be timed.
void add_sites(const Function& function, bool timed, const Binaries& callers, Plan& plan);

/// The places where exceptions and longjmp land, as far as `users` make use of them.
Plan plan_unwinding(const Binaries& users, const Binaries& all);

}  // namespace probes
