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

struct JobSummary {
    std::vector<otf2writer::RankSummary> ranks;  // ascending, and at least one
    std::uint64_t damaged = 0;                   // blocks that were left out

    /// Of the job, with those that left nothing.
    std::size_t rank_count() const { return ranks[0].head.ranks; }
};

/// Throws std::runtime_error, with one line for the user, if no rank can be read.
JobSummary read_job_summary(const std::string& path);

/// What a summary's calls belong to.
enum class CallClass : std::uint8_t { communication, files, start_or_end, other };
CallClass class_of(const otf2writer::RankSummary& rank, const otf2writer::RankSummary::Call& call);

/// A trace without events, which has the definitions and the call paths of a summary.
struct SummaryCode {
    /// The ids of one rank's rows.
    struct OfRank {
        std::vector<SampledCode> samples;
        std::vector<PathId> calls;
        std::vector<PathId> lead_ups;  // the code before each call
        std::vector<PathId> files;     // as the call that used it; none if that is not known
    };

    static constexpr PathId root{0};

    Trace trace;
    std::vector<OfRank> ranks{};  // beside JobSummary::ranks
};

SummaryCode define_code(const JobSummary& job, const std::string& anchor);

}  // namespace analyzer
