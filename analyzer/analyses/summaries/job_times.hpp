// What the ranks of a summary spent their time on, and what that cost the run. None of it needs the names of code.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analyzer/import/summary/job_summary.hpp"

namespace analyzer {

/// Seconds of the thread that stands for the rank.
struct RankTimes {
    RankId rank;
    std::string_view node;
    double length = 0;    // without the next one
    double starting = 0;  // starting and ending MPI, and pauses of the recording
    double communicating = 0;
    double in_files = 0;
    double in_mpi_files = 0;  // a part of that
    double blocking = 0;      // in calls that wait for a thread, a pipe, a child or the like
    double in_gpu_calls = 0;
    double preempted = 0;  // outside calls, as is the next
    double asleep = 0;
    double preempted_in_calls = 0;
    std::uint32_t busy_threads = 0;
    std::uint32_t cores = 1;  // that the batch system gave it, or else its busy threads

    /// As the POP efficiencies count it.
    double useful() const { return std::max(0.0, length - communicating - in_mpi_files); }
    double computing() const { return std::max(0.0, length - communicating - in_files); }
    double work() const { return std::max(0.0, computing() - preempted); }
};

/// One of the equal parts of the run. Times are seconds of the mean rank, and counts are of all ranks.
struct SeriesRow {
    double begin = 0, end = 0;
    double working = 0, in_calls = 0, in_files = 0, preempted = 0;
    double imbalance = 0;  // the most that a rank works, less the mean
    double calls = 0, bytes = 0;
};

/// A node that has more busy threads than the cores that they ran on.
struct CrowdedNode {
    std::string_view name;
    std::size_t ranks = 0, threads = 0, cores = 0;
};

struct Loss {
    enum Cause : std::uint8_t { preemption, files, imbalance, moving_imbalance, communication } cause;
    double time;  // of the run
};

/// The run is as long as its longest rank. What the mean rank does not work of that is lost, and is shared out by what
/// the rank with the least time in MPI did instead, since the others mostly wait for that one.
struct JobTimes {
    std::vector<RankTimes> ranks;  // beside JobSummary::ranks
    double duration = 0;           // with the start and the end of MPI
    double length = 0;             // without them; of processes without MPI, the sum of theirs
    double parallel = 1, load_balance = 1, communication = 1;
    std::size_t pace_setter = 0;  // in `ranks`
    std::size_t hardest_worker = 0;
    double mean_work = 0;
    std::vector<Loss> losses;  // the largest first
    CrowdedNode crowded{};     // the worst; it has no ranks if there is none
    std::vector<SeriesRow> series;

    /// As the findings of a trace name it.
    std::string_view kind_of(const Loss& loss) const;
    /// The losses that are worth a finding. `formatting` is the mean rank's work for files, outside their calls.
    std::vector<Loss> notable_losses(double formatting = 0) const;
};

/// Without MPI, a process's length leaves out its blocking calls.
RankTimes times_of(const otf2writer::RankSummary& rank, bool has_mpi);

/// Its views are into `job`.
JobTimes measure_times(const JobSummary& job);

/// Seconds that each of the rank's samples stands for.
double sample_period_of(const otf2writer::RankSummary& rank);

}  // namespace analyzer
