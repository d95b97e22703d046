#include "pmpi/mpit/variable_choice.hpp"

#include <fnmatch.h>

#include "support/text.hpp"

namespace pmpi {
namespace {

constexpr const char* none_offered = "This MPI library offers no performance variables (MPI_T).";

}  // namespace

std::string suggest_variable(std::string_view name, const std::vector<PerformanceVariable>& offered) {
    if (offered.empty()) return none_offered;
    // A name is more often cut short than misspelt.
    std::vector<std::string_view> all;
    std::string_view best;
    for (const PerformanceVariable& variable : offered) {
        all.emplace_back(variable.name);
        const bool holds = support::lower_case(variable.name).find(support::lower_case(name)) != std::string::npos;
        if (holds && (best.empty() || variable.name.size() < best.size())) best = variable.name;
    }
    if (best.empty()) best = support::nearest(name, all);
    return (best.empty() ? "" : "The nearest is " + std::string(best) + "; ") + "--mpit list shows them all.";
}

VariableChoice choose_variables(std::string_view wanted, const std::vector<PerformanceVariable>& offered) {
    VariableChoice choice;
    std::vector<bool> chosen(offered.size());
    for (const std::string& item : support::split_list(wanted)) {
        const std::string pattern = support::lower_case(item);
        choice.list |= pattern == "list";
        if (pattern == "list" || pattern == "none") continue;
        const PerformanceVariable* unreadable = nullptr;
        bool found = false;
        for (std::size_t at = 0; at < offered.size(); ++at) {
            const PerformanceVariable& variable = offered[at];
            if (pattern != "all" && fnmatch(item.c_str(), variable.name.c_str(), FNM_CASEFOLD) != 0) continue;
            if (variable.obstacle.empty()) {
                chosen[at] = found = true;
            } else {
                unreadable = &variable;
            }
        }
        if (found) continue;
        choice.problems.push_back(
            unreadable != nullptr
                ? "--mpit: " + unreadable->name + " is not sampled, because it " + unreadable->obstacle + "."
                : "--mpit: no performance variable matches '" + item + "'. " + suggest_variable(item, offered));
    }
    for (std::size_t at = 0; at < offered.size(); ++at) {
        if (chosen[at]) choice.sampled.push_back(offered[at]);
    }
    return choice;
}

std::vector<std::string> list_variables(const std::vector<PerformanceVariable>& offered) {
    if (offered.empty()) return {none_offered};
    std::vector<std::string> lines{"the performance variables (MPI_T) of this job, for --mpit:"};
    for (const PerformanceVariable& variable : offered) {
        lines.push_back("  " + variable.name + ": " + variable.description +
                        (variable.obstacle.empty() ? "" : " [cannot be sampled: it " + variable.obstacle + "]"));
    }
    return lines;
}

}  // namespace pmpi
