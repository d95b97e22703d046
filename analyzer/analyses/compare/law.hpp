// Finds how a time depends on the number of ranks.
#pragma once

#include <span>
#include <string>

namespace analyzer {

struct Observation {
    double ranks;
    double time;
    double noise;  // the standard deviation to expect at least; above 0
};

struct Extrapolation {
    std::string law;  // such as "0.02 + 1.6/p"
    double time;      // never negative
    double variance;
};

/// Tries the laws `a + b/p^i + c p^j log2(p)^k`, with any of the terms left out and i, j, k from short lists. Each is
/// fitted by weighted least squares and scored by its misfit and by how elaborate it is. The best gives the time. The
/// variance is that of all laws about it, each weighted by its score, so laws that fit alike and then part ways show up
/// as uncertainty.
Extrapolation extrapolate(std::span<const Observation> observations, double ranks);

}  // namespace analyzer
