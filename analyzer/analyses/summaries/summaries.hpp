// The analysis of a summary. It has a catalogue of its own, whose stages make some of a trace's results from sums.
#pragma once

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/analyses/findings/finding.hpp"
#include "analyzer/analyses/summaries/job_times.hpp"
#include "analyzer/core/profile/file_profile.hpp"
#include "analyzer/core/stages.hpp"

namespace analyzer {

const Catalogue& summary_catalogue();

/// The calls of one function from one place, over all ranks.
struct SiteTotal {
    std::string function, description;
    std::uint64_t count = 0, bytes = 0;
    double time = 0;
    double least = 0, most = 0;  // of a rank
    bool communicates = false;
};

struct CallSums {
    std::vector<CallTotal> functions;  // of MPI
    std::vector<SiteTotal> sites;
};

FileProfile profile_summed_files(const JobSummary& job, const SummaryCode& code);
/// On the files or the function with the most time. Nothing if no call on a file has a place.
/// Its gain is only the mean rank's work around the calls, such as formatting.
std::optional<Finding> explain_summed_files(const JobSummary& job, const SummaryCode& code, Symbols& symbols,
                                            const FileProfile& files, const SampleSums& samples);

/// The samples of all ranks. Their time on the path is that of the mean rank's leading thread.
SampleSums sum_summary_samples(const JobSummary& job, const SummaryCode& code);

/// The mean rank's time outside MPI by calling context, in the place of the critical path.
ContextProfile profile_summary(const JobSummary& job, SummaryCode& code, Symbols& symbols, const JobTimes& times,
                               const SampleSums& samples);

/// For each rank of the summary, the seconds that its leading thread is seen in each branch.
std::vector<IdVector<RankId, double>> summed_time_by_rank(const JobSummary& job, const SummaryCode& code,
                                                          const ContextProfile& contexts,
                                                          const std::vector<Branch>& branches);
/// The seconds that one of JobSummary::ranks is sampled in each node, callees included.
CallTree::Times sampled_time_of(const JobSummary& job, const SummaryCode& code, const ContextProfile& contexts,
                                std::size_t rank);

Findings find_in_summary(const JobSummary& job, const SummaryCode& code, Symbols& symbols, const JobTimes& times,
                         const ContextProfile& contexts, const FileProfile& files, const SampleSums& samples);

/// "1 process", "12 processes".
std::string processes_text(std::uint64_t count);

// The parts of the catalogue.
void add_summary_run(Catalogue& all);
void add_summary_time(Catalogue& all);
void add_summary_totals(Catalogue& all);
void add_summary_programs(Catalogue& all);

}  // namespace analyzer
