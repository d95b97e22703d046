// The profile, added up further into what the reports show.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/base/ranking.hpp"
#include "analyzer/core/profile/profile.hpp"
#include "analyzer/import/symbols/symbols.hpp"

namespace analyzer {

struct Sum {
    IdVector<RankId, Duration> per_rank;

    /// In seconds, since the nanoseconds of a very large job do not fit an integer.
    double total() const;
};

/// One call path, over all ranks.
struct PathTotal {
    PathId path;
    Duration time;
    RankId leading_rank;  // has the largest part of it
    Duration leading_time;
};

struct CallTotal {
    std::string name;
    std::uint64_t count;
    Duration time;
};

struct WaitSummary {
    Sum sum;
    std::vector<PathTotal> per_path;
};

struct PathSummary {
    Interval interval;
    Sum sum;
    Shares per_region;
    Shares per_function;
    Shares per_callsite;
    Shares imbalance;  // of each region: its time on the path less its mean time per rank without waiting
    std::vector<PathTotal> per_path;
};

struct DelaySummary {
    Sum sum;
    Duration short_term = 0;
    Duration long_term = 0;
    Duration unexplained = 0;
    Shares per_region;
    Shares per_callsite;
    std::vector<PathTotal> per_path;
};

/// Lists are sorted by time, the largest first.
struct Summary {
    /// The time of the threads that take part, in seconds. These five do not overlap.
    double computing = 0;
    double communicating = 0;
    double file_io = 0;
    double waiting = 0;
    double starting_and_ending = 0;  // in MPI_Init, MPI_Finalize, unrecorded_region and recorder_region

    std::vector<CallTotal> calls;
    std::array<WaitSummary, wait_kind_count> waits;
    PathSummary critical_path;
    DelaySummary delay;

    const WaitSummary& wait(WaitKind kind) const { return waits[static_cast<std::size_t>(kind)]; }
};

/// The result is the leader's.
Summary summarize(const Trace& trace, const Profile& profile, const CriticalPath& critical_path, Symbols& symbols);

}  // namespace analyzer
