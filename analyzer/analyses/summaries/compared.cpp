// What `compare` and `scaling` keep of a summary. The mean rank stands in for the critical path.
#include "analyzer/analyses/compare/run_summary.hpp"
#include "analyzer/analyses/summaries/summaries.hpp"
#include "analyzer/core/endings/endings.hpp"

namespace analyzer {

RunSummary summarize_sums(Results& results, const std::string& name,
                          const std::function<std::string(PathId)>& name_of) {
    const JobSummary& job = results.get<JobSummary>();
    const SummaryCode& code = results.get<SummaryCode>();
    const JobTimes& times = results.get<JobTimes>();
    const ContextProfile& contexts = results.get<ContextProfile>();
    RunSummary run;
    run.trace = name;
    run.is_summary = true;
    run.ranks = job.rank_count();
    run.ended_early = !results.get<Endings>().groups.empty();
    run.complete = results.get<AnomalyReport>().complete;
    run.duration = times.duration;
    run.length = times.length;
    run.efficiency = times.parallel;
    if (contexts.complete_samples > 0) {
        run.contexts = contexts.tree;
        run.contexts_on_path = contexts.on_path;
    }
    std::map<PathId, double> by_path;
    for (std::size_t at = 0; at < job.ranks.size(); ++at) {
        const otf2writer::RankSummary& rank = job.ranks[at];
        for (const auto& size : rank.sizes) {
            run.messages += size.messages;
            run.bytes += size.bytes;
        }
        for (std::size_t row = 0; row < rank.calls.size(); ++row) {
            const otf2writer::RankSummary::Call& call = rank.calls[row];
            if (call.leads == 0) continue;
            by_path[code.ranks[at].lead_ups[row]] += static_cast<double>(call.before) / 1e9;
            if (class_of(rank, call) != CallClass::start_or_end)
                by_path[code.ranks[at].calls[row]] += static_cast<double>(call.time) / 1e9;
        }
    }
    double rest = run.length;
    for (const auto& [path, sum] : by_path) {
        const double mean = sum / job.divisor();
        if (mean > 0) run.on_path[name_of(path)] += mean;
        rest -= mean;
    }
    if (rest > 0) run.on_path[name_of(SummaryCode::root)] += rest;
    run.work = run.on_path;
    return run;
}

}  // namespace analyzer
