// What the two ways of counting, PAPI and perf_event, have in common.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kernelbridge {

struct CounterInfo {
    std::string name;  // as the user gave it
    std::string unit;  // "ns", or "#" for a count, unless PAPI knows better
    std::string description;
};

/// Counters of the calling thread that start together and are read in one step.
class CounterSet {
public:
    CounterSet() = default;
    CounterSet(const CounterSet&) = delete;
    CounterSet& operator=(const CounterSet&) = delete;
    virtual ~CounterSet() = default;

    /// Returns why that failed, or nothing.
    virtual std::string start() = 0;
    /// Stores the total since the start for each of `counters`.
    virtual bool read(std::int64_t* values) = 0;

    std::vector<CounterInfo> counters;
};

}  // namespace kernelbridge
