// Samples that a counter triggered. Each stands for a number of events, such as instructions, and for no known time.
#pragma once

#include <string>
#include <vector>

#include "analyzer/symbols/symbols.hpp"

namespace analyzer {

/// The samples of one trigger, on all threads.
struct CounterSamples {
    struct Function {
        std::string name;
        std::uint64_t samples;
    };

    SampleTrigger trigger;
    std::uint64_t samples = 0;
    std::vector<Function> functions{};  // the most sampled first

    double events(std::uint64_t some_samples) const { return static_cast<double>(some_samples) * trigger.period; }
};

/// Collective; the result is the leader's. Triggers without a sample in the window are left out.
std::vector<CounterSamples> total_counter_samples(const Trace& trace, Symbols& symbols);

}  // namespace analyzer
