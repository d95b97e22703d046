// A subject of a trace's report: the summary of what followed when its events reached their limit.
#include <fmt/core.h>

#include "analyzer/analyses/efficiency/efficiency.hpp"
#include "analyzer/analyses/summaries/summaries.hpp"
#include "analyzer/core/endings/endings.hpp"
#include "otf2writer/summary.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind unreadable_rest{"unreadable_rest", Severity::loss, "What followed the events is not known:"};

struct Rest {
    std::optional<Duration> from;  // when the first rank's events end
    std::string reason;
    std::unique_ptr<Results> results;  // null if there are no sums
    bool comes_first = false;          // since the events cover little of the run
};

Rest read_rest(Trace& trace, const TraceFile& file, const Settings& settings, Summary& summary, Endings& endings,
               const Efficiency& efficiency, const Findings&) {
    const auto reason_of = [&](RankId rank) {
        return trace.definitions.property(rank, otf2writer::names::rank_property::cut_short);
    };
    const std::vector<Time> ends = per_rank(trace, [&](const Rank& rank) {
        return reason_of(rank.id).empty() ? latest_time : rank.threads[0].extent().end;
    });
    const auto first = std::ranges::min_element(ends);
    if (*first == latest_time || !trace.team.leads()) return {};
    Rest rest{std::max<Duration>(0, *first - trace.extent.begin),
              std::string(reason_of(static_cast<RankId>(first - ends.begin()))), nullptr};
    // The sums of one recording would pass for those of all that were joined.
    if (settings.window.is_set() || !file.joined.empty()) return rest;
    try {
        const std::string path = rest_of(file.anchor);
        if (path.empty()) throw std::runtime_error("trace.rest is missing");
        std::unique_ptr<Results> results = begin_analysis(trace.team, path, settings);
        results->make_all();
        rest.results = std::move(results);
    } catch (const std::runtime_error& failure) {
        trace.anomalies.add(unreadable_rest, 1, std::string(failure.what()) + ".");
        return rest;
    }
    constexpr double least_rest_per_trace = 10;
    rest.comes_first = rest.results->get<JobTimes>().length > least_rest_per_trace * seconds(efficiency.length);
    endings.groups = rest.results->get<Endings>().groups;
    // The count of calls is the one figure that needs no events, so it is of the whole run.
    for (const CallTotal& later : rest.results->get<CallSums>().functions) {
        auto call = std::ranges::find(summary.calls, later.name, &CallTotal::name);
        if (call == summary.calls.end()) call = summary.calls.insert(call, {later.name, 0, 0});
        call->count += later.count;
        call->time += later.time;
    }
    sort_descending(summary.calls, &CallTotal::time);
    return rest;
}

void write_summary_part(Page& page, const Rest& rest) {
    page.heading(fmt::format("---- From {} on ----", time_text(seconds(*rest.from))));
    for (const auto& [position, write] : summary_catalogue().text) write(page, *rest.results);
}

void write_cut(Page& page, const Rest& rest) {
    if (!rest.from) return;
    page.line("", fmt::format("From {} on, the job went on as a summary, because {}.{}", time_text(seconds(*rest.from)),
                              rest.reason,
                              rest.results ? fmt::format(" The report on those {} {} that on the trace.",
                                                         time_text(rest.results->get<JobTimes>().duration),
                                                         rest.comes_first ? "comes before" : "follows")
                                           : ""));
    if (!rest.comes_first) return;
    write_summary_part(page, rest);
    page.heading(fmt::format("---- Until {} ----", time_text(seconds(*rest.from))));
}

void write_rest(Page& page, const Rest& rest) {
    if (rest.results && !rest.comes_first) write_summary_part(page, rest);
}

void write_rest(JsonWriter& json, const Rest& rest) {
    if (rest.from) json.key("summary_from").time(rest.from);
    if (!rest.results || json.abridged) return;
    json.key("summary").object([&] {
        for (const auto& write : summary_catalogue().json) write(json, *rest.results);
    });
}

}  // namespace

void add_rest(Catalogue& all) {
    all.stages.add(read_rest);
    all.add_text(write_cut, Position::opening);
    all.add_json(write_rest);
}

void add_rest_report(Catalogue& all) {
    all.add_text(write_rest, Position::closing);
}

}  // namespace analyzer
