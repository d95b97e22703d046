// How wrong a fit can be.
//
// On each piece the error along a link is a straight line inside the link's corridor, which limits it at every
// time. Errors add along a path, so at one time the shortest paths from clock 0 limit the error of each clock, also
// around a ring of one-way links. Those limits, at several times, are again a corridor for that clock's error.
#include <algorithm>
#include <cmath>

#include "sync/fit.hpp"

namespace clocksync {
namespace {

/// Maps round to whole nanoseconds, at their knots and in their results.
constexpr double rounding = 2;

/// What is assumed of the error of one clock's map relative to another's.
struct Smoothness {
    double steepest = max_drift;  // its slope
    double bow = rounding;        // its distance from a straight line, within a piece
};

// A smooth curve bows from its chord by an eighth of its second difference. Half allows for a kink as well.
Smoothness smoothness(const std::vector<double>& from, const std::vector<double>& to, double step) {
    const auto rise = [&](std::size_t knot) { return to[knot] - from[knot] - (to[knot - 1] - from[knot - 1]); };
    Smoothness result;
    for (std::size_t knot = 1; knot < to.size(); ++knot) {
        result.steepest = std::max(result.steepest, max_drift + std::abs(rise(knot)) / step);
        if (knot > 1) result.bow = std::max(result.bow, rounding + std::abs(rise(knot) - rise(knot - 1)) / 2);
    }
    return result;
}

void narrow(Interval& interval, Interval other, double allowance) {
    interval = {std::max(interval.low, other.low - allowance), std::min(interval.high, other.high + allowance)};
}

/// Narrows the range of an error at evenly spaced times by what the points of each piece allow.
void narrow_by_pieces(std::span<Interval> ranges, const Slack& slack, const Fit& fit, Smoothness assumed) {
    const std::size_t per_piece = (ranges.size() - 1) / fit.pieces();
    const double spacing = fit.duration() / static_cast<double>(ranges.size() - 1);
    for (std::size_t piece = 0; piece < fit.pieces(); ++piece) {
        const Corridor corridor = slack.corridor({fit.knot_time(piece) - 1, fit.knot_time(piece + 1) + 1}, assumed.bow);
        std::optional<Interval> slopes = corridor.slopes(0);
        if (!slopes) continue;
        narrow(*slopes, {0, 0}, assumed.steepest);
        if (slopes->length() < 0) continue;
        for (std::size_t i = piece * per_piece; i <= (piece + 1) * per_piece; ++i) {
            narrow(ranges[i], corridor.values(static_cast<double>(i) * spacing, *slopes), assumed.bow);
        }
    }
    for (std::size_t i = 1; i < ranges.size(); ++i) narrow(ranges[i], ranges[i - 1], assumed.steepest * spacing);
    for (std::size_t i = ranges.size() - 1; i > 0; --i) narrow(ranges[i - 1], ranges[i], assumed.steepest * spacing);
}

}  // namespace

std::vector<std::optional<Time>> error_bounds(const Fit& fit) {
    const Network& network = fit.network();
    const auto leads = fit.leads();
    const std::size_t samples = std::max<std::size_t>(32, 2 * fit.pieces()) + 1;

    std::vector<std::vector<Interval>> along_links(samples);
    for (std::size_t l = 0; l < network.links.size(); ++l) {
        const auto [from, to] = network.links[l].edge;
        std::vector<Interval> ranges(samples);
        narrow_by_pieces(ranges, fit.slacks()[l], fit, smoothness(leads[from], leads[to], fit.knot_time(1)));
        for (std::size_t i = 0; i < samples; ++i) along_links[i].push_back(ranges[i]);
    }
    std::vector<std::vector<Interval>> of_clocks;
    of_clocks.reserve(samples);
    for (const std::vector<Interval>& differences : along_links) of_clocks.push_back(network.graph.ranges(differences));

    std::vector<std::optional<Time>> bounds{0};
    for (std::size_t clock = 1; clock < network.clocks.size(); ++clock) {
        std::vector<Interval> ranges;
        Slack limits;
        for (std::size_t i = 0; i < samples; ++i) {
            const Interval range = ranges.emplace_back(of_clocks[i][clock]);
            const double time = fit.duration() * static_cast<double>(i) / static_cast<double>(samples - 1);
            if (std::isfinite(range.high)) limits.ceiling.push_back({time, range.high});
            if (std::isfinite(range.low)) limits.floor.push_back({time, range.low});
        }
        const Smoothness assumed = smoothness(leads[0], leads[clock], fit.knot_time(1));
        narrow_by_pieces(ranges, limits, fit, assumed);
        double most = 0;
        for (const Interval& range : ranges) most = std::max({most, range.high, -range.low});
        // The times of the points are themselves in error by up to the bound, over which the error may change.
        most = most * (1 + 2 * assumed.steepest) + 2 * assumed.bow;
        bounds.push_back(std::isfinite(most) ? std::optional(rounded(std::ceil(most))) : std::nullopt);
    }
    return bounds;
}

}  // namespace clocksync
