// Sends that cannot finish, because their receives have not been posted.
#include <fmt/core.h>

#include "analyzer/findings/inquiry.hpp"
#include "analyzer/report/wording.hpp"

namespace analyzer {
namespace {

/// In an exchange, a sender that no longer waited for the receive would wait for the answer instead.
bool mostly_receive(const Traffic& traffic, const std::vector<RankId>& ranks) {
    const auto among = [&](RankId rank) { return std::binary_search(ranks.begin(), ranks.end(), rank); };
    double balance = 0;
    for (const Flow& flow : traffic.matrix) {
        const auto weight = static_cast<double>(flow.bytes + flow.messages);
        balance += (among(flow.receiver) ? weight : 0) - (among(flow.sender) ? 2 * weight : 0);
    }
    return balance > 0;
}

}  // namespace

void find_late_receivers(Inquiry& inquiry) {
    const std::vector<PathTotal>& sends = inquiry.results.summary.wait(WaitKind::late_receiver).per_path;
    if (sends.empty()) return;
    for (const Place& place : inquiry.code()) {
        const Blame blame = inquiry.waiting_caused(place.rows, &DelayDetail::at_late_receivers);
        if (!inquiry.matters(blame.cost()) || !mostly_receive(inquiry.results.traffic, blame.culprits)) continue;
        const bool one = blame.culprits.size() == 1;
        inquiry.report(
            {.kind = "late_receiver",
             .title = "Late receiver",
             .message =
                 fmt::format("{} there before {} a receive, which keeps senders waiting for {} in all{}.",
                             ranks_do(blame.culprits, "work"), one ? "it posts" : "they post", time_text(blame.waiting),
                             sends.size() == 1 ? ", in " + inquiry.symbols.describe(sends[0].path) : ""),
             .advice = "Post the receive with MPI_Irecv before this work, or send with MPI_Isend and wait later."},
            blame);
    }
}

}  // namespace analyzer
