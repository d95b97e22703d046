// Work that one rank does at a time, while others have nothing to do.
#include <fmt/core.h>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

/// Whether `rank` has next to no part in the code where the other ranks spend most of their time.
bool stands_apart(const PatternSearch& search, RankId rank) {
    constexpr int apart_factor = 10;
    Duration most = 0;
    Duration own_there = 0;
    for (const Place& place : search.code()) {
        Duration own = 0;
        Duration others = 0;
        for (const std::uint32_t row : place.rows)
            (search.row(row).rank == rank ? own : others) += search.row(row).time;
        if (others <= most) continue;
        most = others;
        own_there = own;
    }
    return own_there * apart_factor < most / static_cast<Duration>(search.trace.rank_count() - 1);
}

void examine_one_rank(PatternSearch& search, const Place& place, const Blame& blame) {
    constexpr double least_long_term_share = 0.25;
    const auto [own, others] = search.load(place).split(blame.ranks);
    const std::uint32_t rank = number(blame.ranks[0]);
    const bool alone = others < own / alone_factor;
    const bool at_once = seconds(blame.worst.interval.length()) > majority * own;
    const std::string waiting = time_text(blame.waiting);
    Finding finding{.kind = "serialization", .title = "Serialization", .message = "", .advice = ""};
    if (at_once &&
        search.share(blame, [](const ProfileRow& row) { return row.delay.long_term; }) > least_long_term_share) {
        finding.variant = "stall";
        finding.message = fmt::format(
            "Rank {} is held up there once, for {}. The delay passes from rank to rank down "
            "a chain of messages, and they wait for {} in all.",
            rank, time_text(seconds(blame.worst.lost)), waiting);
        finding.advice = "Shorten that step, or spread it over several. Let the rank send what it has before it.";
    } else if (alone && at_once) {
        finding.variant = "serial_part";
        finding.message = fmt::format("Rank {} works there alone for {}, while other ranks wait for {} in all.", rank,
                                      time_text(own), waiting);
        finding.advice = "Share this work among the ranks, or overlap it with theirs. More ranks will not shorten it.";
    } else if (alone && stands_apart(search, blame.ranks[0])) {
        finding.variant = "server";
        finding.message = fmt::format(
            "Rank {} serves the others one at a time and cannot keep up: it spends {} there, "
            "and they wait for {} in all.",
            rank, time_text(own), waiting);
        finding.advice = "Move this work to the ranks that ask for it, hand out larger pieces, or use several servers.";
    } else {
        return;
    }
    search.report_work(std::move(finding), place, blame);
}

}  // namespace

void find_serialization(PatternSearch& search) {
    const auto of_idle_ranks = [&](const ProfileRow& row) { return search.detail(row).of_idle_ranks; };
    for (const Place& place : search.code()) {
        const Blame blame = search.waiting_caused(place.rows);
        if (!search.matters(blame.cost())) continue;
        if (blame.ranks.size() == 1 && search.trace.rank_count() > 2) {
            examine_one_rank(search, place, blame);
        } else if (search.share(blame, of_idle_ranks) > majority && !search.is_overload(place, blame)) {
            search.report({.kind = "serialization",
                           .variant = "turns",
                           .title = "Serialization",
                           .message = fmt::format("The ranks take turns there: one starts only when another has "
                                                  "finished. They wait for {} in all.",
                                                  time_text(blame.waiting)),
                           .advice = "Break the chain: send what the next rank needs before doing the rest, or pass "
                                     "the work on in smaller pieces."},
                          blame);
        }
    }
}

}  // namespace analyzer
