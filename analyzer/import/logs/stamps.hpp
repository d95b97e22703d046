// The time stamps of log lines: ISO 8601, syslog, the output of date(1), and seconds since 1970.
#pragma once

#include <optional>
#include <string_view>

#include "analyzer/base/time.hpp"

namespace analyzer {

inline constexpr Duration one_second = 1'000'000'000;
inline constexpr Duration one_hour = 3600 * one_second;
inline constexpr Duration one_day = 24 * one_hour;

struct Stamp {
    std::optional<int> year;
    unsigned month = 1;
    unsigned day = 1;
    Duration since_midnight = 0;
    std::optional<Duration> zone;      // ahead of UTC
    Duration resolution = one_second;  // the true time is up to this much later
    /// A bare number, or a date in the middle of a line, may be part of a message instead.
    bool is_certain = true;
    /// The line without a stamp that leads it.
    std::string_view text;

    /// Nanoseconds since 1970 on the writer's clock. Without a year, it takes the one that comes closest to `near`.
    Time clock_time(Time near) const;
};

/// The first stamp near the start of the line. Years run from 1970 to 2199.
std::optional<Stamp> find_stamp(std::string_view line);

}  // namespace analyzer
