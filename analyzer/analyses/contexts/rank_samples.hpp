// CPU samples, added up by rank and by groups of the caller's choice.
#pragma once

#include "analyzer/analyses/contexts/sample_sums.hpp"

namespace analyzer {

/// Counted as in SampleSum.
struct RankSamples {
    RankId rank;
    std::uint32_t group;
    Duration time = 0;
    Duration on_path = 0;
};

/// Collective; the samples and the result are the leader's. By rank, and then by group.
std::vector<RankSamples> samples_by_rank(const Trace& trace, Interval run, std::vector<GroupedSamples> samples);

}  // namespace analyzer
