// What the messages and collectives of a trace say about the order of times on different clocks.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "analyzer/core/clocks/correction.hpp"
#include "analyzer/core/clocks/links.hpp"
#include "analyzer/core/match/collectives.hpp"
#include "analyzer/core/match/messages.hpp"
#include "analyzer/model/settings.hpp"
#include "sync/pairs.hpp"
#include "sync/repair.hpp"

namespace analyzer {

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
