// The report for a terminal. It is meant to fit on one screen, so each list shows only its largest entries.
#include <fmt/core.h>

#include <numeric>

#include "analyzer/kernel/report.hpp"
#include "analyzer/mpit/report.hpp"
#include "analyzer/plugins/report.hpp"
#include "analyzer/report/assessment.hpp"
#include "analyzer/report/clocks.hpp"
#include "analyzer/report/report.hpp"
#include "analyzer/report/wording.hpp"
#include "analyzer/threads/report.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

constexpr std::size_t longest_list = 4;
/// Entries below this part of their whole are left out.
constexpr double negligible = 0.01;

std::string figure(double part, double whole) {
    return fmt::format("  {:>8} {:>5}  ", time_text(part), percent_text(part, whole));
}

double all_time(const Summary& summary) {
    return summary.computing + summary.communicating + summary.waiting + summary.starting_and_ending;
}

bool waiting_matters(const Summary& summary) {
    return summary.waiting > negligible / 10 * (summary.computing + summary.communicating);
}

void write_title(Page& page, const Analysis& analysis) {
    const Trace& trace = analysis.trace;
    const Definitions& definitions = trace.definitions;
    const std::string& program = definitions.regions[program_region].name;
    const std::size_t threads = definitions.cpu_threads();
    page.heading(fmt::format("{}: {}{} on {}, {}, {}", program.starts_with('(') ? definitions.anchor : program,
                             count_text(trace.rank_count(), "rank"),
                             threads > trace.rank_count() ? " with " + count_text(threads, "thread") : "",
                             count_text(definitions.nodes.size(), "node"), time_text(seconds(trace.extent.length())),
                             count_text(analysis.results.profile.events, "event")));
    if (trace.window != trace.extent) {
        page.line("", fmt::format("Everything here is from {} to {}.",
                                  time_text(seconds(trace.window.begin - trace.extent.begin)),
                                  time_text(seconds(trace.window.end - trace.extent.begin))));
    }
    if (!analysis.results.complete)
        page.line("", "This trace is INCOMPLETE, and so are the figures. The last section says what is missing.");
}

std::string ending_text(const EndingGroup& group) {
    namespace ending = otf2writer::names::ending;
    if (group.how == ending::finalized) return "finished normally";
    if (group.how == ending::missing) return "left no recording";
    const char* how = group.how == ending::aborted   ? "aborted"
                      : group.how == ending::exited  ? "exited without MPI_Finalize"
                      : group.how == ending::killed  ? "killed or crashed"
                      : group.how == ending::running ? "still running"
                                                     : "last seen";
    if (group.where.empty()) return fmt::format("{}, before any MPI call", how);
    return fmt::format("{}, {} {}", how, group.inside_call ? "in" : "after", group.where);
}

std::string blockage_text(const Blockage& blockage) {
    using enum Awaited::Operation;
    std::string peers = blockage.waits_for.empty() ? "any rank" : name_ranks(blockage.waits_for);
    if (blockage.missing > blockage.waits_for.size())
        peers += fmt::format(" and {} others", blockage.missing - blockage.waits_for.size());
    if (blockage.operation == collective) {
        return blockage.waits_for.empty() ? "is in " + blockage.where
                                          : fmt::format("waits for {} to join {}", peers, blockage.where);
    }
    return fmt::format("waits for {} to {} a message{}, in {}", peers, blockage.operation == send ? "receive" : "send",
                       blockage.tag == UINT32_MAX ? "" : fmt::format(" with tag {}", blockage.tag), blockage.where);
}

void write_endings(Page& page, const Endings& endings) {
    constexpr std::size_t longest = 8;
    const auto write_list = [&](std::size_t count, const auto& write_one) {
        for (std::size_t at = 0; at < std::min(count, longest); ++at) write_one(at);
        if (count > longest) page.line("  ", fmt::format("and {} more, which --json lists", count - longest));
    };
    if (!endings.groups.empty()) page.heading("How the job ended");
    write_list(endings.groups.size(), [&](std::size_t at) {
        page.line("  " + name_ranks(endings.groups[at].ranks) + ": ", ending_text(endings.groups[at]));
    });

    std::vector<bool> in_cycle(endings.blockages.size());
    for (const std::size_t place : endings.deadlock) in_cycle[place] = true;
    if (!endings.deadlock.empty()) page.heading("Deadlock: these ranks wait for each other in a cycle");
    write_list(endings.deadlock.size(), [&](std::size_t at) {
        const Blockage& blockage = endings.blockages[endings.deadlock[at]];
        page.line("  " + name_ranks({blockage.rank}) + " ", blockage_text(blockage));
    });

    // Ranks that follow each other and wait for the same thing share a line.
    std::vector<std::pair<std::vector<RankId>, std::string>> lines;
    for (std::size_t at = 0; at < endings.blockages.size(); ++at) {
        if (in_cycle[at] || endings.blockages[at].under_way) continue;
        std::string text = blockage_text(endings.blockages[at]);
        if (lines.empty() || lines.back().second != text) lines.emplace_back(std::vector<RankId>(), std::move(text));
        std::vector<RankId>& ranks = lines.back().first;
        if (ranks.empty() || ranks.back() != endings.blockages[at].rank) ranks.push_back(endings.blockages[at].rank);
    }
    if (!lines.empty()) page.heading("Who was waiting for whom");
    write_list(lines.size(), [&](std::size_t at) {
        page.line(fmt::format("  {}{} ", lines[at].first.size() > 1 ? "each of " : "", name_ranks(lines[at].first)),
                  lines[at].second);
    });
}

void write_time(Page& page, const Results& results) {
    const Summary& summary = results.summary;
    const double whole = all_time(summary);
    double among_threads = 0;
    for (const WaitKind kind : {WaitKind::omp_barrier, WaitKind::omp_lock, WaitKind::omp_task})
        among_threads += summary.wait(kind).sum.total();
    page.heading(among_threads > 0 ? "Where the time went, summed over the threads"
                                   : "Where the time went, summed over the ranks");
    page.line(figure(summary.computing, whole), "computing");
    if (among_threads > 0) page.line(figure(among_threads, whole), "waiting in OpenMP for other threads");
    if (summary.calls.empty()) return;
    page.line(figure(std::max(0.0, summary.waiting - among_threads), whole), "waiting in MPI for other ranks");
    page.line(figure(summary.communicating, whole),
              fmt::format("communicating ({}, {})", count_text(results.messages.matched, "message"),
                          size_text(static_cast<double>(results.messages.bytes))));
    if (summary.starting_and_ending > 0)
        page.line(figure(summary.starting_and_ending, whole), "starting and ending MPI, and pauses of the recording");
}

/// ", on rank 3" or ", most on rank 3"; nothing if no rank stands out.
std::string leader_text(const PathTotal& total, std::size_t ranks) {
    if (ranks == 1 || total.leading_time * 2 <= total.time) return "";
    return fmt::format(", {}on rank {}", total.leading_time == total.time ? "" : "mostly ", number(total.leading_rank));
}

void write_waits(Page& page, const Analysis& analysis) {
    const Summary& summary = analysis.results.summary;
    if (!waiting_matters(summary)) return;
    std::array<std::size_t, wait_kind_count> kinds{};
    std::iota(kinds.begin(), kinds.end(), 0);
    std::stable_sort(kinds.begin(), kinds.end(), [&](std::size_t a, std::size_t b) {
        return summary.waits[a].sum.total() > summary.waits[b].sum.total();
    });
    page.heading("What the ranks waited for");
    for (const std::size_t kind : std::span(kinds).first(longest_list)) {
        const WaitSummary& wait = summary.waits[kind];
        if (wait.per_path.empty() || wait.sum.total() < negligible * summary.waiting) break;
        const WaitDescription& description = describe(static_cast<WaitKind>(kind));
        page.line(
            figure(wait.sum.total(), summary.waiting),
            fmt::format("{}: {}, {}in {}", description.title, description.explanation,
                        wait.per_path.size() > 1 ? "most " : "", analysis.symbols.describe(wait.per_path[0].path)));
    }
}

void write_paths(Page& page, const Analysis& analysis, const std::vector<PathTotal>& totals, double whole) {
    for (const PathTotal& total : std::span(totals).first(std::min(longest_list, totals.size()))) {
        if (seconds(total.time) < negligible * whole) break;
        page.line(figure(seconds(total.time), whole),
                  analysis.symbols.describe(total.path) + leader_text(total, analysis.trace.rank_count()));
    }
}

void write_causes(Page& page, const Analysis& analysis) {
    const Summary& summary = analysis.results.summary;
    const std::vector<PathTotal>& costs = summary.delay.per_path;
    if (!waiting_matters(summary) || costs.empty() || seconds(costs[0].time) < negligible * summary.waiting) return;
    // Several findings fill the screen, and tell of the same causes.
    if (analysis.results.findings.list.size() > 1 && seconds(summary.delay.unexplained) < summary.waiting / 10) return;
    page.heading("What caused the waiting: work that made others wait");
    write_paths(page, analysis, costs, summary.waiting);
    const double unended =
        summary.wait(WaitKind::deadlock).sum.total() + summary.wait(WaitKind::unfinished).sum.total();
    if (unended >= negligible * summary.waiting)
        page.line(figure(unended, summary.waiting), "is in calls that never returned: see how the job ended");
    if (const double rest = seconds(summary.delay.unexplained) - unended; rest >= negligible * summary.waiting)
        page.line(figure(rest, summary.waiting), "has no cause that the trace shows");
}

void write_critical_path(Page& page, const Analysis& analysis) {
    const PathSummary& path = analysis.results.summary.critical_path;
    if (path.interval.empty()) return;
    const double length = seconds(path.interval.length());
    page.heading(fmt::format("Critical path: the {} of work that set the length of the run", time_text(length)));
    write_paths(page, analysis, path.per_path, length);

    const auto write_leaders = [&](std::string_view lead, const Shares& shares) {
        std::string text;
        for (const Share& share : std::span(shares).first(std::min(longest_list, shares.size()))) {
            if (!text.empty() && seconds(share.time) < negligible * length) break;
            text +=
                fmt::format("{}{} {}", text.empty() ? "" : ", ", share.name, percent_text(seconds(share.time), length));
        }
        if (!text.empty()) page.line(lead, text);
    };
    write_leaders("  by sampled function: ", path.per_function);
    Shares ranks;
    for (std::uint32_t rank = 0; rank < path.sum.per_rank.size(); ++rank)
        ranks.push_back({fmt::format("rank {}:", rank), path.sum.per_rank[RankId{rank}]});
    std::stable_sort(ranks.begin(), ranks.end(), [](const Share& a, const Share& b) { return a.time > b.time; });
    if (ranks.size() > 1) write_leaders("  by rank: ", ranks);
    write_kernel_on_path(page, analysis);
}

void write_counters(Page& page, const Analysis& analysis, bool levels) {
    std::string text;
    std::size_t count = 0;
    for (std::uint32_t id = 0; id < analysis.trace.definitions.counters.size(); ++id) {
        const Counter& counter = analysis.trace.definitions.counters[CounterId{id}];
        const Table<RankId, double>& values = analysis.results.profile.counters[CounterId{id}];
        const CounterRange& range = analysis.results.profile.counter_ranges[CounterId{id}];
        if (values.empty() || (counter.mode == Counter::Mode::absolute) != levels) continue;
        const std::vector<SampledVariable>& of_mpi = analysis.results.library.variables;
        if (std::any_of(of_mpi.begin(), of_mpi.end(), [&](const auto& one) { return one.name == counter.name; }))
            continue;
        if (++count > 2 * longest_list) continue;
        text += fmt::format("{}{} {:.4g}{}", count > 1 ? ", " : "", counter.name,
                            std::accumulate(values.begin(), values.end(), 0.0) / (levels ? range.ranks : 1),
                            counter.unit.empty() || counter.unit == "#" ? "" : " " + counter.unit);
        if (levels && range.least < range.most) text += fmt::format(" ({:.4g} to {:.4g})", range.least, range.most);
    }
    if (count > 2 * longest_list) text += fmt::format(", and {} more in --json", count - 2 * longest_list);
    if (count > 0) page.heading((levels ? "Levels, the mean of a rank: " : "Counters, summed over the ranks: ") + text);
}

void write_counter_samples(Page& page, const CounterSamples& total) {
    page.heading(fmt::format("{} by function: {:.4g} in {}", total.trigger.name, total.events(total.samples),
                             count_text(total.samples, "sample")));
    for (const auto& [name, samples] :
         std::span(total.functions).first(std::min(longest_list, total.functions.size()))) {
        page.line(fmt::format("  {:>8.3g} {:>5}  ", total.events(samples),
                              percent_text(static_cast<double>(samples), static_cast<double>(total.samples))),
                  name);
    }
}

void write_anomalies(Page& page, const std::vector<Anomaly>& anomalies) {
    constexpr std::size_t longest = 12;
    if (!anomalies.empty()) page.heading("About this trace");
    for (const Anomaly& anomaly : std::span(anomalies).first(std::min(longest, anomalies.size()))) {
        const char* lead = anomaly.severity == Severity::loss      ? "  lost:    "
                           : anomaly.severity == Severity::warning ? "  warning: "
                                                                   : "  note:    ";
        const bool once_each = anomaly.count == std::max<std::size_t>(1, anomaly.ranks.size());
        page.line(lead, once_each ? anomaly.message
                                  : fmt::format("{} [{}]", anomaly.message, count_text(anomaly.count, "time")));
    }
    if (anomalies.size() > longest)
        page.line("  ", fmt::format("and {} more, which --json lists", anomalies.size() - longest));
}

}  // namespace

std::string text_report(const Analysis& analysis) {
    const Results& results = analysis.results;
    Page page;
    write_title(page, analysis);
    write_endings(page, results.endings);
    write_findings(page, analysis);
    write_time(page, results);
    write_efficiency(page, results.efficiency);
    write_waits(page, analysis);
    write_causes(page, analysis);
    write_critical_path(page, analysis);
    write_threads(page, analysis);
    for (const CounterSamples& total : results.counter_samples) write_counter_samples(page, total);
    write_probes(page, results.probes);
    for (const bool levels : {false, true}) write_counters(page, analysis, levels);
    write_library(page, results.library);
    write_clocks(page, results.clocks);
    plugins::write_text(page, analysis);
    write_anomalies(page, results.anomalies);
    return page.text();
}

}  // namespace analyzer
