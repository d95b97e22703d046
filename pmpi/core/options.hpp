// What a user can set. Each option of mpirecord is a variable too: --sample-period is MPIRECORD_SAMPLE_PERIOD.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pmpi {

struct Option {
    /// Stores a value. If it is not understood, returns what it must be, such as "yes or no".
    using Take = std::function<std::string_view(std::string_view value)>;

    std::string_view name;
    std::string_view value;  // empty for a switch
    std::string_view help;
    Take take;
    bool repeats = false;  // on the command line, each adds to a list
    /// Makes the paths in a value absolute, since the program may change its directory before it is read.
    std::string (*make_absolute)(const std::string& value) = nullptr;

    std::string variable() const;
};

Option::Take store_in(std::string& text);

/// Takes a null-terminated list of NAME=VALUE. Returns a sentence for each setting that was not understood.
std::vector<std::string> read_environment(std::span<const Option> options, const char* const* environment);

/// Chooses calls and program functions by class or by name, with wildcards and in any letter case.
struct Filter {
    /// The class of calls that are left out unless they are included.
    static constexpr std::string_view local = "local";

    std::vector<std::string> excluded;
    std::vector<std::string> included;  // wins over `excluded`

    std::vector<Option> options();
    /// `call_class` is empty for a function of the program.
    bool records(std::string_view name, std::string_view call_class) const;
    static bool matches(const std::string& item, std::string_view name, std::string_view call_class);
};

}  // namespace pmpi
