// The analysis of a summary. It has a catalogue of its own, whose stages make some of a trace's results from sums.
#pragma once

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/analyses/findings/finding.hpp"
#include "analyzer/analyses/summaries/job_times.hpp"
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

/// One file, over all ranks and threads.
struct SummedFile {
    std::string path;
    std::vector<RankId> ranks{};
    std::uint64_t opens = 0, reads = 0, writes = 0, bytes_read = 0, bytes_written = 0;
    double time = 0;
};
using FileTotals = std::vector<SummedFile>;  // the costliest first

FileTotals total_files(const JobSummary& job);
/// "200 opens, and 400 writes of 1.50 MiB".
std::string traffic_text(const SummedFile& file);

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
                         const ContextProfile& contexts, const FileTotals& files);

// The parts of the catalogue.
void add_summary_run(Catalogue& all);
void add_summary_time(Catalogue& all);
void add_summary_totals(Catalogue& all);

}  // namespace analyzer
