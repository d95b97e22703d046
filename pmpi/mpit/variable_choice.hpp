// What --mpit asks for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pmpi/mpit/tool_interface.hpp"

namespace pmpi {

struct VariableChoice {
    std::vector<PerformanceVariable> sampled;
    bool list = false;
    /// A sentence for each item that gives nothing to sample.
    std::vector<std::string> problems;
};

/// `wanted` is a list of names with wildcards, in any letter case, and of the words `all`, `list` and `none`.
VariableChoice choose_variables(std::string_view wanted, const std::vector<PerformanceVariable>& offered);

/// The lines of `--mpit list`.
std::vector<std::string> list_variables(const std::vector<PerformanceVariable>& offered);

/// "The nearest is NAME." for a name that is not offered, or that none is.
std::string suggest_variable(std::string_view name, const std::vector<PerformanceVariable>& offered);

}  // namespace pmpi
