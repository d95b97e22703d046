// The stages of a summary's analysis, and the order of its report.
#include <tuple>

#include "analyzer/analyses/contexts/hot_spots.hpp"
#include "analyzer/analyses/efficiency/efficiency.hpp"
#include "analyzer/analyses/plugins/output.hpp"
#include "analyzer/analyses/summaries/summaries.hpp"
#include "analyzer/core/endings/endings.hpp"
#include "analyzer/core/logs/logs.hpp"
#include "analyzer/import/symbols/complete_names.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {

void add_findings(Catalogue&);
void add_files(Catalogue&);
void add_endings(Catalogue&);
void add_anomalies(Catalogue&);

namespace {

namespace property = otf2writer::names::rank_property;
namespace ending = otf2writer::names::ending;

JobSummary read_summary_file(const TraceFile& file) {
    return read_job_summary(file.anchor);
}

SummaryCode define_summary_code(const JobSummary& job, const TraceFile& file) {
    return define_code(job, file.anchor);
}

Trace& trace_of_summary(SummaryCode& code, const JobTimes& times) {
    code.trace.extent = code.trace.window = {0, static_cast<Time>(std::min(times.duration, 1e9) * 1e9)};
    return code.trace;
}

Symbols name_summary_code(const Trace& trace, const TraceFile& file, const Settings& settings) {
    return {trace, Modules(complete_names(trace, file.all(), settings))};
}

Efficiency efficiency_of_summary(const JobTimes& times) {
    Efficiency efficiency;
    efficiency.length = static_cast<Duration>(std::min(times.length, 1e9) * 1e9);
    return efficiency;
}

FindingList list_summary_findings(const Findings& findings) {
    FindingList list;
    for (const Finding& finding : findings.list) list.push_back({&finding, {}});
    return list;
}

/// After a trace, a rank has no sums if it ended before it heard of the limit.
std::vector<RankId> missing_ranks(const JobSummary& job, const TraceFile& file) {
    std::vector<RankId> missing;
    auto next = job.ranks.begin();
    for (std::uint32_t rank = 0; rank < job.rank_count() && rest_of(file.anchor) != file.anchor; ++rank) {
        if (next != job.ranks.end() && next->head.rank == rank) {
            ++next;
        } else {
            missing.push_back(RankId{rank});
        }
    }
    return missing;
}

Endings endings_of_summary(const JobSummary& job, const SummaryCode& code, Symbols& symbols, const TraceFile& file) {
    std::map<std::tuple<std::string, bool, std::string>, std::vector<RankId>> groups;
    for (std::size_t at = 0; at < job.ranks.size(); ++at) {
        const otf2writer::RankSummary& rank = job.ranks[at];
        const std::string how(rank.property(property::ending));
        const bool has_place = how != ending::finalized && rank.head.last_call != 0;
        groups[{how, has_place && rank.head.inside_call != 0,
                has_place ? symbols.describe(code.ranks[at].calls[rank.head.last_call - 1]) : ""}]
            .push_back(static_cast<RankId>(rank.head.rank));
    }
    if (std::vector<RankId> missing = missing_ranks(job, file); !missing.empty())
        groups[{std::string(ending::missing), false, ""}] = std::move(missing);
    Endings endings;
    for (const auto& [key, ranks] : groups)
        endings.groups.push_back({ranks, std::get<0>(key), std::get<1>(key), std::get<2>(key)});
    std::ranges::sort(endings.groups, {}, [](const EndingGroup& group) { return group.ranks[0]; });
    if (endings.groups.size() == 1 && endings.groups[0].how == ending::finalized) endings.groups.clear();
    return endings;
}

AnomalyReport anomalies_of_summary(const JobSummary& job, Trace& trace, const Symbols& symbols,
                                   const Endings& endings) {
    std::map<std::tuple<Severity, std::string, std::string>, std::vector<RankId>> found;
    for (const EndingGroup& group : endings.groups) {
        if (group.how == ending::finalized) continue;
        std::vector<RankId>& ranks =
            found[{Severity::loss, "ended_early", "The recording ends before MPI_Finalize does: " + group.how + "."}];
        ranks.insert(ranks.end(), group.ranks.begin(), group.ranks.end());
    }
    for (const otf2writer::RankSummary& rank : job.ranks) {
        const auto add = [&](Severity severity, const char* kind, std::string_view message) {
            found[{severity, kind, std::string(message)}].push_back(static_cast<RankId>(rank.head.rank));
        };
        for (const otf2writer::RankSummary::Property& one : rank.properties) {
            const std::string_view name = rank.text(one.name), value = rank.text(one.value);
            if (name == property::loss) add(Severity::loss, "recorder_loss", value);
            if (name == property::warning) add(Severity::note, "recorder_warning", value);
            if (name == property::excluded)
                add(Severity::note, "excluded_calls",
                    "Some MPI calls were not recorded, as asked: " + std::string(value));
        }
        if (rank.head.lost > 0)
            add(Severity::warning, "lost_kernel_records",
                "The kernel dropped records, so samples and preemption are too low.");
        if (std::ranges::any_of(rank.peers, [](const auto& peer) { return peer.rank == 0; }))
            add(Severity::note, "peers_left_out",
                "The traffic matrix lacks some receivers, for which a summary has no room.");
    }
    symbols.report_problems(trace.anomalies);
    AnomalyReport report{collect_anomalies(trace)};
    if (job.damaged > 0)
        report.list.push_back({"damaged_summary", Severity::loss, job.damaged, {}, "The sums of a rank are damaged."});
    for (auto& [key, ranks] : found) {
        const auto& [severity, kind, message] = key;
        std::ranges::sort(ranks);
        report.list.push_back({kind, severity, ranks.size(), ranks, message + " (" + name_ranks(ranks) + ")"});
    }
    std::ranges::stable_sort(report.list, {}, &Anomaly::severity);
    report.complete = report.list.empty() || report.list[0].severity != Severity::loss;
    return report;
}

/// For what the reports that it shares with traces ask for, and a summary has none of.
template <class Result>
Result nothing() {
    return {};
}

}  // namespace

const Catalogue& summary_catalogue() {
    static const Catalogue instance = [] {
        // The first stage for a result is the one that runs, so these take the place of those that come with the
        // subjects below.
        Catalogue all;
        all.stages.add(read_summary_file, "reading");
        all.stages.add(measure_times);
        all.stages.add(define_summary_code);
        all.stages.add(trace_of_summary);
        all.stages.add(name_summary_code);
        all.stages.add(sum_summary_samples);
        all.stages.add(profile_summary, "naming call stacks");
        all.stages.add(profile_summed_files);
        all.stages.add(efficiency_of_summary);
        all.stages.add(find_in_summary);
        all.stages.add(list_summary_findings);
        all.stages.add(endings_of_summary);
        all.stages.add(nothing<Logs>);
        all.stages.add(nothing<Profile>);
        all.stages.add(nothing<plugins::Outputs>);
        add_summary_run(all);
        add_hot_spot_data(all);
        add_findings(all);
        add_summary_time(all);
        add_summary_totals(all);
        add_files(all);
        all.query_tables.clear();  // they are of events
        add_summary_programs(all);
        add_endings(all);
        all.stages.add(anomalies_of_summary);
        add_anomalies(all);
        return all;
    }();
    return instance;
}

}  // namespace analyzer
