// How well ranks use their threads: those of OpenMP teams, and those that are known only from the kernel.
#pragma once

#include <string>
#include <vector>

#include "analyzer/core/profile/summary.hpp"

namespace analyzer {

/// Without the parallel regions nested in it. Times are seconds, summed over the ranks.
struct ParallelRegion {
    std::string name;
    std::uint64_t visits = 0;
    std::uint32_t threads = 0;  // the most on one rank
    double time = 0;            // by the clock
    double imbalance = 0;       // the part of it that even work would save: the mean thread's wait at barriers
    double work = 0;            // these three are summed over the threads too
    double barrier_wait = 0;
    double lock_wait = 0;
};

/// Code that a rank's first thread ran outside parallel regions and MPI, on the critical path's interval.
struct SerialRow {
    RankId rank;
    PathId path;
    Duration time;
};

struct OpenMp {
    IdVector<RankId, std::uint32_t> threads;  // the first and its workers
    Sum imbalance;
    Sum serial;
    Sum idle;                             // of workers between parallel regions, on the critical path's interval
    std::vector<ParallelRegion> regions;  // the longest first
    std::vector<SerialRow> serial_rows;
};

/// Threads beside the first that neither call MPI nor work in an OpenMP team.
struct OtherThreads {
    std::uint64_t with_regions = 0;
    double in_regions = 0;  // seconds
    Shares per_region;      // of `in_regions`

    /// The rest is about those that enter no region, and are known only from the kernel.
    std::uint64_t count = 0;
    double running = 0;   // seconds, by their samples and without `spinning`
    double spinning = 0;  // in an OpenMP runtime
    double preempted = 0;
    double blocked = 0;
    Shares per_function;  // of `running`
};

struct Threads {
    OpenMp openmp;
    OtherThreads others;
};

/// Collective; the result is the leader's.
Threads examine_threads(const Trace& trace, const Profile& profile, const CriticalPath& path, Symbols& symbols);

class PatternSearch;
struct Crowding;
void find_spinning(PatternSearch& search, const Crowding& crowding);
void find_lock_contention(PatternSearch& search);
void find_thread_imbalance(PatternSearch& search);
void find_serial_time(PatternSearch& search, const Threads& threads);

}  // namespace analyzer
