// A receive waits for one message while an earlier one from the same rank is left for later.
#include <fmt/core.h>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {

void find_wrong_order(PatternSearch& search) {
    const Blame blame = search.waiting_caused(
        search.rows_where([](const ProfileRow& row) { return row.delay.total() > 0; }), &DelayDetail::in_wrong_order);
    if (!search.matters(blame.cost())) return;
    const WaitingRanks receivers = search.waiting_ranks([](const WaitRow& row) { return row.wrong_order; });
    if (receivers.ranks.empty()) return;
    search.report({.kind = "wrong_order",
                   .title = "Messages in the wrong order",
                   .ranks = receivers.ranks,
                   .path = receivers.path,
                   .message = fmt::format("{} there for a message that is held up by {}, though an earlier one from "
                                          "the same sender is ready.",
                                          ranks_do(receivers.ranks, "wait"), search.describe(blame.path)),
                   .advice = "Receive in the order of sending, or post all receives and take them with MPI_Waitany. "
                             "Work on each message as it arrives.",
                   .worst = receivers.worst},
                  blame);
}

}  // namespace analyzer
