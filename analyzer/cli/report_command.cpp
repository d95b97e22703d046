// mpianalyze TRACE
#include "analyzer/cli/command.hpp"
#include "analyzer/cli/page_options.hpp"
#include "analyzer/cli/session.hpp"
#include "analyzer/plugins/plugins.hpp"
#include "analyzer/report/report.hpp"

namespace analyzer::cli {
namespace {

ExitStatus run_report(const Arguments& arguments, Session& session) {
    if (arguments.value("hdf5") == "-") throw UsageError("--hdf5 needs a file, and cannot write to standard output");
    std::optional<html::Report> page = requested_page(arguments, 1);
    plugins::Plugins plugins(arguments.values("plugin"), session.team(), [&](std::string_view warning) {
        session.clear_progress();
        say(warning);
    });
    const std::unique_ptr<Analysis> analysis = session.analyze(arguments.operands[0]);
    plugins.run(*analysis, session.settings().progress);
    session.clear_progress();
    const std::optional<std::string> json = arguments.value("json");
    if (session.team().leads()) {
        if (json != "-" && arguments.value("html") != "-") session.write("-", text_report(*analysis));
        if (json) session.write(*json, json_report(*analysis));
    }
    if (const std::optional<std::string> hdf5 = arguments.value("hdf5")) write_hdf5_report(*analysis, *hdf5);
    if (page) {
        page->add_run(*analysis, arguments.operands[0]);
        session.write(*arguments.value("html"), page->page());
    }
    return ExitStatus::success;
}

}  // namespace

Command report_command() {
    return {"",
            "TRACE [OPTION...]",
            "Say what made a run as long as it was",
            1,
            1,
            with_page_options({
                {"json", "FILE", "also write the results as JSON; with -, in place of the text"},
                {"hdf5", "FILE", "also write tables of the profile, every wait and message, and the critical path"},
                {"plugin", "FILE[:ARGS]",
                 "add the findings and tables of a plugin, such as trend or ./mine.so:KEY=VALUE", true},
            }),
            run_report};
}

}  // namespace analyzer::cli
