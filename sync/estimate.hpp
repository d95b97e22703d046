// A common time base for many clocks, from the pairs between them.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "sync/pairs.hpp"
#include "sync/time_map.hpp"

namespace clocksync {

/// Bounds assume that no clock runs this much faster than another, unless the pairs show that it does.
inline constexpr double max_drift = 1000e-6;

enum class Method {
    automatic,   // `hull` if straight lines fit, otherwise `piecewise`
    hull,        // straight lines, midway between the fastest pairs of both directions
    regression,  // straight lines, midway between the average pairs of both directions
    piecewise,   // as `hull`, on each of several pieces of the run
};

struct Clock {
    /// The readings between which the model has to hold. They are widened to cover the clock's pairs.
    Time first = 0;
    Time last = 0;
    /// What to add to the readings if no chain of pairs leads to clock 0.
    Time fallback_shift = 0;
};

struct Model {
    /// From this clock's readings to those of clock 0.
    TimeMap map;
    /// The largest possible error of `map`. There is none unless chains of pairs lead both to clock 0 and from it.
    std::optional<Time> bound;
    /// Whether pairs in any direction join it to clock 0.
    bool connected = false;
};

struct Estimate {
    Method method = Method::hull;  // never `automatic`
    std::size_t pieces = 1;
    /// False if no model that was tried puts all pairs in order. Then they contradict each other and bound nothing.
    bool consistent = true;
    std::vector<Model> models;
};

/// Fits all clocks at once. Pairs from a clock to itself, or with a clock that is not listed, are ignored.
///
/// Bounds follow from the order of each pair alone, whatever the latencies. They assume that drift is constant if a
/// straight line fits, and otherwise that it changes no faster between the pairs than it does across them.
///
/// `balanced` names those of the pairs that took equally long both ways, as in a ping-pong. Their middle is nearer the
/// truth than the middle of all, so their lines are taken if they are about as certain and no other pair refutes them.
Estimate estimate(std::span<const Clock> clocks, const PairSet& pairs, Method method = Method::automatic,
                  const PairSet* balanced = nullptr);

/// The bound of another map for the same clock.
std::optional<Time> bound_of(const TimeMap& map, const Model& model, const Clock& clock);

}  // namespace clocksync
