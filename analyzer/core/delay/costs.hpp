// Shares waiting time among the delays that caused it.
#pragma once

#include <array>
#include <vector>

#include "analyzer/core/delay/comparison.hpp"

namespace analyzer {

using FixedPoint = unsigned __int128;
inline constexpr int fraction_bits = 56;

/// Waiting time, of which each delay of one wait state gets the share `delay / whole`.
struct Cost {
    Duration amount;
    Duration whole;
    std::uint64_t first_delay;
    ThreadId cause;
    std::uint32_t delays;
    WaitTraits traits;
};

enum class Term : std::uint8_t { short_term, long_term };

/// Adds costs of one term to a thread's DelayCost and DelayDetail.
class CostSums {
public:
    /// A call path has a sum for the term, and one for each of the WaitTraits.
    static constexpr std::size_t count = 8;

    CostSums(Thread& thread, IdVector<NodeId, DelayDetail>& details, Term term)
        : costs_(thread.delay_costs), details_(details), term_(term) {}

    /// The shares are rounded so that their errors do not add up. A short-term cost comes with its `interval`.
    template <class Delays>
    void charge(const Cost& cost, Delays& delays, Interval interval = {}) {
        const std::array<bool, count> counts = counts_in(cost.traits);
        Duration delay_so_far = 0;
        Duration charged = 0;
        for (std::uint64_t at = cost.first_delay; at < cost.first_delay + cost.delays; ++at) {
            const Delay delay = delays[at];
            delay_so_far += delay.time;
            const Duration share = scaled(cost.amount, delay_so_far, cost.whole) - charged;
            charged += share;
            const std::array<Duration*, count> sums = sums_of(delay.node);
            for (std::size_t sum = 0; sum < count; ++sum) *sums[sum] += counts[sum] ? share : 0;
            DelayDetail& detail = details_[delay.node];
            if (term_ == Term::long_term || share <= detail.worst) continue;
            detail.worst = share;
            detail.worst_interval = interval;
        }
    }

private:
    friend class IncrementalCosts;

    // These two list the sums in the same order.
    static std::array<bool, count> counts_in(WaitTraits wait) {
        return {true,         wait.at_collective, wait.late_receiver, wait.wrong_order,
                wait.polling, wait.idle,          wait.among_threads, wait.at_thread_barrier};
    }
    std::array<Duration*, count> sums_of(NodeId node) {
        DelayCost& cost = costs_[node];
        DelayDetail& detail = details_[node];
        return {term_ == Term::short_term ? &cost.short_term : &cost.long_term,
                &cost.at_collectives,
                &detail.at_late_receivers,
                &detail.in_wrong_order,
                &detail.in_polling,
                &detail.of_idle_ranks,
                &detail.among_threads,
                &detail.at_thread_barriers};
    }

    IdVector<NodeId, DelayCost>& costs_;
    IdVector<NodeId, DelayDetail>& details_;
    Term term_;
};

/// Charges a series of wait states that have most of their delays in common, in time that depends only on the changes.
///
/// A state charges each delay at the same rate, `amount / whole`. So while a delay stays the same, its cost is its time
/// multiplied by the sum of the rates, and its worst state is the one with the highest rate. Sums are rounded once.
class IncrementalCosts {
public:
    explicit IncrementalCosts(CostSums sums) : sums_(sums), paths_(sums.costs_.size()) {}

    /// The delay holds for the states that follow.
    void set(Delay delay);
    /// A short-term cost comes with its `interval`. Of equally bad states, the one with the lowest `order` is the
    /// worst.
    void charge(const Cost& cost, Interval interval = {}, std::uint64_t order = 0);
    /// Must be called after the last state.
    void finish();

private:
    using Sums = std::array<FixedPoint, CostSums::count>;

    struct Path {
        Sums costs{};  // less `delay` times `rates_`, modulo 2^128
        Duration delay = 0;
        std::uint64_t since = 0;  // the number of the first state that has not been considered as its worst
        std::uint64_t worst_order = 0;
    };

    struct Peak {
        FixedPoint rate;
        Interval interval;
        std::uint64_t order;
        std::uint64_t state;
    };

    void update_worst(NodeId node);

    CostSums sums_;
    IdVector<NodeId, Path> paths_;
    Sums rates_{};
    std::uint64_t states_ = 0;
    std::vector<Peak> peaks_;  // the states that are worse than all later ones
};

}  // namespace analyzer
