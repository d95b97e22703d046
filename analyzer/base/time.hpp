// Points and stretches of time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace analyzer {

/// Nanoseconds.
using Time = std::int64_t;
using Duration = std::int64_t;

inline constexpr Time earliest_time = std::numeric_limits<Time>::min();
inline constexpr Time latest_time = std::numeric_limits<Time>::max();

inline double seconds(Duration duration) {
    return static_cast<double>(duration) / 1e9;
}

/// `value * numerator / denominator`, rounded towards zero, without overflow in between.
inline std::int64_t scaled(std::int64_t value, std::int64_t numerator, std::int64_t denominator) {
    return static_cast<std::int64_t>(static_cast<__int128>(value) * numerator / denominator);
}

struct Interval {
    Time begin = 0;
    Time end = 0;

    Duration length() const { return end - begin; }
    bool empty() const { return end <= begin; }
    /// Both ends count as inside.
    bool contains(Time time) const { return begin <= time && time <= end; }
    /// Of length zero if the two do not meet.
    Interval within(Interval other) const {
        const Time first = std::max(begin, other.begin);
        return {first, std::max(first, std::min(end, other.end))};
    }
    /// The shortest interval that holds both.
    Interval hull(Interval other) const { return {std::min(begin, other.begin), std::max(end, other.end)}; }
    bool operator==(const Interval&) const = default;
};

}  // namespace analyzer
