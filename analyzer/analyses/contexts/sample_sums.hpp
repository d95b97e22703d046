// CPU samples, added up by where they were taken.
#pragma once

#include <span>
#include <vector>

#include "analyzer/core/path/critical_path.hpp"

namespace analyzer {

struct SampleSum {
    PathId path;
    SampledCode code;
    std::uint64_t count = 0;  // on any thread, inside the window
    Duration time = 0;        // of the threads that take part, between MPI_Init and MPI_Finalize
    Duration on_path = 0;
    std::uint64_t missed = 0;  // samples that were due just before these on the path, and did not come
    std::uint64_t slices = 0;  // a bit for each 64th of the run in which one of these was on the path
};

/// Over all ranks, on the leader.
using SampleSums = std::vector<SampleSum>;

SampleSums sum_samples(const Trace& trace, const CriticalPath& path);

/// Some samples, and the group to which they count.
struct GroupedSamples {
    PathId path;
    SampledCode code;
    std::uint32_t group;
};

/// Collective; the arguments and the result are the leader's. For each group, the seconds that each rank spends in it,
/// counted as in SampleSum::time.
std::vector<IdVector<RankId, double>> time_by_rank(const Trace& trace, Interval run,
                                                   std::vector<GroupedSamples> samples, std::size_t groups);

}  // namespace analyzer
