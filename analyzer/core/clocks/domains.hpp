// Which ranks share a clock, and what the trace itself says about each clock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/model/trace.hpp"
#include "sync/estimate.hpp"

namespace analyzer {

using clocksync::ClockId;
using clocksync::TimeMap;

/// The rank property of an exported trace: the largest error of the rank's times in nanoseconds, or "unbounded".
inline constexpr std::string_view synchronized_property = "MPIRECORD::SYNCHRONIZED";

/// For every thread of the trace, on every process.
struct ThreadClocks {
    /// Collective.
    explicit ThreadClocks(const Trace& trace);

    IdVector<ThreadId, std::optional<Interval>> extents;  // in raw time; none without events
    IdVector<ThreadId, TimeMap> recorded;                 // by the trace's own clock offsets
};

/// Ranks that share a clock. Domain 0 holds rank 0.
class Domains {
public:
    /// By the rank property CLOCK, or else by node. Without that property, a node's ranks are taken to have a clock
    /// each if `split` is set, or if their recorded offsets are too far apart for errors of measurement.
    Domains(const Definitions& definitions, const ThreadClocks& threads, bool split);

    std::size_t size() const { return ranks_.size(); }
    ClockId of(ThreadId thread) const { return of_thread_[thread]; }
    const std::vector<RankId>& ranks(ClockId domain) const { return ranks_[domain]; }
    const std::string& name(ClockId domain) const { return names_[domain]; }
    /// The recorded offsets of its first rank that has events.
    const std::vector<TimeMap>& recorded() const { return recorded_; }
    /// From the first event to the last, in raw time.
    const std::vector<clocksync::Clock>& clocks() const { return clocks_; }
    bool has_events(ClockId domain) const { return has_events_[domain]; }
    /// Whether some ranks were put together for no better reason than their node.
    bool guessed() const { return guessed_; }

private:
    void add_thread(ThreadId thread, ClockId domain, const ThreadClocks& threads);

    IdVector<ThreadId, ClockId> of_thread_;
    std::vector<std::vector<RankId>> ranks_;
    std::vector<std::string> names_;
    std::vector<TimeMap> recorded_;
    std::vector<clocksync::Clock> clocks_;
    std::vector<bool> has_events_;
    bool guessed_ = false;
};

}  // namespace analyzer
