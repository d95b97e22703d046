#include "pmpi/job/call_classes.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace pmpi {

std::vector<std::string> check_filter(const Filter& filter, std::span<const std::string_view> mpi_functions) {
    std::vector<std::string> problems;
    const auto check = [&](const std::string& item) {
        const bool names_call = item.starts_with("mpi_");
        const std::string_view closest = support::nearest(item, names_call ? mpi_functions : call_classes);
        // Any other word may be a function of the program.
        const bool near_class = closest.starts_with(item.substr(0, 3)) && item.size() <= closest.size() + 1;
        if (item == closest || (!names_call && !near_class)) return;
        if (std::ranges::any_of(mpi_functions, [&](auto name) { return Filter::matches(item, name, "-"); })) {
            return;
        }
        problems.push_back("'" + item + "' in the filter is no MPI function or class of calls." +
                           (closest.empty() ? "" : " The nearest is " + std::string(closest) + "."));
    };
    std::for_each(filter.excluded.begin(), filter.excluded.end(), check);
    std::for_each(filter.included.begin(), filter.included.end(), check);
    return problems;
}

}  // namespace pmpi
