// A receive waits for one message while an earlier one from the same rank is left for later.
#include <fmt/core.h>

#include "analyzer/findings/inquiry.hpp"
#include "analyzer/report/wording.hpp"

namespace analyzer {

void find_wrong_order(Inquiry& inquiry) {
    const Blame blame = inquiry.waiting_caused(
        inquiry.rows_where([](const ProfileRow& row) { return row.delay.total() > 0; }), &DelayDetail::in_wrong_order);
    if (!inquiry.matters(blame.cost())) return;
    const Sufferers receivers = inquiry.sufferers([](const WaitRow& row) { return row.wrong_order; });
    if (receivers.ranks.empty()) return;
    inquiry.report({.kind = "wrong_order",
                    .title = "Messages in the wrong order",
                    .ranks = receivers.ranks,
                    .path = receivers.path,
                    .message = fmt::format("{} there for a message that is held up by {}, though an earlier one from "
                                           "the same sender is ready.",
                                           ranks_do(receivers.ranks, "wait"), inquiry.symbols.describe(blame.path)),
                    .advice = "Receive in the order of sending, or post all receives and take them with MPI_Waitany. "
                              "Work on each message as it arrives.",
                    .worst = receivers.worst},
                   blame);
}

}  // namespace analyzer
