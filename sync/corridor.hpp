// The straight lines that pass between two sets of points.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace clocksync {

inline constexpr double unbounded = std::numeric_limits<double>::infinity();

struct Point {
    double time = 0;
    double value = 0;
};

struct Interval {
    double low = -unbounded;
    double high = unbounded;

    double middle() const { return (low + high) / 2; }
    double length() const { return high - low; }
};

/// Of points in order of time, after their values are multiplied by `sign` and then raised.
std::vector<Point> lower_hull(std::span<const Point> points, double sign = 1, double raise = 0);

/// The space below the points of a ceiling and above those of a floor, of which only the convex hulls matter.
///
/// For each slope, the lines that fit form a band. Its width is a concave function of the slope, straight between
/// the slopes of the hulls' edges, and negative where no line fits.
class Corridor {
public:
    /// Both are in order of time, and either may be empty. `allowance` moves each away from the other.
    Corridor(std::span<const Point> ceiling, std::span<const Point> floor, double allowance = 0);

    /// The values at `time` of the lowest and the highest line of that slope that fit.
    Interval band(double slope, double time) const;
    /// The width of the widest band; unbounded unless ceiling and floor overlap in time.
    double width() const;
    /// The slopes whose band is at least that wide.
    std::optional<Interval> slopes(double width) const;
    /// The values at `time` of all lines that fit and have one of `slopes`.
    Interval values(double time, Interval slopes) const;

    /// The slope of the hull's edge at that time; unbounded outside the hull.
    double ceiling_slope(double time) const;
    double floor_slope(double time) const;

private:
    struct Band {
        double slope;
        double width;
    };

    std::vector<Point> ceiling_;
    std::vector<Point> floor_;  // upside down, so that it is a lower hull too
    std::vector<Band> bands_;   // at the slope 0 and that of each edge, in order
};

}  // namespace clocksync
