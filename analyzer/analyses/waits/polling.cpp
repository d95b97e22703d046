// Time in Test and Iprobe calls that find nothing.
#include <fmt/core.h>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {

void find_polling(PatternSearch& search) {
    const double polling = search.summary.wait(WaitKind::polling).sum.total();
    if (!search.matters(polling)) return;
    const std::vector<std::uint32_t> causes =
        search.rows_where([](const ProfileRow& row) { return row.delay.total() > 0; });
    const Blame blame = search.waiting_caused(causes, &DelayDetail::in_polling);
    double without_cause = polling;
    for (const std::uint32_t row : causes) without_cause -= seconds(search.detail(search.row(row)).in_polling);

    const WaitingRanks pollers =
        search.waiting_ranks([](const WaitRow& row) { return row.kind == WaitKind::polling ? row.time : 0; });
    Finding finding{.kind = "polling",
                    .title = "Polling",
                    .cost = std::max(0.0, without_cause),
                    .ranks = pollers.ranks,
                    .path = pollers.path,
                    .message = fmt::format("{} {} in all in calls that find nothing.", ranks_do(pollers.ranks, "spend"),
                                           time_text(polling)),
                    .advice = "Do more work between polls, or block in MPI_Wait when there is nothing else to do.",
                    .worst = pollers.worst};
    if (blame.waiting > without_cause) {
        finding.message += fmt::format(" What they poll for is held up by {} on {}.", search.describe(blame.path),
                                       name_ranks(blame.ranks));
        finding.advice = "Shorten or share out the work that holds up the message, or do other work until it comes.";
    }
    search.report(std::move(finding), blame);
}

}  // namespace analyzer
