// mpianalyze export TRACE
#include <array>
#include <filesystem>

#include "analyzer/analyses/overview/clocks.hpp"
#include "analyzer/analyses/probes/probes.hpp"
#include "analyzer/apps/session.hpp"
#include "analyzer/export/report.hpp"
#include "analyzer/import/otf2/read.hpp"
#include "analyzer/import/summary/job_summary.hpp"
#include "analyzer/import/symbols/complete_names.hpp"

namespace analyzer::cli {
namespace {

void say_problems(const std::vector<Anomaly>& anomalies) {
    for (const Anomaly& anomaly : anomalies) {
        if (anomaly.severity != Severity::note) say(anomaly.message);
    }
}

void export_synchronized(const std::string& original, const std::string& directory, Session& session) {
    const Settings& settings = session.settings();
    if (settings.window.is_set()) throw UsageError("--otf2 copies every event, so it takes no --from or --to");
    const std::string anchor = session.resolve(original);
    Trace trace = read_trace(session.team(), {anchor}, settings);
    const naming::ArchiveNames names = complete_names(trace, {anchor}, settings);
    settings.progress("synchronizing clocks", 0);
    const Clocks clocks = synchronize_clocks(trace, settings.clocks);
    const std::vector<Anomaly> anomalies = collect_anomalies(trace);
    settings.progress("writing the copy", 0);
    const std::uint64_t unknown = export_otf2(trace, clocks, directory);
    if (!session.team().leads()) return;
    names.copy_to(directory + "/trace.otf2");
    if (const std::filesystem::path rest = rest_of(anchor); !rest.empty())
        std::filesystem::copy_file(rest, std::filesystem::path(directory) / "trace.rest");

    Page page;
    page.line("Wrote ", directory + "/trace.otf2");
    write_clocks(page, clocks);
    session.write("-", page.text());
    say_problems(anomalies);
    if (unknown > 0)
        say("the copy lacks " + count_text(unknown, "record") + " of kinds that only a newer libotf2 knows");
}

void export_for_perfetto(const std::string& trace, const std::string& path, Session& session) {
    const std::unique_ptr<Results> results = session.analyze(trace, [](Results& some) {
        some.make({typeid(CriticalPath), typeid(Clocks), typeid(ProbeTotals), typeid(AnomalyReport)});
    });
    session.write_pieces(path, [&](const Session::Write& write) {
        export_perfetto(results->get<Trace>(), results->get<Symbols>(), write);
    });
    say_problems(results->get<AnomalyReport>().list);
}

void export_folded(const std::string& trace, const std::string& path, Session& session) {
    std::string text;
    session.accept_summaries();
    const std::unique_ptr<Results> results = session.analyze(trace, [&](Results& some) {
        text = folded_stacks(some);
        some.get<AnomalyReport>();
    });
    if (!session.team().leads()) return;
    session.write(path, text);
    if (text.empty()) say("this trace has no CPU samples, so there are no stacks to write");
    say_problems(results->get<AnomalyReport>().list);
}

ExitStatus run_export(const Arguments& arguments, Session& session) {
    const std::optional<std::string> directory = arguments.value("otf2");
    const std::optional<std::string> perfetto = arguments.value("perfetto");
    const std::optional<std::string> folded = arguments.value("folded");
    if (std::ranges::count(std::array{directory.has_value(), perfetto.has_value(), folded.has_value()}, true) != 1)
        throw UsageError("export needs either --otf2 DIR, --perfetto FILE or --folded FILE");
    if (folded) export_folded(arguments.operands[0], *folded, session);
    if (directory) export_synchronized(arguments.operands[0], *directory, session);
    if (perfetto) export_for_perfetto(arguments.operands[0], *perfetto, session);
    return ExitStatus::success;
}

}  // namespace

Command export_command() {
    return {
        "export",
        "TRACE (--otf2 DIR | --perfetto FILE | --folded FILE)",
        "Write the trace for other tools, with synchronized clocks",
        1,
        1,
        {
            {"otf2", "DIR", "write DIR/trace.otf2, for Vampir, Scalasca and other OTF2 readers"},
            {"perfetto", "FILE", "write Chrome trace JSON, with messages as flows and the critical path as a track"},
            {"folded", "FILE", "write the sampled call stacks with their counts, for flame graphs"},
        },
        run_export};
}

}  // namespace analyzer::cli
