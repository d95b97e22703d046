// Collects the pairs between clocks, in memory that does not grow with the square of their number.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/core/clocks/domains.hpp"
#include "sync/pairs.hpp"

namespace analyzer {

/// An empty set with as many windows as that many clocks can afford.
clocksync::PairSet no_pairs(const Domains& domains);

/// Unites the pairs that the ranks find. A link is the traffic from one clock to another.
///
/// All links are kept if they fit in a fixed allowance. Otherwise the pairs are collected a second time, for a sparse
/// choice of links: each clock's busiest in both directions, all of clock 0, and enough others to keep connected what
/// was. Fewer pairs can only widen a bound, so bounds stay true. The choice depends on the trace alone.
///
///     do { for each rank: collector.add(its pairs); } while (collector.needs_another_pass());
class PairCollector {
public:
    PairCollector(const Team& team, const Domains& domains);

    /// Takes all that one rank found. Threads must take turns, in any order.
    void add(const clocksync::PairSet& pairs);
    /// Collective. Once it is false, `add` does nothing.
    bool needs_another_pass();
    /// The same on every process. Its count includes the pairs of links that were left out.
    clocksync::PairSet take() { return std::move(pairs_); }

private:
    enum class Pass : std::uint8_t { all_links, too_many_links, chosen_links, done };

    struct LinkUse {
        ClockId from;
        ClockId to;
        std::uint64_t pairs;
        std::uint64_t most_of_a_rank;
    };

    void count(const LinkUse& use);
    std::vector<LinkUse> uses() const;
    void keep_best_links();

    const Team& team_;
    std::size_t clocks_;
    Pass pass_ = Pass::all_links;
    clocksync::PairSet pairs_;
    FlatMap<std::uint64_t, LinkUse> links_;
    std::uint64_t size_ = 0;        // of all links, in hull corners
    std::size_t links_chosen_ = 0;  // by the last `keep_best_links`
};

}  // namespace analyzer
