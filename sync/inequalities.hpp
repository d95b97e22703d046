// Finds a point near the origin that meets many sparse linear inequalities.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace clocksync {

/// Says that a mix of two neighbouring unknowns, less the same mix of two others, is at most `limit`.
struct Inequality {
    std::size_t plus = 0;  // the first of each two
    std::size_t minus = 0;
    double share = 0;  // of the second
    double limit = 0;
};

/// Values for the unknowns that exceed no limit by more than `tolerance`, unless a limited effort finds none.
std::optional<std::vector<double>> solve(std::size_t unknowns, std::span<const Inequality> inequalities,
                                         double tolerance);

}  // namespace clocksync
