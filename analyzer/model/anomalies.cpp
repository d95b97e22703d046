#include "analyzer/model/anomalies.hpp"

#include <tuple>

#include "analyzer/model/trace.hpp"

namespace analyzer {
namespace {

void pack_entries(Bytes& bytes, const Anomalies& anomalies, RankId rank) {
    for (const Anomalies::Entry& entry : anomalies.entries()) {
        pack(bytes, rank);
        pack(bytes, entry.kind->severity);
        pack(bytes, entry.count);
        pack_text(bytes, entry.kind->name);
        const char* space = entry.detail.empty() || entry.kind->message.empty() ? "" : " ";
        pack_text(bytes, std::string(entry.kind->message) + space + entry.detail);
    }
}

}  // namespace

void Anomalies::add(const AnomalyKind& kind, std::uint64_t count, std::string_view detail) {
    if (count == 0) return;
    for (Entry& entry : entries_) {
        if (entry.kind != &kind || entry.detail != detail) continue;
        entry.count += count;
        return;
    }
    entries_.push_back({&kind, count, std::string(detail)});
}

std::vector<Anomaly> collect_anomalies(const Trace& trace) {
    Bytes mine;
    if (trace.team.leads()) pack_entries(mine, trace.anomalies, none<RankId>);
    for (const Rank& rank : trace.ranks) pack_entries(mine, rank.anomalies, rank.id);

    std::map<std::tuple<Severity, std::string, std::string>, Anomaly> merged;
    for (const Bytes& bytes : trace.team.gather_bytes(std::move(mine))) {
        for (Unpacker unpacker(bytes); !unpacker.done();) {
            const auto rank = unpacker.value<RankId>();
            const auto severity = unpacker.value<Severity>();
            const auto count = unpacker.value<std::uint64_t>();
            const std::string kind(unpacker.text());
            const std::string message(unpacker.text());
            Anomaly& anomaly =
                merged.try_emplace({severity, kind, message}, Anomaly{kind, severity, 0, {}, message}).first->second;
            anomaly.count += count;
            if (rank != none<RankId>) anomaly.ranks.push_back(rank);
        }
    }
    std::vector<Anomaly> anomalies;
    for (auto& [key, anomaly] : merged) {
        if (!anomaly.ranks.empty()) anomaly.message += " (" + name_ranks(anomaly.ranks) + ")";
        anomalies.push_back(std::move(anomaly));
    }
    return anomalies;
}

std::string name_ranks(const std::vector<RankId>& ranks) {
    constexpr int most_ranges = 6;
    std::string text = ranks.size() == 1 ? "rank " : "ranks ";
    int ranges = 0;
    for (std::size_t first = 0; first < ranks.size(); ++ranges) {
        if (ranges == most_ranges) return text + " and " + std::to_string(ranks.size() - first) + " more";
        std::size_t last = first;
        while (last + 1 < ranks.size() && number(ranks[last + 1]) == number(ranks[last]) + 1) ++last;
        text += (first > 0 ? ", " : "") + std::to_string(number(ranks[first]));
        if (last > first) text += "-" + std::to_string(number(ranks[last]));
        first = last + 1;
    }
    return text;
}

}  // namespace analyzer
