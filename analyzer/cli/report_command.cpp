// mpianalyze TRACE
#include "analyzer/cli/command.hpp"
#include "analyzer/cli/session.hpp"
#include "analyzer/report/report.hpp"

namespace analyzer::cli {
namespace {

ExitStatus run(const Arguments& arguments, Session& session) {
    const std::unique_ptr<Analysis> analysis = session.analyze(arguments.operands[0]);
    const std::optional<std::string> json = arguments.value("json");
    if (session.team().leads()) {
        if (json != "-") session.write("-", text_report(*analysis));
        if (json) session.write(*json, json_report(*analysis));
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
            {
                {"json", "FILE", "also write the results as JSON; with -, in place of the text"},
            },
            run};
}

}  // namespace analyzer::cli
