// mpianalyze TRACE [TRACE...]
#include "analyzer/analyses/plugins/plugins.hpp"
#include "analyzer/apps/query.hpp"
#include "analyzer/apps/session.hpp"
#include "analyzer/core/stages.hpp"
#include "analyzer/export/fleet_report.hpp"
#include "analyzer/export/report.hpp"
#include "analyzer/import/summary/job_summary.hpp"

namespace analyzer::cli {
namespace {

ExitStatus run_report(const Arguments& arguments, Session& session) {
    if (arguments.value("hdf5") == "-") throw UsageError("--hdf5 needs a file, and cannot write to standard output");
    std::optional<html::Report> page = requested_page(arguments, 1);
    plugins::Plugins plugins(arguments.values("plugin"), session.team(), [&](std::string_view warning) {
        session.clear_progress();
        say(warning);
    });
    const patterns::UserPatterns patterns = requested_patterns(arguments, session);
    session.accept_summaries();
    bool has_events = true;
    const std::unique_ptr<Results> results = session.analyze(arguments.operands[0], [&](Results& all) {
        has_events = !is_summary(all.get<TraceFile>().anchor);
        if (!has_events && arguments.has("plugin")) throw needs_events(arguments.operands[0], "--plugin needs them");
        for (const std::string& other : std::span(arguments.operands).subspan(1)) {
            const std::string anchor = session.resolve(other);
            if (!has_events || is_summary(anchor))
                throw needs_events(has_events ? other : arguments.operands[0], "joining recordings needs them");
            all.get<TraceFile>().joined.push_back(anchor);
        }
        all.provide(plugins);
        provide_patterns(all, patterns, arguments);
        all.make_all();
    });
    const std::optional<std::string> json = arguments.value("json");
    if (session.team().leads()) {
        if (json != "-" && arguments.value("html") != "-") session.write("-", text_report(*results));
        if (json) session.write(*json, json_report(*results));
    }
    if (const std::optional<std::string> hdf5 = arguments.value("hdf5")) write_hdf5_report(*results, *hdf5);
    if (page && !has_events) {
        session.write(*arguments.value("html"), summary_page(*results));
    } else if (page) {
        page->add_run(*results, arguments.operands[0]);
        session.write(*arguments.value("html"), page->page());
    }
    return ExitStatus::success;
}

}  // namespace

Command report_command() {
    return {"",
            "TRACE [TRACE...] [OPTION...]",
            "Say what made a run as long as it was. Several recordings are joined by their connections.",
            1,
            SIZE_MAX,
            with_page_options(with_pattern_options({
                {"json", "FILE", "also write the results as JSON; with -, in place of the text"},
                {"hdf5", "FILE", "also write tables of the profile, every wait and message, and the critical path"},
                {"plugin", "FILE[:ARGS]",
                 "add the findings and tables of a plugin, such as trend or ./mine.so:KEY=VALUE", true},
            })),
            run_report};
}

}  // namespace analyzer::cli
