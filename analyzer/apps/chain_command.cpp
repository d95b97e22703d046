// mpianalyze chain
#include "analyzer/apps/session.hpp"
#include "analyzer/export/chain_report.hpp"

namespace analyzer::cli {
namespace {

ExitStatus run_chain(const Arguments& arguments, Session& session) {
    if (session.settings().window.is_set()) throw UsageError("chain takes whole segments, and no --from or --to");
    std::optional<Duration> mtbf;
    if (const std::optional<std::string> text = arguments.value("mtbf")) {
        mtbf = support::parse_duration(*text);
        if (!mtbf || *mtbf <= 0)
            throw UsageError("--mtbf takes the mean time between failures, such as 24h or 7d, not '" + *text + "'");
    }
    std::vector<Segment> segments;
    for (const std::string& trace : arguments.operands)
        session.analyze(trace, [&](Results& results) { segments.push_back(summarize_segment(results, trace)); });
    if (!session.team().leads()) return ExitStatus::success;
    const Chain chain = link_segments(std::move(segments), mtbf);
    const std::optional<std::string> json = arguments.value("json");
    if (json != "-") session.write("-", chain_text(chain));
    if (json) session.write(*json, chain_json(chain));
    return ExitStatus::success;
}

}  // namespace

Command chain_command() {
    return {"chain",
            "TRACE... [OPTION...]",
            "Say what checkpoints, restarts and lost work cost a job that ran in several segments",
            2,
            SIZE_MAX,
            {
                {"mtbf", "TIME", "advise the interval between checkpoints for this mean time between failures: 24h"},
                {"json", "FILE", "also write the results as JSON; with -, in place of the text"},
            },
            run_chain};
}

}  // namespace analyzer::cli
