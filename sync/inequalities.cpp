// Han's method: Newton steps on the sum of the squared excesses. Each solves the inequalities that are not met as
// equations, by least squares, and goes as far that way as the sum falls.
// Finds a point near the origin that meets many sparse linear inequalities.
#include "sync/fit.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace clocksync {
namespace {

using Vector = std::vector<double>;

/// In evaluations of one inequality: a second or so.
constexpr std::size_t max_work = 200'000'000;
constexpr int max_steps = 300;
constexpr int max_iterations = 200;

double left_side(const Inequality& row, const Vector& x) {
    return (1 - row.share) * (x[row.plus] - x[row.minus]) + row.share * (x[row.plus + 1] - x[row.minus + 1]);
}

double squared(const Vector& x) {
    return std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
}

/// The shortest change that adds `wanted` to the left sides as nearly as can be, by conjugate gradients.
Vector least_change(std::size_t unknowns, const std::vector<Inequality>& rows, Vector wanted, std::size_t& work) {
    Vector change(unknowns);
    Vector direction(unknowns);
    Vector gradient(unknowns);
    Vector effect(rows.size());
    const double negligible = squared(wanted) * 1e-20;
    double previous = 1;
    for (int iteration = 0; iteration < max_iterations; ++iteration) {
        std::fill(gradient.begin(), gradient.end(), 0);
        for (std::size_t r = 0; r < rows.size(); ++r) {
            const double second = rows[r].share * wanted[r];
            gradient[rows[r].plus] += wanted[r] - second;
            gradient[rows[r].plus + 1] += second;
            gradient[rows[r].minus] -= wanted[r] - second;
            gradient[rows[r].minus + 1] -= second;
        }
        const double steepness = squared(gradient);
        if (steepness <= negligible) break;
        const double carried = steepness / std::exchange(previous, steepness);
        for (std::size_t i = 0; i < unknowns; ++i) direction[i] = gradient[i] + carried * direction[i];
        for (std::size_t r = 0; r < rows.size(); ++r) effect[r] = left_side(rows[r], direction);
        const double length = steepness / squared(effect);
        for (std::size_t i = 0; i < unknowns; ++i) change[i] += length * direction[i];
        for (std::size_t r = 0; r < rows.size(); ++r) wanted[r] -= length * effect[r];
        work += 2 * rows.size() + unknowns;
    }
    return change;
}

/// The share of a change at which the sum stops falling, by bisection.
double best_share(std::span<const Inequality> rows, const Vector& x, const Vector& change, std::size_t& work) {
    std::vector<std::pair<double, double>> touched;  // the excess, and what the change adds to it
    for (const Inequality& row : rows) {
        const double excess = left_side(row, x) - row.limit;
        const double added = left_side(row, change);
        if (excess > 0 || excess + added > 0) touched.emplace_back(excess, added);
    }
    double share = 0;
    double step = 1;
    for (int halving = 0; halving < 40 && share < 1; ++halving, step /= 2) {
        double slope = 0;
        for (const auto& [excess, added] : touched) slope += std::max(0.0, excess + (share + step) * added) * added;
        if (slope <= 0) share += step;
        work += touched.size();
    }
    return share;
}

}  // namespace

std::optional<std::vector<double>> solve(std::size_t unknowns, std::span<const Inequality> inequalities,
                                         double tolerance) {
    Vector x(unknowns);
    std::size_t work = 0;
    for (int step = 0; step < max_steps && work < max_work; ++step) {
        std::vector<Inequality> unmet;
        Vector wanted;
        for (const Inequality& row : inequalities) {
            const double room = row.limit - left_side(row, x);
            if (room >= 0) continue;
            unmet.push_back(row);
            wanted.push_back(room);
        }
        if (std::ranges::all_of(wanted, [&](double room) { return room >= -tolerance; })) return x;
        const Vector change = least_change(unknowns, unmet, std::move(wanted), work);
        const double share = best_share(inequalities, x, change, work);
        if (share == 0 || squared(change) < 1e-6) break;
        for (std::size_t i = 0; i < unknowns; ++i) x[i] += share * change[i];
        work += 3 * inequalities.size();
    }
    return std::nullopt;
}

}  // namespace clocksync
