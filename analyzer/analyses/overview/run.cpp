// What opens and closes a report: the run as a whole, and the anomalies of its trace.
#include <fmt/format.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/core/endings/endings.hpp"

namespace analyzer {
namespace {

constexpr int schema = 1;

void write_title(Page& page, const Trace& trace, const Profile& profile, const AnomalyReport& anomalies) {
    const Definitions& definitions = trace.definitions;
    const std::string& program = definitions.regions[program_region].name;
    const std::size_t threads = definitions.cpu_threads();
    page.heading(fmt::format("{}: {}{} on {}, {}, {}", program.starts_with('(') ? definitions.anchor : program,
                             count_text(trace.rank_count(), "rank"),
                             threads > trace.rank_count() ? " with " + count_text(threads, "thread") : "",
                             count_text(definitions.nodes.size(), "node"), time_text(seconds(trace.extent.length())),
                             count_text(profile.events, "event")));
    if (trace.window != trace.extent) {
        page.line("", fmt::format("Everything here is from {} to {}.",
                                  time_text(seconds(trace.window.begin - trace.extent.begin)),
                                  time_text(seconds(trace.window.end - trace.extent.begin))));
    }
    if (!anomalies.complete)
        page.line("", "This trace is INCOMPLETE, and so are the figures. The last section says what is missing.");
}

void write_run(JsonWriter& json, const Trace& trace, const Profile& profile, const Summary& summary,
               const AnomalyReport& anomalies) {
    json.key("schema").value(schema);
    json.key("program").value(trace.definitions.regions[program_region].name);
    json.key("ranks").value(trace.rank_count());
    json.key("threads").value(trace.definitions.cpu_threads());
    json.key("nodes").value(trace.definitions.nodes.size());
    json.key("events").value(profile.events);
    json.key("duration").time(trace.window.length());
    json.key("window").times({trace.window.begin - trace.extent.begin, trace.window.end - trace.extent.begin});
    json.key("complete").value(anomalies.complete);
    json.key("time").object([&] {
        json.key("computing").value(summary.computing);
        json.key("communicating").value(summary.communicating);
        json.key("waiting").value(summary.waiting);
        json.key("starting_and_ending").value(summary.starting_and_ending);
    });
}

AnomalyReport report_anomalies(Trace& trace, const Symbols& symbols, const Endings&) {
    symbols.report_problems(trace.anomalies);
    AnomalyReport report{collect_anomalies(trace)};
    report.complete = report.list.empty() || report.list[0].severity != Severity::loss;
    return report;
}

void write_anomalies(Page& page, const AnomalyReport& report) {
    const std::vector<Anomaly>& anomalies = report.list;
    constexpr std::size_t longest = 12;
    if (!anomalies.empty()) page.heading("About this trace");
    for (const Anomaly& anomaly : first_few(anomalies, longest)) {
        const char* lead = anomaly.severity == Severity::loss      ? "  lost:    "
                           : anomaly.severity == Severity::warning ? "  warning: "
                                                                   : "  note:    ";
        const bool once_each = anomaly.count == std::max<std::size_t>(1, anomaly.ranks.size());
        page.line(lead, once_each ? anomaly.message
                                  : fmt::format("{} [{}]", anomaly.message, count_text(anomaly.count, "time")));
    }
    page.count_the_rest(anomalies.size(), longest);
}

void write_anomalies(JsonWriter& json, const AnomalyReport& report) {
    json.key("anomalies").objects(report.list, [&](const Anomaly& anomaly) {
        json.key("kind").value(anomaly.kind);
        json.key("severity")
            .value(anomaly.severity == Severity::loss      ? "loss"
                   : anomaly.severity == Severity::warning ? "warning"
                                                           : "note");
        json.key("count").value(anomaly.count);
        json.key("ranks").values(anomaly.ranks);
        json.key("message").value(anomaly.message);
    });
}

const Table<Anomaly> anomalies_table("anomalies", "Each thing that was lost, doubtful or absent in the trace.",
                                     {
                                         {"kind", &Anomaly::kind, Unit::text, "What it is"},
                                         {"count", &Anomaly::count, Unit::count, "How often it was seen"},
                                         {"message", &Anomaly::message, Unit::text, "The report's sentence on it"},
                                     });

void write_anomalies(TableSink& sink, const AnomalyReport& report) {
    sink.write(anomalies_table, report.list);
}

}  // namespace

void add_run(Catalogue& all) {
    all.add_text(write_title, Position::opening);
    all.add_json(write_run);
}

void add_anomalies(Catalogue& all) {
    all.stages.add(report_anomalies);
    all.add_text(write_anomalies, Position::closing);
    all.add_json(write_anomalies);
    all.add_tables({&anomalies_table}, write_anomalies);
}

}  // namespace analyzer
