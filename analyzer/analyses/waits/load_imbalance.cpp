// Some ranks have more work than others: always the same ones, or each in its turn.
#include <fmt/core.h>

#include "analyzer/analyses/counters/work.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

std::string consequence(PatternSearch& search, const Blame& blame) {
    // The place names the call already if it is the code before it.
    const bool named = blame.late_call == none<PathId> || search.trace.paths[blame.path].leads_to != none<RegionId>;
    return fmt::format("That {}keeps other ranks waiting for {} in all.",
                       named ? "" : "delays " + search.symbols.call_site(blame.late_call) + ", and ",
                       time_text(blame.waiting));
}

/// `others` is the time of the other ranks there, over that of those at fault.
std::string advice_for(const Region& region, std::size_t at_fault, std::size_t ranks, double others) {
    const bool several = at_fault > 1;
    const char* them = at_fault == ranks ? "the busiest ranks" : several ? "these ranks" : "this rank";
    if (region.kind == RegionKind::openmp && region.name.find("barrier") != std::string::npos)
        return fmt::format("The time goes to the slowest thread of {}: even out the work before this barrier.", them);
    if (at_fault < ranks && others * alone_factor < 1)
        return fmt::format("Make this code faster, or share it out: {} do{} {} of it.", them, several ? "" : "es",
                           others > 0 ? "nearly all" : "all");
    return fmt::format("Move work from {} to the others: divide it by its cost, not by the number of items.", them);
}

Finding overload(PatternSearch& search, const Load& load, const Blame& blame) {
    const auto [theirs, others] = load.split(blame.ranks);
    const bool several = blame.ranks.size() > 1;
    const std::string comparison =
        blame.ranks.size() == search.trace.rank_count()
            ? fmt::format("The busiest rank spends {} there, the average one {}.", time_text(load.most),
                          time_text(load.mean))
            : fmt::format("{} {}{} there, the others {}.", ranks_do(blame.ranks, "spend"), time_text(theirs),
                          several ? " each" : "", others > 0 ? time_text(others) + " on average" : "none");
    return {.kind = "load_imbalance",
            .variant = "static",
            .title = "Load imbalance",
            .message = comparison + " " + consequence(search, blame),
            .advice = advice_for(search.trace.region_of(blame.path), blame.ranks.size(), load.per_rank.size(),
                                 theirs > 0 ? others / theirs : 1)};
}

Finding rotation(PatternSearch& search, const Load& load, const Blame& blame) {
    return {.kind = "load_imbalance",
            .variant = "rotating",
            .title = "Rotating load imbalance",
            .message = fmt::format("The slowest rank changes from step to step, so the totals hide it ({} on average, "
                                   "{} at most). {}",
                                   time_text(load.mean), time_text(load.most), consequence(search, blame)),
            .advice = "Rebalance as the work moves, or synchronize less often so that slow and fast steps even out."};
}

}  // namespace

void find_load_imbalance(PatternSearch& search, const WorkProfile& work) {
    for (const Place& place : search.code()) {
        const Blame blame = search.waiting_caused(place.rows);
        if (!search.matters(blame.cost())) continue;
        const Load load = search.load(place);
        const bool always_the_same = (blame.ranks.size() == 1 && !place.cause) || search.is_overload(place, blame);
        Finding finding = always_the_same ? overload(search, load, blame) : rotation(search, load, blame);
        bool is_same_work = false;
        if (always_the_same) finding.message += work.compare(search, place.rows, blame.ranks, is_same_work);
        if (is_same_work) {
            finding.advice =
                "Moving work would only hide it. Check where these ranks run: a shared core or cache, memory "
                "of another NUMA domain, a lower clock, or data that is slower to compute with, such as denormals.";
        }
        search.report_work(std::move(finding), place, blame);
    }
}

}  // namespace analyzer
