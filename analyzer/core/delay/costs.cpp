#include "analyzer/core/delay/costs.hpp"

#include <tuple>

namespace analyzer {

void IncrementalCosts::set(Delay delay) {
    update_worst(delay.node);
    Path& path = paths_[delay.node];
    const auto decrease = static_cast<FixedPoint>(std::exchange(path.delay, delay.time) - delay.time);
    for (std::size_t sum = 0; sum < rates_.size(); ++sum) path.costs[sum] += decrease * rates_[sum];
}

void IncrementalCosts::charge(const Cost& cost, Interval interval, std::uint64_t order) {
    if (cost.whole <= 0) return;
    const FixedPoint rate = (static_cast<FixedPoint>(cost.amount) << fraction_bits) / cost.whole;
    const auto counts = CostSums::counts_in(cost.traits);
    for (std::size_t sum = 0; sum < rates_.size(); ++sum) rates_[sum] += counts[sum] ? rate : 0;
    if (sums_.term_ == Term::long_term) return;

    // Otherwise falling rates would make the list as long as the series.
    if (peaks_.size() == paths_.size()) {
        for (std::uint32_t node = 0; node < paths_.size(); ++node) update_worst(NodeId{node});
        peaks_.clear();
    }
    while (!peaks_.empty() && std::tie(peaks_.back().rate, order) < std::tie(rate, peaks_.back().order))
        peaks_.pop_back();
    peaks_.push_back({rate, interval, order, states_++});
}

// Each call path hands its fractions of a nanosecond to the next, so the total is the waiting time, rounded down.
void IncrementalCosts::finish() {
    Sums left{};
    for (std::uint32_t index = 0; index < paths_.size(); ++index) {
        const NodeId node{index};
        set({0, node});
        const auto sums = sums_.sums_of(node);
        FixedPoint total = 0;
        for (std::size_t sum = 0; sum < sums.size(); ++sum) {
            left[sum] += paths_[node].costs[sum];
            if (sum == 0) total = left[sum] >> fraction_bits;
            const FixedPoint part = std::min(total, left[sum] >> fraction_bits);
            left[sum] -= part << fraction_bits;
            *sums[sum] += static_cast<Duration>(part);
        }
    }
}

void IncrementalCosts::update_worst(NodeId node) {
    Path& path = paths_[node];
    const std::uint64_t since = std::exchange(path.since, states_);
    const auto peak = std::ranges::partition_point(peaks_, [&](const Peak& some) { return some.state < since; });
    if (peak == peaks_.end()) return;
    const auto share = static_cast<Duration>(peak->rate * path.delay >> fraction_bits);
    DelayDetail& detail = sums_.details_[node];
    if (std::tie(share, path.worst_order) <= std::tie(detail.worst, peak->order)) return;
    detail.worst = share;
    detail.worst_interval = peak->interval;
    path.worst_order = peak->order;
}

}  // namespace analyzer
