// What the dynamic probes saw.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analyzer/core/profile/summary.hpp"

namespace analyzer {

/// Over all threads, inside the window.
struct ProbeTotal {
    std::string name;
    bool timed = false;
    std::uint64_t count = 0;
    std::uint64_t timed_count = 0;  // fewer if the action was `count` at times
    IdVector<RankId, std::uint64_t> counts{};
    Sum time{};  // with callees; a recursive call adds none
    std::map<std::string, double> counters{};
    std::vector<RankId> too_hot{};  // where it was removed for that
};

/// With the largest time first.
using ProbeTotals = std::vector<ProbeTotal>;

}  // namespace analyzer
