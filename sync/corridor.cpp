#include "sync/corridor.hpp"

#include <algorithm>

namespace clocksync {
namespace {

double slope_between(const Point& left, const Point& right) {
    return (right.value - left.value) / (right.time - left.time);
}

/// The value at `time` of the highest line of that slope below the hull.
double support(const std::vector<Point>& hull, double slope, double time) {
    if (hull.empty()) return unbounded;
    const auto touched = std::partition_point(hull.begin(), hull.end() - 1, [&](const Point& corner) {
        return slope_between(corner, *(&corner + 1)) < slope;
    });
    return touched->value + slope * (time - touched->time);
}

double edge_slope(const std::vector<Point>& hull, double time) {
    const auto right = std::ranges::partition_point(hull, [&](const Point& corner) { return corner.time < time; });
    if (right == hull.begin()) return -unbounded;
    return right == hull.end() ? unbounded : slope_between(*(right - 1), *right);
}

}  // namespace

std::vector<Point> lower_hull(std::span<const Point> points, double sign, double raise) {
    std::vector<Point> hull;
    hull.reserve(std::min<std::size_t>(points.size(), 16));
    for (const Point& given : points) {
        const Point next{given.time, sign * given.value + raise};
        if (!hull.empty() && hull.back().time == next.time) {
            if (hull.back().value <= next.value) continue;
            hull.pop_back();
        }
        while (hull.size() >= 2 &&
               slope_between(hull[hull.size() - 2], hull.back()) >= slope_between(hull.back(), next)) {
            hull.pop_back();
        }
        hull.push_back(next);
    }
    return hull;
}

Corridor::Corridor(std::span<const Point> ceiling, std::span<const Point> floor, double allowance)
    : ceiling_(lower_hull(ceiling, 1, allowance)), floor_(lower_hull(floor, -1, allowance)) {
    if (ceiling_.empty() || floor_.empty()) return;
    bands_.reserve(ceiling_.size() + floor_.size());
    const auto add = [&](double slope) { bands_.push_back({slope, band(slope, ceiling_.front().time).length()}); };
    add(0);
    for (std::size_t i = 1; i < ceiling_.size(); ++i) add(slope_between(ceiling_[i - 1], ceiling_[i]));
    for (std::size_t i = 1; i < floor_.size(); ++i) add(-slope_between(floor_[i - 1], floor_[i]));
    std::ranges::sort(bands_, {}, &Band::slope);
}

Interval Corridor::band(double slope, double time) const {
    return {-support(floor_, -slope, time), support(ceiling_, slope, time)};
}

double Corridor::width() const {
    if (bands_.empty() || floor_.back().time <= ceiling_.front().time || ceiling_.back().time <= floor_.front().time) {
        return unbounded;
    }
    double widest = -unbounded;
    for (const Band& band : bands_) widest = std::max(widest, band.width);
    return widest;
}

std::optional<Interval> Corridor::slopes(double width) const {
    if (bands_.empty()) return Interval{};
    // Each straight part of a concave function, continued, rules out the slopes on one side of a point.
    Interval slopes;
    bool possible = true;
    const auto restrict = [&](const Band& band, double growth) {
        if (growth == 0) {
            possible = possible && band.width >= width;
            return;
        }
        const double crossing = band.slope + (width - band.width) / growth;
        if (growth > 0) slopes.low = std::max(slopes.low, crossing);
        if (growth < 0) slopes.high = std::min(slopes.high, crossing);
    };
    // A band turns about one corner of each hull, and widens by the time between them.
    std::size_t top = 0;
    std::size_t bottom = floor_.size() - 1;
    restrict(bands_.front(), floor_[bottom].time - ceiling_[top].time);
    for (const Band& band : bands_) {
        while (top + 1 < ceiling_.size() && slope_between(ceiling_[top], ceiling_[top + 1]) <= band.slope) ++top;
        while (bottom > 0 && -slope_between(floor_[bottom - 1], floor_[bottom]) <= band.slope) --bottom;
        restrict(band, floor_[bottom].time - ceiling_[top].time);
    }
    if (!possible || slopes.low > slopes.high) return std::nullopt;
    return slopes;
}

Interval Corridor::values(double time, Interval slopes) const {
    return {band(std::clamp(floor_slope(time), slopes.low, slopes.high), time).low,
            band(std::clamp(ceiling_slope(time), slopes.low, slopes.high), time).high};
}

double Corridor::ceiling_slope(double time) const {
    return edge_slope(ceiling_, time);
}

double Corridor::floor_slope(double time) const {
    return -edge_slope(floor_, time);
}

}  // namespace clocksync
