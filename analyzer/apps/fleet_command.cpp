// mpianalyze fleet DIR
#include "analyzer/apps/session.hpp"
#include "analyzer/export/fleet_report.hpp"

namespace analyzer::cli {
namespace {

ExitStatus run_fleet(const Arguments& arguments, Session& session) {
    if (session.settings().window.is_set()) throw UsageError("fleet takes whole jobs, and no --from or --to");
    if (arguments.has("distributed")) throw UsageError("fleet runs in one process, and takes no --distributed");
    const std::optional<std::string> json = arguments.value("json"), page = arguments.value("html");
    if (json && json == page) throw UsageError("--html and --json need different files");
    const Fleet fleet =
        survey_fleet(arguments.operands[0], session.team(), session.settings(), session.scratch_parent());
    if (fleet.jobs.empty() && fleet.unread.empty())
        throw std::runtime_error("there is no recording below " + arguments.operands[0]);
    if (session.outputs().replaces_a_file()) {
        for (const FleetJob& job : fleet.jobs) session.outputs().protect_trace(job.path + "/trace.otf2");
    }
    if (json != "-" && page != "-") session.write("-", fleet_text(fleet));
    if (json) session.write(*json, fleet_json(fleet));
    if (page) session.write(*page, fleet_page(fleet));
    return ExitStatus::success;
}

}  // namespace

Command fleet_command() {
    return {"fleet",
            "DIR [OPTION...]",
            "Rank the jobs and programs below DIR by the core-hours that they lost",
            1,
            1,
            {
                {"json", "FILE", "also write the results as JSON; with -, in place of the text"},
                {"html", "FILE", "also write a page for a browser; with -, in place of the text"},
            },
            run_fleet};
}

}  // namespace analyzer::cli
