// The translation of one clock's readings into another's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace clocksync {

/// Nanoseconds. Readings lie within ±`time_limit`, so that their differences cannot overflow.
using Time = std::int64_t;
inline constexpr Time time_limit = (Time{1} << 62) - 1;

/// Clocks are numbered from 0.
using ClockId = std::uint32_t;

/// The nearest whole time within ±`time_limit`.
Time rounded(double time);

/// A continuous function that never decreases: straight between its knots, and continued straight past the ends.
class TimeMap {
public:
    struct Knot {
        Time from = 0;
        Time to = 0;
        bool operator==(const Knot&) const = default;
    };

    /// The identity.
    TimeMap() = default;
    /// Drops a knot that is not later than the one before, and raises one that would make time run backwards.
    /// A single knot gives a constant shift.
    explicit TimeMap(std::span<const Knot> knots);
    static TimeMap shift(Time amount);

    Time operator()(Time time) const;
    TimeMap inverse() const;
    /// This map and then `next`, to within a nanosecond or two.
    TimeMap then(const TimeMap& next) const;

    bool is_identity() const { return knots_.empty(); }
    std::span<const Knot> knots() const { return knots_; }
    bool operator==(const TimeMap& other) const { return knots_ == other.knots_; }

private:
    std::vector<Knot> knots_;
    std::vector<double> gains_;  // the slope after each knot, less 1
};

/// The most by which two maps differ from `first` to `last`.
Time distance(const TimeMap& one, const TimeMap& other, Time first, Time last);

}  // namespace clocksync
