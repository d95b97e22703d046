#include "analyzer/profile/counter_samples.hpp"

#include <map>

namespace analyzer {
namespace {

struct TriggeredRow {
    TriggerId trigger;
    StringId place;
    std::uint64_t samples;
};

void add_triggered_rows(const Trace& trace, const Rank& rank, std::vector<TriggeredRow>& rows) {
    std::map<std::pair<TriggerId, StringId>, std::uint64_t> counts;
    for (const Thread& thread : rank.threads) {
        for (const Instant& instant : thread.instants) {
            if (instant.trigger != none<TriggerId> && trace.window.contains(instant.time))
                ++counts[{instant.trigger, instant.string()}];
        }
    }
    for (const auto& [key, samples] : counts) rows.push_back({key.first, key.second, samples});
}

}  // namespace

std::vector<CounterSamples> total_counter_samples(const Trace& trace, Symbols& symbols) {
    if (trace.definitions.triggers.empty()) return {};
    const std::vector<TriggeredRow> rows =
        gather_rows<TriggeredRow>(trace, [&](const Rank& rank, auto& some) { add_triggered_rows(trace, rank, some); });
    std::map<TriggerId, std::map<std::string, std::uint64_t>> counts;
    for (const TriggeredRow& row : rows) counts[row.trigger][symbols.function_at(row.place)] += row.samples;

    std::vector<CounterSamples> totals;
    for (const auto& [trigger, functions] : counts) {
        CounterSamples& total = totals.emplace_back(CounterSamples{trace.definitions.triggers[trigger]});
        for (const auto& [name, samples] : functions) {
            total.functions.push_back({name, samples});
            total.samples += samples;
        }
        std::stable_sort(total.functions.begin(), total.functions.end(),
                         [](const auto& a, const auto& b) { return a.samples > b.samples; });
    }
    return totals;
}

}  // namespace analyzer
