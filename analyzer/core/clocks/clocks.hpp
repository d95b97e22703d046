// Puts all ranks on rank 0's clock, and says how well.
#pragma once

#include <cstdint>
#include <optional>

#include <string>
#include <string_view>
#include <vector>

#include "analyzer/core/clocks/correction.hpp"
#include "analyzer/model/settings.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// What there is to draw of one clock: how far it is ahead of rank 0's, against the common time.
struct ClockPlot {
    struct Point {
        Time time;
        Duration offset;
    };

    /// The clock is at most this far ahead, or it would have received these messages before they were sent. Only the
    /// fastest of each stretch of time is here, and the hull is that of all.
    std::vector<Point> received;
    std::vector<Point> received_hull;
    /// The same for those that it sent: it is at least this far ahead.
    std::vector<Point> sent;
    std::vector<Point> sent_hull;
    /// The model, which is straight between these points.
    std::vector<Point> fit;
};

/// Ranks that share a clock.
struct ClockDomain {
    std::string name;
    std::vector<RankId> ranks;
    Duration offset = 0;            // its clock less rank 0's, at mid-run
    double drift = 0;               // parts per million, over the run
    std::optional<Duration> bound;  // the largest possible error of its times
    ClockPlot plot;                 // on the leader
};

/// What one source of pairs achieves alone.
struct ClockSource {
    std::string_view name;
    std::uint64_t pairs = 0;
    std::optional<Duration> bound;  // the largest of all domains
    bool used = false;
};

struct Clocks {
    std::string_view method = "none";  // hull, piecewise, regression, recorded or none
    std::string reason;                // a sentence on what was done, and why
    std::size_t pieces = 1;
    std::uint64_t violations_before = 0;  // in raw time
    std::uint64_t violations_after = 0;
    std::uint64_t violations_repaired = 0;  // left by the model, and mended by moving times
    Duration largest_repair = 0;
    std::vector<ClockDomain> domains;  // the first holds rank 0
    IdVector<RankId, std::uint32_t> domain_of;
    std::vector<ClockSource> sources;  // those that have pairs

    Correction correction;
    bool retimed = false;  // some of the trace's times have changed
    bool checked =
        true;  // false if the violations are left to `weigh_uncertainty`: the trace is ours and has one clock

    /// From `weigh_uncertainty`: how much of the waiting the errors of the clocks could account for.
    Duration uncertain_waiting = 0;

    /// The largest of all domains.
    std::optional<Duration> bound() const;
    /// How wrong the time from an event of one rank to an event of the other can be.
    std::optional<Duration> uncertainty(RankId one, RankId other) const;
};

/// Collective. Corrects the times of `trace`, which must be raw.
Clocks synchronize_clocks(Trace& trace, const ClockSettings& settings);

/// Collective. Completes `clocks` once the waits are known, and warns if the clocks put many of them in doubt.
void weigh_uncertainty(Trace& trace, std::uint64_t messages_out_of_order, Clocks& clocks);

}  // namespace analyzer
