// Runs the patterns of all subjects, judges the run, and reports what they found.
#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/efficiency/efficiency.hpp"
#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/analyses/findings/user_findings.hpp"
#include "analyzer/analyses/logs/beside.hpp"
#include "analyzer/core/clocks/clocks.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

/// A run whose findings all cost less than this part of it may be called balanced.
constexpr double small_share = 0.05;

/// A finding is in doubt if the clocks' errors could make up its worst instance, and half of its cost.
void doubt_if_within_clock_error(Finding& finding, const Clocks& clocks) {
    const std::optional<Duration> bound = clocks.bound();
    if (seconds(clocks.uncertain_waiting) < majority * finding.cost || (bound && finding.worst.lost > 2 * *bound))
        return;
    if (!finding.caveat.empty()) finding.caveat += ' ';
    finding.caveat += bound ? fmt::format("This is within the uncertainty of the clocks, each up to {} off.",
                                          time_text(seconds(*bound)))
                            : "This may come from the clocks, whose error has no bound.";
}

double gain_of(const Finding& finding, const Trace& trace) {
    return finding.gain > 0 ? finding.gain : finding.cost / static_cast<double>(trace.rank_count());
}

/// Gives a verdict on a run that has no findings, or is efficient and has only small ones.
void judge(const PatternSearch& search, const Efficiency& efficiency, Findings& findings) {
    constexpr int too_short_factor = 10;
    constexpr double healthy_efficiency = 0.9;
    if (!findings.list.empty() && (efficiency.parallel < healthy_efficiency ||
                                   gain_of(findings.list[0], search.trace) >= small_share * seconds(search.length)))
        return;
    findings.list.clear();
    const std::string computing = percent_text(efficiency.parallel, 1);
    if (efficiency.length <= 0) {
        findings.verdict = "There is nothing to judge: no time was recorded between the start and the end of MPI.";
    } else if (mpi_rank_count(search.trace.definitions) < search.trace.rank_count()) {
        findings.verdict =
            "Nothing holds this run up for long. To make it faster, shorten what is on the critical path.";
    } else if (search.summary.calls.empty()) {
        findings.verdict = "There are no MPI calls to judge. The critical path shows where the time goes.";
    } else if (efficiency.parallel >= healthy_efficiency) {
        findings.healthy = true;
        findings.verdict = fmt::format(
            "This run is balanced: its ranks work outside MPI for {} of the time, and nothing holds them up for long. "
            "To "
            "make it faster, speed up the code on the critical path.",
            computing);
    } else if (efficiency.length * too_short_factor < search.recorded_length()) {
        findings.verdict = fmt::format("This run is too short to judge: {} lie between the start and the end of MPI.",
                                       time_text(seconds(efficiency.length)));
    } else {
        findings.verdict = fmt::format(
            "No single cause stands out, though the ranks work outside MPI for only {} of the time. The lists below "
            "show where "
            "the rest goes.",
            computing);
    }
}

/// Every one of them is listed. Small ones leave the verdict standing, as they would if they were the analyzer's own.
void add_user_findings(const PatternSearch& search, const UserFindings& users, Findings& findings) {
    if (users.list.empty()) return;
    findings.list.insert(findings.list.end(), users.list.begin(), users.list.end());
    std::stable_sort(
        findings.list.begin() + (search.failure ? 1 : 0), findings.list.end(),
        [&](const Finding& a, const Finding& b) { return gain_of(a, search.trace) > gain_of(b, search.trace); });
    if (users.list[0].cost < small_share * search.rank_time()) return;
    findings.verdict.clear();
    findings.healthy = false;
}

/// Tries each pattern of the catalogue. The findings are the leader's.
Findings find_problems(Results& results, const Catalogue& all, const Trace& trace, Symbols& symbols,
                       const Profile& profile, const Summary& summary, const DelayCosts& costs,
                       const SampledCauses& causes, const Efficiency& efficiency, const Clocks& clocks,
                       const UserFindings& users, const Settings& settings) {
    for (const auto& [cause, find] : all.patterns) results.make(find.needs());
    settings.progress("looking for what to fix", 0);
    Findings findings;
    if (trace.team.leads()) {
        PatternSearch search(trace, symbols, profile, summary, costs, causes, efficiency.length);
        for (const auto& [cause, find] : all.patterns) {
            if (efficiency.length > 0 || cause == Cause::failure) find(search, results);
        }
        findings.list = search.take_findings();
        for (Finding& finding : findings.list) doubt_if_within_clock_error(finding, clocks);
        std::ranges::stable_sort(findings.list, std::greater(),
                                 [&](const Finding& one) { return gain_of(one, trace); });
        judge(search, efficiency, findings);
        findings.list.insert(findings.list.end(), search.risks.begin(), search.risks.end());
        // Whatever it cost until the job was stopped, nothing else matters as much.
        if (search.failure) findings.list.insert(findings.list.begin(), *search.failure);
        if (!findings.list.empty()) {
            findings.verdict.clear();
            findings.healthy = false;
        }
        add_user_findings(search, users, findings);
    }
    return findings;
}

constexpr std::size_t most_findings_in_text = 3;

/// If all ranks shared the time that is won back, the run would be this much shorter.
double gain_of(const Finding& finding, const Trace& trace, const Efficiency& efficiency) {
    return std::min(gain_of(finding, trace), seconds(efficiency.length));
}

void write_finding(JsonWriter& json, const Finding& finding, const Trace& trace, const Efficiency& efficiency) {
    json.key("kind").value(finding.kind);
    if (!finding.variant.empty()) json.key("variant").value(finding.variant);
    json.key("title").value(finding.title);
    json.key("cost").value(finding.cost);
    json.key("gain").value(gain_of(finding, trace, efficiency));
    if (finding.gain_if_removed > 0) json.key("gain_if_removed").value(finding.gain_if_removed);
    json.key("ranks").values(finding.ranks);
    json.key("where").value(finding.where);
    write_stack(json, finding.stack);
    if (!finding.source.file.empty()) {
        json.key("file").value(finding.source.file);
        json.key("line").value(finding.source.line);
    }
    if (!finding.file.empty()) json.key("path").value(finding.file);
    json.key("message").value(finding.message);
    json.key("advice").value(finding.advice);
    if (!finding.settings.empty()) {
        json.key("settings").objects(finding.settings, [&](const Setting& setting) {
            json.key("name").value(setting.name);
            json.key("value").value(setting.value);
            json.key("environment").value(setting.environment);
        });
    }
    if (!finding.caveat.empty()) json.key("caveat").value(finding.caveat);
    if (finding.worst.rank == none<RankId>) return;
    json.key("worst").object([&] {
        json.key("rank").value(finding.worst.rank);
        json.key("from").time(finding.worst.interval.begin - trace.extent.begin);
        json.key("to").time(finding.worst.interval.end - trace.extent.begin);
    });
}

void write_findings(Page& page, const Trace& trace, const Efficiency& efficiency, const Findings& findings,
                    const Logs& logs) {
    if (!findings.verdict.empty()) page.heading(findings.verdict);
    if (findings.list.empty()) return;
    // A finding without a cost is a risk, which its place in the list does not measure. Each user's pattern shows its
    // costliest row.
    std::map<std::string_view, std::size_t> first_of_kind;
    for (std::size_t at = 0; at < findings.list.size(); ++at) {
        if (findings.list[at].variant == user_variant) first_of_kind.emplace(findings.list[at].kind, at);
    }
    const auto is_shown = [&](std::size_t at) {
        const Finding& finding = findings.list[at];
        return at < most_findings_in_text ||
               (finding.variant == user_variant ? first_of_kind[finding.kind] == at : finding.cost == 0);
    };
    std::size_t shown = 0;
    for (std::size_t at = 0; at < findings.list.size(); ++at) shown += is_shown(at) ? 1 : 0;
    page.heading(shown == findings.list.size()
                     ? "Most worth fixing"
                     : fmt::format("Most worth fixing ({} of {}; --json has all)", shown, findings.list.size()));
    for (std::size_t at = 0; at < findings.list.size(); ++at) {
        if (!is_shown(at)) continue;
        const Finding& finding = findings.list[at];
        const double gain = gain_of(finding, trace, efficiency);
        const std::string won = fmt::format(", a fix gains {} of the run ({})",
                                            percent_text(gain, seconds(efficiency.length)), time_text(gain));
        // The analyzer's own messages name their ranks.
        const bool names_ranks = finding.variant == user_variant && !finding.ranks.empty();
        page.line(fmt::format("  {}. ", at + 1),
                  fmt::format("{}{}{}{}{}", finding.title, names_ranks ? " (" + name_ranks(finding.ranks) + ")" : "",
                              finding.cost == 0 || finding.kind == "deadlock" ? "" : won,
                              finding.where.empty() ? "" : ": ", finding.where));
        page.line("     ", finding.caveat.empty() ? finding.message : finding.message + " " + finding.caveat);
        if (const Occurrence& worst = finding.worst; worst.rank != none<RankId>)
            write_lines_beside(page, trace, logs, worst.rank, worst.interval);
        page.line("     Try: ", finding.advice);
        if (finding.gain_if_removed <= 0) continue;
        const auto share = [&](double time) { return percent_text(time, seconds(efficiency.length)); };
        page.line("     Gain: ",
                  fmt::format("{} if the ranks shared this work evenly, and up to {} if it took no time.", share(gain),
                              share(finding.gain_if_removed)));
    }
}

void write_findings(JsonWriter& json, const Trace& trace, const Efficiency& efficiency, const Findings& findings,
                    const FindingList& listed, const Logs& logs) {
    json.key("findings").objects(listed, [&](const ListedFinding& entry) {
        write_finding(json, *entry.finding, trace, efficiency);
        if (const Occurrence& worst = entry.finding->worst; worst.rank != none<RankId>)
            write_lines_beside(json, trace, logs, worst.rank, worst.interval);
        if (!entry.plugin.empty()) json.key("plugin").value(entry.plugin);
    });
    json.key("healthy").value(findings.healthy);
}

struct FindingRow {
    std::string_view kind, plugin, title, ranks, where, message, advice;
    double cost;
};

const Table<FindingRow> findings_table(
    "findings", "Each finding, the costliest first.",
    {{"kind", &FindingRow::kind, Unit::text, "Which pattern it is"},
     {"plugin", &FindingRow::plugin, Unit::text, "The plugin that found it; empty for the analyzer's own"},
     {"title", &FindingRow::title, Unit::text, "Its name in the report"},
     {"cost", &FindingRow::cost, Unit::seconds, "The time lost, summed over the ranks"},
     {"ranks", &FindingRow::ranks, Unit::text, "The ranks at fault"},
     {"where", &FindingRow::where, Unit::text, "The code or the resource at fault"},
     {"message", &FindingRow::message, Unit::text, "What was seen"},
     {"advice", &FindingRow::advice, Unit::text, "What to try"}});

void write_findings(TableSink& sink, const FindingList& listed) {
    sink.stream(findings_table, [&](const auto& add) {
        for (const auto& [one, plugin] : listed) {
            const std::string ranks = one->ranks.empty() ? "" : name_ranks(one->ranks);
            add({one->kind, plugin, one->title, ranks, one->where, one->message, one->advice, one->cost});
        }
    });
}

}  // namespace

void write_stack(JsonWriter& json, const std::vector<SourceLocation>& stack) {
    json.key("stack").objects(stack, [&](const SourceLocation& frame) {
        json.key("function").value(frame.name());
        json.key("module").value(frame.module);
        if (frame.file.empty()) return;
        json.key("file").value(frame.file);
        json.key("line").value(frame.line);
    });
}

void add_findings(Catalogue& all) {
    all.stages.add(find_problems);
    all.add_text(write_findings);
    all.add_json(write_findings);
    all.add_tables({&findings_table}, write_findings);
}

}  // namespace analyzer
