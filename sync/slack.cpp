// Measuring the error that is left along one link.
#include "sync/fit.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "sync/estimate.hpp"

namespace clocksync {
namespace {

/// The usual difference between the rates of two quartz clocks. It decides where the pairs do not.
constexpr double typical_drift = 100e-6;

std::span<const Point> during(const std::vector<Point>& points, Interval period) {
    const auto first = std::ranges::partition_point(points, [&](auto& p) { return p.time < period.low; });
    return {first, std::partition_point(first, points.end(), [&](auto& p) { return p.time <= period.high; })};
}

/// Draws a measured change of drift towards the one that leaves no drift, the more the less certain it is.
Measurement with_prior(Measurement change, double current) {
    const double trust = 1 / (1 + std::pow(change.error / typical_drift, 2));
    const double error = std::isinf(change.error) ? typical_drift : change.error * std::sqrt(trust);
    return {trust * change.value + (1 - trust) * current, std::max(error, 1e-13)};
}

/// The middle of the slopes whose band is nearly the widest. The very widest may lie anywhere on a plateau.
double central_slope(const Corridor& corridor) {
    const double width = corridor.width();
    return corridor.slopes(width - 0.02 * std::abs(width) - 1).value_or(Interval{0, 0}).middle();
}

/// The least latency is taken to be constant, so the hull's edge across the middle of the traffic gives the drift.
/// How well that holds shows in how closely each quarter of the traffic comes to that edge.
Measurement one_way_drift(const Slack& slack, const Corridor& corridor) {
    const bool forward = slack.ceiling.size() > slack.floor.size();
    const std::vector<Point>& points = forward ? slack.ceiling : slack.floor;
    const Interval period{points.front().time, points.back().time};
    if (points.size() < 8 || period.length() <= 0) return {0, unbounded};
    const double slope = forward ? corridor.ceiling_slope(period.middle()) : corridor.floor_slope(period.middle());
    if (std::abs(slope) > max_drift) return {0, unbounded};

    const auto edge = [&](const Corridor& part) {
        return forward ? part.band(slope, 0).high : -part.band(slope, 0).low;
    };
    double gap = 1;
    for (int quarter = 0; quarter < 4; ++quarter) {
        const double start = period.low + quarter * period.length() / 4;
        gap = std::max(gap, edge(slack.corridor({start, start + period.length() / 4})) - edge(corridor));
    }
    // Lateness that grows steadily looks just like drift, so this never outweighs traffic in both directions.
    return {slope, std::max(4 * gap / period.length(), typical_drift / 100)};
}

/// The middle of the room, or its only end. An error of 0 stands for the latter.
Measurement centre(Interval room) {
    if (std::isinf(room.length())) return {std::isinf(room.low) ? room.high : room.low, 0};
    return {room.middle(), std::abs(room.length()) + 10};
}

/// The mean step between the few fastest pairs of one direction. By about that much the fastest was still too slow.
double step_between_fastest(const std::vector<Point>& points, double sign) {
    std::array<double, 4> fastest{unbounded, unbounded, unbounded, unbounded};
    for (const Point& point : points) {
        double latency = sign * point.value;
        for (double& kept : fastest) {
            if (latency < kept) std::swap(latency, kept);
        }
    }
    return (fastest.back() - fastest.front()) / (fastest.size() - 1);
}

}  // namespace

Interval Slack::room(Interval period) const {
    Interval room;
    for (const Point& point : during(ceiling, period)) room.high = std::min(room.high, point.value);
    for (const Point& point : during(floor, period)) room.low = std::max(room.low, point.value);
    return room;
}

Corridor Slack::corridor(Interval period, double allowance) const {
    return {during(ceiling, period), during(floor, period), allowance};
}

Measurement hull_drift(const Slack& slack, double current) {
    const Corridor corridor = slack.corridor();
    const double width = corridor.width();
    if (std::isinf(width)) {
        Measurement drift = with_prior(one_way_drift(slack, corridor), current);
        const Interval possible = corridor.slopes(0).value_or(Interval{});
        drift.value = std::clamp(drift.value, possible.low, possible.high);
        return drift;
    }
    const double slope = central_slope(corridor);
    const Interval likely = corridor.slopes(width - std::abs(width) / 2 - 1).value_or(Interval{slope, slope});
    Measurement drift = with_prior({slope, likely.length() / 4}, current);
    const Interval possible = width > 0 ? corridor.slopes(width / 50).value_or(likely) : likely;
    drift.value = std::clamp(drift.value, possible.low, possible.high);
    return drift;
}

// The mean of both directions' slopes, weighted as in a regression with a common slope.
Measurement regression_drift(const Slack& slack, double current) {
    double moment = 0;
    double spread = 0;
    for (const std::vector<Point>* line : {&slack.ceiling, &slack.floor}) {
        if (line->empty()) continue;
        const double length = line->back().time - line->front().time;
        moment += length * (line->back().value - line->front().value);
        spread += length * length;
    }
    if (spread == 0) return {current, typical_drift};
    const double latency = slack.two_way() ? std::abs(slack.room().length()) + 1 : 1e6;
    return {moment / spread, latency / std::sqrt(spread)};
}

// Usually the middle of the room. But if several pairs press against one side, and only stray ones come near the
// other, then the former's receivers were waiting, and the room is mostly the lateness of the latter's.
Measurement constant_offset(const Slack& slack) {
    constexpr double usual_latency = 25'000;
    const Interval room = slack.room();
    if (std::isinf(room.length()) || room.length() < 8 * usual_latency) return centre(room);
    const double above = std::min(step_between_fastest(slack.ceiling, 1), room.length());
    const double below = std::min(step_between_fastest(slack.floor, -1), room.length());
    const double tight = usual_latency + std::min(above, below);
    if (std::max(above, below) < std::max(4 * tight, room.length() / 4)) return centre(room);
    return {above < below ? room.high - tight : room.low + tight, 2 * tight + room.length() / 100};
}

std::vector<Measurement> local_offsets(const Slack& slack, std::size_t pieces, double step) {
    std::vector<Interval> rooms;
    std::vector<double> widths;
    for (std::size_t knot = 0; knot <= pieces; ++knot) {
        const double time = static_cast<double>(knot) * step;
        const double reach = knot == 0 || knot == pieces ? step : step / 2;
        const Corridor corridor = slack.corridor({time - reach, time + reach});
        const bool sloped = std::isfinite(corridor.width());
        const double slope = sloped ? std::clamp(central_slope(corridor), -max_drift, max_drift) : 0;
        rooms.push_back(corridor.band(slope, time));
        if (std::isfinite(rooms.back().length())) widths.push_back(std::abs(rooms.back().length()));
    }
    std::sort(widths.begin(), widths.end());
    const double tight = widths.empty() ? 0 : 2 * widths[widths.size() / 4] + 10;

    // Where the pairs are loose or missing, the middle says little: go straight between the tight knots.
    std::vector<Measurement> offsets(rooms.size());
    std::vector<std::size_t> anchors;
    for (std::size_t knot = 0; knot <= pieces; ++knot) {
        const Interval room = rooms[knot];
        const bool anchored =
            widths.empty() ? std::isfinite(room.low) || std::isfinite(room.high) : room.length() <= tight;
        if (!anchored) continue;
        offsets[knot] = centre(room);
        anchors.push_back(knot);
    }
    for (std::size_t knot = 0; knot <= pieces && !anchors.empty(); ++knot) {
        const auto next = std::lower_bound(anchors.begin(), anchors.end(), knot);
        if (next != anchors.end() && *next == knot) continue;
        const std::size_t left = next == anchors.begin() ? *next : *(next - 1);
        const std::size_t right = next == anchors.end() ? left : *next;
        const double share = left == right ? 0 : static_cast<double>(knot - left) / static_cast<double>(right - left);
        const double value = std::lerp(offsets[left].value, offsets[right].value, share);
        offsets[knot] = {std::clamp(value, rooms[knot].low, rooms[knot].high), 4 * tight};
    }
    return offsets;
}

}  // namespace clocksync
