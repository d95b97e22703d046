#include "analyzer/analyses/compare/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/qvm/mat.hpp>
#include <boost/qvm/mat_operations3.hpp>
#include <boost/qvm/vec.hpp>
#include <boost/qvm/vec_mat_operations3.hpp>
#include <boost/qvm/vec_operations3.hpp>
#include <cmath>
#include <optional>
#include <set>

namespace analyzer {
namespace {

using Vector = boost::qvm::vec<double, 3>;
using Matrix = boost::qvm::mat<double, 3, 3>;

struct Term {
    double exponent;
    int logarithms;
    const char* text;
    double oddity;  // what it adds to a law's score, which counts like a sum of squared errors

    double at(double ranks) const { return std::pow(ranks, exponent) * std::pow(std::log2(ranks), logarithms); }
};

constexpr Term constant{0, 0, "", 1};
constexpr std::array falling{Term{-1, 0, "/p", 2}, Term{-2.0 / 3, 0, "/p^(2/3)", 6}, Term{-0.5, 0, "/sqrt(p)", 6},
                             Term{-2, 0, "/p^2", 8}};
constexpr std::array rising{Term{0, 1, " log2(p)", 4},   Term{0.5, 0, " sqrt(p)", 6}, Term{1, 0, " p", 3},
                            Term{1, 1, " p log2(p)", 6}, Term{1.5, 0, " p^1.5", 8},   Term{2, 0, " p^2", 5},
                            Term{3, 0, " p^3", 9}};

/// Terms that are left out are null.
using Shape = std::array<const Term*, 3>;

struct Law {
    Shape shape;
    Vector coefficients;
    double misfit;  // the sum of squared errors, in units of the noise
    double oddity;
    double time;      // at the size asked for
    double variance;  // of `time`, if the shape is right
};

Vector values_at(const Shape& shape, double ranks) {
    Vector values{};
    for (int at = 0; at < 3; ++at) values.a[at] = shape[at] ? shape[at]->at(ranks) : 0;
    return values;
}

int term_count(const Shape& shape) {
    return static_cast<int>(shape.size() - std::count(shape.begin(), shape.end(), nullptr));
}

std::optional<Law> fit(const Shape& shape, std::span<const Observation> observations, double ranks) {
    Matrix normal{};
    Vector moments{};
    for (const Observation& seen : observations) {
        const Vector row = values_at(shape, seen.ranks) / seen.noise;
        for (int at = 0; at < 9; ++at) normal.a[at / 3][at % 3] += row.a[at / 3] * row.a[at % 3];
        moments += row * (seen.time / seen.noise);
    }
    Law law{shape, {}, 0, 0, 0, 0};
    for (int at = 0; at < 3; ++at) {
        if (shape[at]) law.oddity += shape[at]->oddity;
        if (!shape[at]) normal.a[at][at] = 1;
    }
    if (!(determinant(normal) > 0)) return std::nullopt;
    const Matrix covariance = inverse(normal);
    law.coefficients = covariance * moments;
    const Vector target = values_at(shape, ranks);
    law.time = dot(target, law.coefficients);
    law.variance = dot(target, covariance * target);
    // A constant may be negative beside a rising term, as in c (p - 1), and a falling one beside a constant.
    const bool plausible = law.coefficients.a[2] >= 0 && (law.coefficients.a[0] >= 0 || (shape[2] && !shape[1])) &&
                           (law.coefficients.a[1] >= 0 || (shape[0] && shape[1] == &falling[0] && !shape[2]));
    if (!plausible || !std::isfinite(law.time) || !(law.variance >= 0) || law.time < 0) return std::nullopt;
    if (law.coefficients.a[1] < 0) law.oddity += 3;
    for (const Observation& seen : observations)
        law.misfit += std::pow((dot(values_at(shape, seen.ranks), law.coefficients) - seen.time) / seen.noise, 2);
    return law;
}

std::vector<Shape> all_shapes() {
    std::vector<const Term*> down{nullptr};
    std::vector<const Term*> up{nullptr};
    for (const Term& term : falling) down.push_back(&term);
    for (const Term& term : rising) up.push_back(&term);
    std::vector<Shape> shapes;
    for (const Term* level : {&constant, static_cast<const Term*>(nullptr)}) {
        for (const Term* fall : down) {
            for (const Term* rise : up) {
                if (level || fall || rise) shapes.push_back({level, fall, rise});
            }
        }
    }
    return shapes;
}

std::string text_of(const Law& law) {
    std::string text;
    for (int at = 0; at < 3; ++at) {
        if (!law.shape[at]) continue;
        const double coefficient = law.coefficients.a[at];
        const char* sign = text.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + ");
        text += fmt::format("{}{:.3g}{}", sign, std::abs(coefficient), law.shape[at]->text);
    }
    return text;
}

}  // namespace

Extrapolation extrapolate(std::span<const Observation> observations, double ranks) {
    std::set<double> sizes;
    for (const Observation& seen : observations) sizes.insert(seen.ranks);
    std::vector<Law> laws;
    for (const Shape& shape : all_shapes()) {
        if (term_count(shape) > static_cast<int>(sizes.size())) continue;
        if (const std::optional<Law> law = fit(shape, observations, ranks)) laws.push_back(*law);
    }
    if (laws.empty()) return {"0", 0, 0};

    // If no law with a point to spare fits within the noise, there is more noise than expected.
    const int count = static_cast<int>(observations.size());
    double excess_noise = INFINITY;
    for (const Law& law : laws) {
        if (count > term_count(law.shape))
            excess_noise = std::min(excess_noise, law.misfit / (count - term_count(law.shape)));
    }
    excess_noise = count > 2 && std::isfinite(excess_noise) ? std::max(1.0, excess_noise) : 1;

    const auto score = [&](const Law& law) { return law.misfit / excess_noise + law.oddity; };
    const Law& best = *std::ranges::min_element(laws, {}, [&](const Law& one) { return score(one); });
    double weights = 0;
    double variance = 0;
    for (const Law& law : laws) {
        const double weight = std::exp((score(best) - score(law)) / 2);
        weights += weight;
        variance += weight * (law.variance * excess_noise + std::pow(law.time - best.time, 2));
    }
    return {text_of(best), best.time, variance / weights};
}

}  // namespace analyzer
