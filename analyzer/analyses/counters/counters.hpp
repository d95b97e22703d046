// The totals of hardware and software counters.
#pragma once

#include "analyzer/model/ids.hpp"

namespace analyzer {

/// Of all values of a counter.
struct CounterRange {
    double least = 0;
    double most = 0;
    std::uint32_t ranks = 0;  // that have any
};

struct CounterTotals {
    /// The increase of a count, or the mean of a level, summed over a rank's threads. Empty for a counter without
    /// values.
    IdVector<CounterId, IdVector<RankId, double>> values;
    IdVector<CounterId, CounterRange> ranges;
};

}  // namespace analyzer
