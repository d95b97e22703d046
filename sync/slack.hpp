// Measuring the error that is left along one link.
#pragma once

#include <cstddef>
#include <vector>

#include "sync/corridor.hpp"
#include "sync/graph.hpp"

namespace clocksync {

/// What a link's pairs say about the error of the map of `to` less that of `from`. A forward pair's apparent
/// latency is the most that this can be when it is sent, and a backward pair's, negated, the least.
struct Slack {
    std::vector<Point> ceiling;
    std::vector<Point> floor;

    bool two_way() const { return !ceiling.empty() && !floor.empty(); }
    /// The constant errors that the points of that period allow.
    Interval room(Interval period = {}) const;
    Corridor corridor(Interval period = {}, double allowance = 0) const;
};

/// The slope of the error. `current` is what it would be if the two clocks ran at the same rate.
Measurement hull_drift(const Slack& slack, double current);
/// The same from two points of each direction's regression line.
Measurement regression_drift(const Slack& slack, double current);

// In these two, a standard error of 0 marks traffic in one direction only, which cannot tell latency from offset.

/// The error, if it has no slope.
Measurement constant_offset(const Slack& slack);
/// The error at the ends of pieces of length `step`, from the pairs within that length around each.
std::vector<Measurement> local_offsets(const Slack& slack, std::size_t pieces, double step);

}  // namespace clocksync
