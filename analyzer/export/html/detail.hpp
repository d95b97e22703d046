// Chooses what of a timeline fits into a page.
#pragma once

#include <cstddef>
#include <vector>

#include "analyzer/model/trace.hpp"

namespace analyzer::html {

struct Detail {
    /// Here everything is kept. They ascend and do not meet.
    std::vector<Interval> in_full;
    /// Elsewhere, messages are left out, and shorter intervals are merged until they are this long.
    Duration resolution = 0;

    bool touches_full(Interval interval) const {
        return std::ranges::any_of(
            in_full, [&](Interval full) { return interval.begin <= full.end && full.begin <= interval.end; });
    }
    bool keeps(Interval interval) const { return interval.length() >= resolution || touches_full(interval); }
};

/// Estimates how many bytes the timeline takes in full, for the window and for ever shorter stretches around the
/// places of interest.
class DetailPlanner {
public:
    /// Collective. `interest` has the most important first, and must be the same on every process.
    DetailPlanner(const Trace& trace, const std::vector<Interval>& interest);

    double bytes_in_full() const { return bytes_[0]; }

    /// The whole window in full if that takes about `bytes` or less. Otherwise half of them go to the places of
    /// interest and half to the summary.
    Detail plan(double bytes) const;

private:
    const Trace& trace_;
    std::vector<Interval> stretches_;  // the window, then the candidates of each place, longest first
    std::vector<double> bytes_;
};

}  // namespace analyzer::html
