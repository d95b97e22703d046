// What the dynamic probes saw.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analyzer/profile/summary.hpp"

namespace analyzer {

class JsonWriter;
class Page;

/// Over all threads, inside the window.
struct ProbeTotal {
    std::string name;
    bool timed = false;
    std::uint64_t count = 0;
    std::uint64_t timed_count = 0;  // fewer if the action was `count` at times
    Table<RankId, std::uint64_t> counts{};
    Sum time{};  // with callees; a recursive call adds none
    std::map<std::string, double> counters{};
    std::vector<RankId> too_hot{};  // where it was removed for that
};

/// Collective. The result is the leader's, with the largest time first.
std::vector<ProbeTotal> total_probes(Trace& trace);

void write_probes(JsonWriter& json, const std::vector<ProbeTotal>& probes);
void write_probes(Page& page, const std::vector<ProbeTotal>& probes);

}  // namespace analyzer
