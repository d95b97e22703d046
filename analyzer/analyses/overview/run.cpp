// The run as a whole: its size, its profile, and the anomalies of its trace.
#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/core/endings/endings.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

constexpr int schema = 1;

void write_title(Page& page, const Trace& trace, const Profile& profile, const AnomalyReport& anomalies) {
    const Definitions& definitions = trace.definitions;
    const std::string& program = definitions.regions[program_region].name;
    const std::size_t threads = definitions.cpu_threads();
    page.heading(fmt::format("{}: {}{} on {}, {}, {}", program.starts_with('(') ? definitions.anchor : program,
                             has_mpi_ranks(definitions) ? count_text(trace.rank_count(), "rank")
                             : trace.rank_count() == 1  ? "1 process"
                                                        : fmt::format("{} processes", trace.rank_count()),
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

void write_run(JsonWriter& json, const Trace& trace, const Profile& profile, const AnomalyReport& anomalies) {
    json.key("schema").value(schema);
    json.key("mode").value(trace.definitions.anchor.ends_with(".compact") ? "compact" : "trace");
    json.key("program").value(trace.definitions.regions[program_region].name);
    json.key("ranks").value(trace.rank_count());
    json.key("threads").value(trace.definitions.cpu_threads());
    json.key("nodes").value(trace.definitions.nodes.size());
    json.key("events").value(profile.events);
    json.key("duration").time(trace.window.length());
    json.key("window").times({trace.window.begin - trace.extent.begin, trace.window.end - trace.extent.begin});
    json.key("complete").value(anomalies.complete);
}

AnomalyReport report_anomalies(Trace& trace, const Symbols& symbols, const Endings&) {
    symbols.report_problems(trace.anomalies);
    AnomalyReport report{collect_anomalies(trace)};
    report.complete = report.list.empty() || report.list[0].severity != Severity::loss;
    return report;
}

void write_anomalies(Page& page, const AnomalyReport& report) {
    constexpr std::size_t longest = 12;
    if (!report.list.empty()) page.heading("About this trace");
    page.list(report.list, longest, [&](const Anomaly& anomaly) {
        constexpr std::array leads{"  lost:    ", "  warning: ", "  note:    "};
        const char* lead = leads.at(static_cast<std::size_t>(anomaly.severity));
        const bool once_each = anomaly.count == std::max<std::size_t>(1, anomaly.ranks.size());
        page.line(lead, once_each ? anomaly.message
                                  : fmt::format("{} [{}]", anomaly.message, count_text(anomaly.count, "time")));
    });
}

void write_anomalies(JsonWriter& json, const AnomalyReport& report) {
    constexpr std::array severities{"loss", "warning", "note"};
    json.key("anomalies").objects(report.list, [&](const Anomaly& anomaly) {
        json.key("kind").value(anomaly.kind);
        json.key("severity").value(severities.at(static_cast<std::size_t>(anomaly.severity)));
        json.key("count").value(anomaly.count);
        json.key("ranks").values(anomaly.ranks);
        json.key("message").value(anomaly.message);
    });
}

const Table<Anomaly> anomalies_table("anomalies", "Each thing that was lost, doubtful or absent in the trace.",
                                     {{"kind", &Anomaly::kind, Unit::text, "What it is"},
                                      {"count", &Anomaly::count, Unit::count, "How often it was seen"},
                                      {"message", &Anomaly::message, Unit::text, "The report's sentence on it"}});

void write_anomalies(TableSink& sink, const AnomalyReport& report) {
    sink.write(anomalies_table, report.list);
}

struct PathRow {
    PathId path, parent;
    std::string region, description, function, file;
    std::uint32_t line;
};

const Table<PathRow> call_paths_table("call_paths", "Each call path.",
                                      {{"path", &PathRow::path, Unit::id, "Its number"},
                                       {"parent", &PathRow::parent, Unit::id, "The path of its caller"},
                                       {"region", &PathRow::region, Unit::text, "Its innermost region"},
                                       {"description", &PathRow::description, Unit::text, "Its name in the report"},
                                       {"function", &PathRow::function, Unit::text,
                                        "The function of its call site, or its own"},
                                       {"file", &PathRow::file, Unit::text, "The source file of that place"},
                                       {"line", &PathRow::line, Unit::id, "The line there; 0 if it is not known"}});

struct ThreadProfileRow {
    RankId rank;
    std::uint32_t thread;
    PathId path;
    std::string_view region;
    std::uint64_t visits;
    Duration time, waiting, on_path, short_term, long_term;
};

const Table<ThreadProfileRow> profile_table(
    "profile", "Each thread and call path.",
    {{"rank", &ThreadProfileRow::rank, Unit::id, rank_meaning},
     {"thread", &ThreadProfileRow::thread, Unit::id, thread_meaning},
     {"path", &ThreadProfileRow::path, Unit::id, path_meaning},
     {"region", &ThreadProfileRow::region, Unit::text, "Its innermost region"},
     {"visits", &ThreadProfileRow::visits, Unit::count, "How often it was entered"},
     {"time", &ThreadProfileRow::time, Unit::seconds, "Time in it, without callees"},
     {"waiting", &ThreadProfileRow::waiting, Unit::seconds, "The part spent waiting"},
     {"on_path", &ThreadProfileRow::on_path, Unit::seconds, "The part on the critical path"},
     {"short_term_delay", &ThreadProfileRow::short_term, Unit::seconds, "The waiting that it caused directly"},
     {"long_term_delay", &ThreadProfileRow::long_term, Unit::seconds, "The waiting that this caused in turn"}});

void write_call_paths(TableSink& sink, const Trace& trace, Symbols& symbols) {
    if (!trace.team.leads()) return;
    std::vector<PathRow> paths;
    for (PathId id{}; number(id) < trace.paths.size(); id = PathId{number(id) + 1}) {
        const SourceLocation place = symbols.locate(id);
        paths.push_back({id, trace.paths[id].parent, trace.region_of(id).name, symbols.describe(id), place.function,
                         place.file, place.line});
    }
    sink.write(call_paths_table, paths);
}

void write_profile(TableSink& sink, const Trace& trace, const Profile& profile) {
    ThreadProfileRow widest{};
    for (const CallPath& path : trace.paths) {
        const std::string& region = trace.definitions.regions[path.region].name;
        if (region.size() > widest.region.size()) widest.region = region;
    }
    const auto each_row = [&](const auto& add) {
        for (const ProfileRow& row : profile.rows) {
            add({row.rank, trace.definitions.index_in_rank(row.thread), row.path, trace.region_of(row.path).name,
                 row.visits, row.time, row.waiting, row.on_path, row.delay.short_term, row.delay.long_term});
        }
    };
    sink.stream(profile_table, each_row, widest);
}

}  // namespace

void add_run(Catalogue& all) {
    all.add_text(write_title, Position::opening);
    all.add_json(write_run);
    all.add_tables({&call_paths_table}, write_call_paths);
    all.add_tables({&profile_table}, write_profile);
}

void add_anomalies(Catalogue& all) {
    all.stages.add(report_anomalies);
    all.add_text(write_anomalies, Position::closing);
    all.add_json(write_anomalies);
    all.add_tables({&anomalies_table}, write_anomalies);
}

}  // namespace analyzer
