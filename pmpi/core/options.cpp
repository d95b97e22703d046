#include "pmpi/core/options.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "pmpi/base/start_notice.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

constexpr std::string_view variable_prefix = "mpirecord_";

std::string unknown_variable(std::span<const Option> options, std::string_view name) {
    std::vector<std::string> known;
    known.reserve(options.size());
    for (const Option& option : options) known.push_back(option.variable());
    const std::vector<std::string_view> views(known.begin(), known.end());
    return std::string(name) + " is not a setting, and is ignored." +
           support::suggestion(name, views, " The nearest is ", ".");
}

Option::Take store_items_in(std::vector<std::string>& items) {
    return [&items](std::string_view value) {
        items = support::split_list(support::lower_case(value));
        return "";
    };
}

}  // namespace

std::string Option::variable() const {
    std::string text = std::string(variable_prefix) + std::string(name);
    for (char& letter : text) letter = letter == '-' || letter == '_' ? '_' : letter - 'a' + 'A';
    return text;
}

Option::Take store_in(std::string& text) {
    return [&text](std::string_view value) {
        text = value;
        return "";
    };
}

std::vector<std::string> read_environment(std::span<const Option> options, const char* const* environment) {
    std::vector<std::string> problems;
    for (; environment != nullptr && *environment != nullptr; ++environment) {
        const std::string_view entry = *environment;
        const std::string_view name = entry.substr(0, entry.find('='));
        const std::string lower = support::lower_case(name);
        if (!lower.starts_with(variable_prefix) || name == entry || name == start_notice_variable) continue;
        const std::string_view value = support::trim(entry.substr(name.size() + 1));
        const auto option = std::ranges::find_if(
            options, [&](const Option& candidate) { return support::lower_case(candidate.variable()) == lower; });
        if (option == options.end()) {
            problems.push_back(unknown_variable(options, name));
        } else if (const std::string_view wanted = value.empty() ? "" : option->take(value); !wanted.empty()) {
            problems.push_back(option->variable() + " (--" + std::string(option->name) + ") is '" + std::string(value) +
                               "' and must be " + std::string(wanted) + ". The default is used.");
        }
    }
    return problems;
}

std::vector<Option> Filter::options() {
    return {{"exclude", "CALLS", "functions (wildcards allowed) or classes of MPI calls to leave out",
             store_items_in(excluded)},
            {"include", "CALLS", "those to record all the same, such as MPI_Wtime or the class local",
             store_items_in(included)}};
}

bool Filter::matches(const std::string& item, std::string_view name, std::string_view call_class) {
    if (!call_class.empty() && (item == call_class || item == "all")) return true;
    const std::string lower = support::lower_case(name);
    if (fnmatch(item.c_str(), lower.c_str(), 0) == 0) return true;
    // A library's prefix may be left off its functions, and the parameters off a C++ one.
    const std::string shorter =
        call_class.empty() ? lower.substr(0, lower.find('(')) : lower.substr(lower.find('_') + 1);
    return fnmatch(item.c_str(), shorter.c_str(), 0) == 0;
}

bool Filter::records(std::string_view name, std::string_view call_class) const {
    const auto fits = [&](const std::string& item) { return matches(item, name, call_class); };
    return std::ranges::any_of(included, fits) || (call_class != local && std::ranges::none_of(excluded, fits));
}

}  // namespace pmpi
