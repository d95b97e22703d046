// Models for one choice of clock domains, and the pairs that they rest on.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "analyzer/core/clocks/clocks.hpp"
#include "analyzer/core/clocks/evidence.hpp"

namespace analyzer {

struct Alignment {
    Domains domains;
    Violations raw{};
    std::array<clocksync::PairSet, pair_source_names.size()> by_source{};
    PairSources used{};
    clocksync::PairSet pairs{};  // of the sources that were used
    clocksync::Estimate estimate{};
    Violations left{};  // by the estimate

    /// Of the domains that have events.
    std::optional<Duration> largest_bound(const clocksync::Estimate& some) const;
};

/// Collective. If the sources that the settings allow contradict each other, it uses those that agree.
Alignment align(const Trace& trace, const Evidence& evidence, Domains domains, const ClockSettings& settings);

/// A correction that gives each thread the map of its domain.
Correction by_domain(const Definitions& definitions, const Domains& domains, std::vector<TimeMap> maps);
std::vector<TimeMap> maps_of(const clocksync::Estimate& estimate);

std::vector<ClockSource> compare_sources(const Team& team, const Alignment& alignment, SyncMethod method);

/// Names, offsets, drifts and, on the leader, plots. The bounds are left to the caller.
std::vector<ClockDomain> describe_domains(const Trace& trace, const Alignment& alignment, const Correction& correction);

}  // namespace analyzer
