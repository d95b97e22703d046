// Sends that cannot finish, because their receives have not been posted.
#include <fmt/core.h>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/analyses/mpit/library.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

/// In an exchange, a sender that no longer waited for the receive would wait for the answer instead.
bool mostly_receive(const Traffic& traffic, const std::vector<RankId>& ranks) {
    constexpr int least_received_per_sent = 2;
    const auto among = [&](RankId rank) { return std::ranges::binary_search(ranks, rank); };
    double balance = 0;
    for (const Flow& flow : traffic.matrix) {
        const auto weight = static_cast<double>(flow.bytes + flow.messages);
        balance += (among(flow.receiver) ? weight : 0) - (among(flow.sender) ? least_received_per_sent * weight : 0);
    }
    return balance > 0;
}

/// The sends on one route that a higher eager limit would have let go, and the waiting that they stand for.
struct Avoidable {
    HeldSends sum{none<RankId>, none<RankId>};
    Blame blame{};
};

Avoidable avoidable_on(const PatternSearch& search, const MpiLibrary& library, const Route& route) {
    IdVector<RankId, Duration> caused(search.trace.rank_count()), avoidable(caused.size());
    Avoidable found;
    Duration most = 0;
    for (const HeldSends& held : library.held_sends) {
        caused[held.receiver] += held.waiting;
        const std::optional<Route>& taken = library.route(search.trace, held.sender, held.receiver);
        if (held.calls == 0 || !taken || taken->variable != route.variable) continue;
        avoidable[held.receiver] += held.avoidable;
        found.sum.avoidable += held.avoidable;
        found.sum.before_work += held.before_work;
        found.sum.calls += held.calls;
        found.sum.smallest = std::min(found.sum.smallest, held.smallest);
        found.sum.largest = std::max(found.sum.largest, held.largest);
        if (held.avoidable >= most) found.sum.path = held.path;
        most = std::max(most, held.avoidable);
    }
    if (most == 0) return found;
    const auto rows = search.rows_where([&](const ProfileRow& row) { return avoidable[row.rank] > 0; });
    found.blame = search.weigh(rows, [&](const ProfileRow& row) {
        return RowCost{scaled(search.detail(row).at_late_receivers, avoidable[row.rank], caused[row.rank]), 0};
    });
    return found;
}

/// Late receivers that a setting of the library would make harmless.
void find_low_eager_limit(PatternSearch& search, const Traffic& traffic, const MpiLibrary& library,
                          const Route& route) {
    const auto [sum, blame] = avoidable_on(search, library, route);
    if (!search.matters(blame.cost())) return;
    constexpr int least_work_one_in = 4;
    const bool little_work = sum.before_work < sum.avoidable / least_work_one_in;
    if (little_work && !mostly_receive(traffic, blame.ranks)) return;
    const std::vector<Setting> settings = route.settings_to_send(sum.largest);
    const bool above = sum.largest > route.limit;
    const std::string sizes = sum.smallest == sum.largest ? count_text(sum.largest)
                                                          : count_text(sum.smallest) + " to " + count_text(sum.largest);
    const std::string reason =
        !above ? "which " + route.name + " hands over only with the receiver's help"
               : fmt::format("just above the eager limit of {} ({}{} bytes)", route.name,
                             route.limit_is_known ? "" : "its own choice, usually about ", count_text(route.limit));
    search.report(
        {.kind = "late_receiver",
         .variant = above ? "eager_limit" : "handover",
         .title = above ? "Late receiver, just above the eager limit" : "Late receiver of small messages",
         .message =
             fmt::format("{} there before {} a receive, which keeps senders waiting for {} in all, mostly in {}. "
                         "The messages have {} bytes, {}.",
                         ranks_do(blame.ranks, "work"), blame.ranks.size() == 1 ? "it posts" : "they post",
                         time_text(blame.waiting), search.symbols.describe(sum.path), sizes, reason),
         .advice = fmt::format("{}, so that these sends return at once, {}. Or post the receive with MPI_Irecv before "
                               "this work.",
                               above ? "Raise the eager limit" : "Have the library copy them",
                               how_to_pass(settings, route.under_open_mpi)),
         .caveat = little_work ? "The senders have little work to go on with, so they may only wait elsewhere." : "",
         .settings = settings},
        blame);
}

}  // namespace

void find_late_receivers(PatternSearch& search, const Traffic& traffic, const MpiLibrary& library) {
    const std::vector<PathTotal>& sends = search.summary.wait(WaitKind::late_receiver).per_path;
    if (sends.empty()) return;
    const std::optional<Route>& near = library.within_node;
    const std::optional<Route>& far = library.between_nodes;
    if (near) find_low_eager_limit(search, traffic, library, *near);
    if (far && (!near || far->variable != near->variable)) find_low_eager_limit(search, traffic, library, *far);
    for (const Place& place : search.code()) {
        const Blame blame = search.waiting_caused(place.rows, &DelayDetail::at_late_receivers);
        if (!search.matters(blame.cost()) || !mostly_receive(traffic, blame.ranks)) continue;
        const bool one = blame.ranks.size() == 1;
        search.report(
            {.kind = "late_receiver",
             .title = "Late receiver",
             .message =
                 fmt::format("{} there before {} a receive, which keeps senders waiting for {} in all{}.",
                             ranks_do(blame.ranks, "work"), one ? "it posts" : "they post", time_text(blame.waiting),
                             sends.size() == 1 ? ", in " + search.symbols.describe(sends[0].path) : ""),
             .advice = "Post the receive with MPI_Irecv before this work, or send with MPI_Isend and wait later."},
            blame);
    }
}

}  // namespace analyzer
