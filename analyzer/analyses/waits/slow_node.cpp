// All ranks of one node take longer than the rest, in every major part of the work.
#include <fmt/core.h>

#include "analyzer/analyses/counters/work.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

constexpr double least_slowdown = 1.1;

/// The range of some ranks' work. The tenth at either end is left out, since one odd rank says nothing of a node.
struct Band {
    double low;
    double high;
};

Band band_of(std::vector<double> values) {
    constexpr int outlier_one_in = 10;
    std::sort(values.begin(), values.end());
    return {values[values.size() / outlier_one_in], values[values.size() - 1 - values.size() / outlier_one_in]};
}

/// The ranks of the node whose least busy rank is the busiest.
std::vector<RankId> slowest_node(const Definitions& definitions, const Load& load) {
    std::vector<std::vector<RankId>> nodes(definitions.nodes.size());
    for (std::uint32_t rank = 0; rank < definitions.ranks.size(); ++rank)
        nodes[definitions.ranks[RankId{rank}].node].push_back(RankId{rank});
    std::vector<RankId> slowest;
    double most = 0;
    for (std::vector<RankId>& ranks : nodes) {
        double least = ranks.empty() ? 0 : load.most;
        for (const RankId rank : ranks) least = std::min(least, load.per_rank[rank]);
        if (least <= most) continue;
        most = least;
        slowest = std::move(ranks);
    }
    return slowest;
}

/// Whether the ranks are alike, and the others too, with a gap between the two.
bool form_a_class(const Load& load, const std::vector<RankId>& ranks) {
    constexpr double widest_band_per_gap = 0.5;
    std::vector<double> theirs;
    std::vector<double> others;
    for (std::uint32_t rank = 0; rank < load.per_rank.size(); ++rank)
        (std::ranges::binary_search(ranks, RankId{rank}) ? theirs : others).push_back(load.per_rank[RankId{rank}]);
    if (theirs.empty() || others.empty()) return false;
    const Band slow = band_of(std::move(theirs));
    const Band rest = band_of(std::move(others));
    return slow.low >= least_slowdown * rest.high &&
           std::max(slow.high - slow.low, rest.high - rest.low) < widest_band_per_gap * (slow.low - rest.high);
}

}  // namespace

void find_slow_node(PatternSearch& search, const WorkProfile& work) {
    constexpr int slowdown_spread = 3;  // by which a major part may be less slow than the whole
    constexpr int major_one_in = 10;
    const Definitions& definitions = search.trace.definitions;
    if (definitions.nodes.size() < 2) return;
    const std::vector<std::uint32_t> rows =
        search.rows_where([&](const ProfileRow& row) { return !search.trace.region_of(row.path).is_call(); });
    const Load load = search.load(rows);
    const std::vector<RankId> ranks = slowest_node(definitions, load);
    if (!form_a_class(load, ranks)) return;
    const auto [theirs, others] = load.split(ranks);

    // More work shows in some of the code, and a slow machine in all of it.
    std::size_t slower_places = 0;
    for (const Place& place : search.code()) {
        double time = 0;
        for (const std::uint32_t row : place.rows) time += seconds(search.row(row).time);
        if (time < load.mean * load.per_rank.size() / major_one_in) continue;
        const auto [here, elsewhere] = search.load(place.rows).split(ranks);
        if (elsewhere <= 0 || here / elsewhere - 1 < (theirs / others - 1) / slowdown_spread) return;
        ++slower_places;
    }
    if (slower_places == 0 || ranks.size() * slower_places < 2) return;

    const double lost_share = 1 - others / theirs;
    const Blame blame = search.weigh(rows, [&](const ProfileRow& row) {
        if (!std::ranges::binary_search(ranks, row.rank)) return RowCost{};
        return RowCost{row.delay.total(), static_cast<Duration>(row.time * lost_share)};
    });
    const std::string& node = definitions.nodes[definitions.ranks[ranks[0]].node];
    bool is_same_work = false;
    const std::string counted = work.compare(search, rows, ranks, is_same_work);
    if (!counted.empty() && !is_same_work) return;
    search.report({.kind = "slow_node",
                   .title = "Slow node",
                   .ranks = ranks,
                   .where = "node " + node,
                   .message = fmt::format("{} {} longer than the ranks of other nodes, in all major parts of the "
                                          "program. Other ranks wait for {} in all.",
                                          ranks_do(ranks, "compute"), percent_text(theirs - others, others),
                                          time_text(blame.waiting)) +
                              counted,
                   .advice = fmt::format("Run once without {}. If the delay goes away, have its clock speed, memory "
                                         "and load checked; if not, these ranks have more work.",
                                         node)},
                  blame);
}

}  // namespace analyzer
