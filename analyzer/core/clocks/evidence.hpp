// What the messages and collectives of a trace say about the order of times on different clocks.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/core/clocks/correction.hpp"
#include "analyzer/core/clocks/domains.hpp"
#include "analyzer/core/match/collectives.hpp"
#include "analyzer/core/match/messages.hpp"
#include "analyzer/model/settings.hpp"
#include "sync/pairs.hpp"
#include "sync/repair.hpp"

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

/// A violation is a receive that ends before its send begins, or a member that leaves a collective before one that it
/// needs has entered.
struct Violations {
    std::uint64_t count = 0;
    std::uint64_t within_domains = 0;
    Duration worst_between_domains = 0;

    void add(const Violations& other);
};

/// Each function is collective, makes one or two passes over the trace, and gives the same result on every process.
class Evidence {
public:
    struct Survey {
        Violations violations;
        clocksync::PairSet messages;
        clocksync::PairSet collectives;
    };

    explicit Evidence(const Trace& trace) : trace_(trace) {}

    /// In raw time. It takes only some of the pairs of a large collective, and of dense traffic.
    Survey survey(const Domains& domains) const;
    /// In corrected time. Its pairs are those of the `wanted` sources that are still out of order.
    Survey check(const Domains& domains, const Correction& correction, PairSources wanted = {}) const;

    /// The orderings between domains that have less than `spare` to spare, in corrected time; none if they are too
    /// many to hold. A violation that exceeds its domains' bounds is no fault of the clocks, and is left out.
    std::optional<clocksync::Orderings> close_calls(const Domains& domains, const Correction& correction,
                                                    Duration spare,
                                                    std::span<const std::optional<Duration>> bounds) const;

private:
    template <class MakeVisitor>
    Survey collect(const Domains& domains, const Correction* correction, MakeVisitor make) const;
    template <class MakeVisitor>
    void each_ordering(const Domains& domains, const Correction* correction, MakeVisitor make) const;

    const Trace& trace_;
    // Made by the first pass, since the usual trace needs none.
    mutable std::optional<MessageMatching> messages_;
    mutable std::optional<CollectiveMatching> collectives_;
};

/// The pairs of the recorder's exchange in MPI_Init and MPI_Finalize. Every process has them all.
clocksync::PairSet exchange_pairs(const Definitions& definitions, const Domains& domains);

/// Collective. The pairs of the traced TCP transfers.
clocksync::PairSet tcp_pairs(const Trace& trace, const Domains& domains);

}  // namespace analyzer
