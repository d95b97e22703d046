// Reads a summary, and defines its code as a trace would, so that it is named in the same way.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/model/trace.hpp"
#include "otf2writer/summary.hpp"

namespace analyzer {

/// Whether the anchor of a recording is a summary, and so has no events.
bool is_summary(const std::string& anchor);
/// The summary of what followed the events of that anchor. Empty if there is none.
std::string rest_of(const std::string& anchor);

/// Of a summary of processes, `ranks` has the MPI job that took the most time, or else all processes.
struct JobSummary {
    std::vector<otf2writer::RankSummary> ranks;     // ascending, and at least one
    std::uint64_t damaged = 0;                      // blocks that were left out
    std::vector<otf2writer::RankSummary> others{};  // processes; their numbers follow those of the ranks
    bool has_mpi = true;

    /// Of the job, with those that left nothing.
    std::size_t rank_count() const { return ranks[0].head.ranks; }
    /// Reports give the mean of ranks, and the sum of processes without MPI, which need not run side by side.
    double divisor() const { return has_mpi ? static_cast<double>(ranks.size()) : 1; }
};

enum class SummaryDetail : std::uint8_t { all, times_only };

/// Throws std::runtime_error, with one line for the user, if no rank can be read.
JobSummary read_job_summary(const std::string& path, SummaryDetail detail = SummaryDetail::all);

std::string_view program_of(const otf2writer::RankSummary& rank);

/// Stands for the files that found no room.
inline constexpr std::string_view other_files = "(other files)";

/// What a summary's calls belong to.
enum class CallClass : std::uint8_t { communication, files, start_or_end, blocking, gpu };
CallClass class_of(const otf2writer::RankSummary& rank, const otf2writer::RankSummary::Call& call);

/// A trace without events, which has the definitions and the call paths of a summary.
struct SummaryCode {
    /// The ids of one rank's rows.
    struct OfRank {
        std::vector<SampledCode> samples;
        std::vector<PathId> calls;
        std::vector<PathId> lead_ups;  // the code before each call
    };

    struct FileIds {
        StringId file;
        PathId call;  // none if that is not known, or is not of the thread that stands for the rank
    };

    static constexpr PathId root{0};

    Trace trace;
    std::vector<OfRank> ranks{};                // beside JobSummary::ranks
    std::vector<std::vector<FileIds>> files{};  // of the ranks, and then of the other processes
};

SummaryCode define_code(const JobSummary& job, const std::string& anchor);

}  // namespace analyzer
