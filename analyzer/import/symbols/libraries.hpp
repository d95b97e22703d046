// What the reports know about the libraries that most programs use.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace analyzer {

/// Code that the user calls and does not write. The three patterns are a shell's, and an absent one matches anything.
struct Library {
    enum class Role : std::uint8_t {
        runtime,    // its time is its caller's
        numerical,  // worth a line of its own, since it can be exchanged for another
        mpi,
        openmp,  // a thread whose innermost frame is there spins
    };

    const char* module = nullptr;  // the file name
    const char* function = nullptr;
    const char* path = nullptr;  // of the module, or of the source file
    std::string_view name;
    Role role = Role::runtime;
    std::string_view does{};              // such as "formatting numbers"
    std::string_view threads{};           // the variable that sets the number of its threads
    std::string_view advice{};            // for a run that spends much of its time there
    bool advice_is_for_own_code = false;  // time in its callees does not count
    bool interprets = false;              // it runs every line, so any other library says more
    bool starts_threads = false;
    bool serves_io = false;  // what it does is part of reading or writing a file
    bool imports = false;    // the files that it reads are code
};

/// Null for the program's own code, and for a library that is not known.
const Library* library_of(const std::string& module, const std::string& function, const std::string& file);

bool is_openmp_runtime(const std::string& module);

}  // namespace analyzer
