// mpianalyze export TRACE
#include "analyzer/cli/command.hpp"
#include "analyzer/cli/session.hpp"
#include "analyzer/clocks/export.hpp"
#include "analyzer/read/read.hpp"
#include "analyzer/report/clocks.hpp"

namespace analyzer::cli {
namespace {

void export_synchronized(const std::string& original, const std::string& directory, Session& session) {
    const Settings& settings = session.settings();
    if (settings.window.from || settings.window.to)
        throw UsageError("--otf2 copies every event, so it takes no --from or --to");
    Trace trace = read_trace(session.team(), session.resolve(original), settings);
    settings.progress("synchronizing clocks", 0);
    const Clocks clocks = synchronize_clocks(trace, settings.clocks);
    const std::vector<Anomaly> anomalies = collect_anomalies(trace);
    settings.progress("writing the copy", 0);
    const std::uint64_t unknown = export_otf2(trace, clocks, directory);
    if (!session.team().leads()) return;

    Page page;
    page.line("Wrote ", directory + "/trace.otf2");
    write_clocks(page, clocks);
    session.write("-", page.text());
    for (const Anomaly& anomaly : anomalies) {
        if (anomaly.severity != Severity::note) say(anomaly.message);
    }
    if (unknown > 0)
        say("the copy lacks " + count_text(unknown, "record") + " of kinds that only a newer libotf2 knows");
}

ExitStatus run(const Arguments& arguments, Session& session) {
    const std::optional<std::string> directory = arguments.value("otf2");
    if (!directory) throw UsageError("export needs --otf2 DIR");
    export_synchronized(arguments.operands[0], *directory, session);
    return ExitStatus::success;
}

}  // namespace

Command export_command() {
    return {"export",
            "TRACE --otf2 DIR",
            "Write the trace for other tools, with synchronized clocks",
            1,
            1,
            {
                {"otf2", "DIR", "write DIR/trace.otf2, for Vampir, Scalasca and other OTF2 readers"},
            },
            run};
}

}  // namespace analyzer::cli
