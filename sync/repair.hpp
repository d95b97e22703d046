// Causal repair: moves what a clock model still leaves out of order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "sync/time_map.hpp"

namespace clocksync {

/// A time on a clock, already on the common time base.
struct Stamp {
    ClockId clock = 0;
    Time time = 0;
    bool operator==(const Stamp&) const = default;
    bool operator<(const Stamp& other) const { return clock != other.clock ? clock < other.clock : time < other.time; }
};

/// What must come before what.
class Orderings {
public:
    /// A message.
    void add(Stamp before, Stamp after) { add({&before, 1}, {&after, 1}); }
    /// A collective: none of `after` may precede any of `before`.
    void add(std::span<const Stamp> before, std::span<const Stamp> after);

    std::size_t size() const { return groups_.size(); }
    std::span<const Stamp> before(std::size_t group) const;
    std::span<const Stamp> after(std::size_t group) const;

private:
    struct Group {
        std::size_t before;  // where each starts in `stamps_`
        std::size_t after;
        std::size_t end;
    };
    std::vector<Stamp> stamps_;
    std::vector<Group> groups_;
};

struct Repair {
    /// For each clock, from its times to repaired ones, which are never earlier.
    std::vector<TimeMap> maps;
    /// An ordering with at least this much time to spare need not have been given.
    Time largest_shift = 0;
};

/// A controlled logical clock. A stamp that comes too early moves forward, and its clock's later times with it. That
/// shift fades by 1% of the time that passes, and builds up at the same rate beforehand as far as the clock's own
/// sends allow, so the intervals around it change by 1%.
///
/// Orderings that form a cycle cannot all be met, and some stay as they are. The order in which they were added
/// makes no difference. Every stamp's clock is below `clocks`.
Repair repair(std::size_t clocks, const Orderings& orderings);

}  // namespace clocksync
