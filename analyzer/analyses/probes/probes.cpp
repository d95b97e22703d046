#include "analyzer/analyses/probes/probes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

namespace names = otf2writer::names;

constexpr AnomalyKind cut_calls{
    "probe_calls_cut", Severity::warning,
    "Calls were timed only up to their last jump into another function, as it was not yet known where they return:"};

/// One rank's part of a probe, or with `counter`, of one of its counters.
struct Row {
    RankId rank;
    StringId name;
    AttributeId counter;
    bool timed = false;
    bool too_hot = false;
    bool timing = false;  // on the thread that is being read, as of its last instant
    std::uint64_t count = 0;
    std::uint64_t timed_count = 0;
    std::uint64_t cut = 0;
    Duration time = 0;
};

class Reader {
public:
    explicit Reader(const Trace& trace) : window_(trace.window), defined_(trace.definitions) {}

    bool has_probes() const { return added_ != none<ParameterId>; }

    void read(const Rank& rank, std::vector<Row>& rows) const {
        std::map<std::pair<StringId, AttributeId>, Row> found;
        for (const Thread& thread : rank.threads) {
            Cursor<InstantAttribute> attributes(thread.instant_attributes);
            for (const Instant& instant : thread.instants) {
                const ParameterId kind = instant.parameter;
                if (!instant.is_string ||
                    (kind != call_ && kind != time_ && kind != added_ && kind != cut_ && kind != too_hot_)) {
                    continue;
                }
                const auto row_of = [&](AttributeId counter) -> Row& {
                    const Row empty{rank.id, instant.string(), counter};
                    return found.try_emplace({instant.string(), counter}, empty).first->second;
                };
                Row& row = row_of(none<AttributeId>);
                const bool inside = instant.time >= window_.begin && instant.time <= window_.end;
                std::uint64_t calls = 1;
                for (std::uint32_t at = 0; at < instant.attributes; ++at) {
                    const auto [value, attribute] = attributes[instant.first_attribute + at];
                    if (attribute == action_) {
                        row.timing = value > 0;
                        row.timed |= row.timing;
                    } else if (attribute == count_) {
                        calls = value;
                    } else if (attribute == duration_) {
                        row.time += in_window(instant.time, value);
                    } else if (inside) {
                        row_of(attribute).count += value;
                    }
                }
                row.count += kind == call_ && inside ? calls : 0;
                row.timed_count += kind == call_ && inside && row.timing ? calls : 0;
                row.cut += kind == cut_ && inside ? 1 : 0;
                row.too_hot |= kind == too_hot_;
            }
        }
        for (const auto& [key, row] : found) rows.push_back(row);
    }

private:
    Duration in_window(Time end, std::uint64_t length) const {
        const Time begin = end - static_cast<Duration>(std::min<std::uint64_t>(length, latest_time / 4));
        return std::max<Duration>(0, std::min(end, window_.end) - std::max(begin, window_.begin));
    }

    Interval window_;
    const Definitions& defined_;
    ParameterId added_ = defined_.parameter(names::parameter::probe_added);
    ParameterId call_ = defined_.parameter(names::parameter::probe_call);
    ParameterId time_ = defined_.parameter(names::parameter::probe_time);
    ParameterId cut_ = defined_.parameter(names::parameter::probe_cut);
    ParameterId too_hot_ = defined_.parameter(names::parameter::probe_too_hot);
    AttributeId action_ = defined_.attribute(names::attribute::action);
    AttributeId count_ = defined_.attribute(names::attribute::call_count);
    AttributeId duration_ = defined_.attribute(names::attribute::duration);
};

ProbeTotals total_probes(Trace& trace) {
    const Reader reader(trace);
    if (!reader.has_probes()) return {};
    const Definitions& definitions = trace.definitions;
    const std::vector<Row> rows = gather_rows<Row>(trace, [&](Rank& rank, std::vector<Row>& own) {
        reader.read(rank, own);
        for (const Row& row : own) rank.anomalies.add(cut_calls, row.cut, definitions.strings[row.name]);
    });

    std::map<std::string, ProbeTotal> by_name;
    for (const Row& row : rows) {
        ProbeTotal& total = by_name[definitions.strings[row.name]];
        total.name = definitions.strings[row.name];
        total.counts.resize(trace.rank_count());
        total.time.per_rank.resize(trace.rank_count());
        if (row.counter != none<AttributeId>) {
            total.counters[definitions.attributes[row.counter]] += static_cast<double>(row.count);
            continue;
        }
        total.timed |= row.timed;
        total.count += row.count;
        total.timed_count += row.timed_count;
        total.counts[row.rank] += row.count;
        total.time.per_rank[row.rank] += row.time;
        if (row.too_hot) total.too_hot.push_back(row.rank);
    }
    ProbeTotals totals;
    totals.reserve(by_name.size());
    for (auto& [name, total] : by_name) totals.push_back(std::move(total));
    std::ranges::stable_sort(totals, std::greater(),
                             [](const ProbeTotal& one) { return std::pair(one.time.total(), one.count); });
    return totals;
}

void write_probes(JsonWriter& json, const ProbeTotals& probes) {
    json.key("probes").objects_by_name(probes, [&](const ProbeTotal& probe) {
        json.key("count").value(probe.count);
        json.key("time").value(probe.time.total());
        json.key("timed").value(probe.timed);
        json.key("timed_count").value(probe.timed_count);
        json.key("count_per_rank").values(probe.counts);
        json.key("time_per_rank").times(probe.time.per_rank);
        json.key("counters").pairs(probe.counters);
        json.key("hit_too_often").values(probe.too_hot);
    });
}

void write_probes(Page& page, const ProbeTotals& probes) {
    constexpr std::size_t longest = 10;
    if (!probes.empty()) page.heading("Probes, summed over the ranks");
    page.list(probes, longest, [&](const ProbeTotal& probe) {
        std::string text = probe.name + ": " + count_text(probe.count, "call");
        if (probe.timed && probe.timed_count < probe.count)
            text += ", with " + count_text(probe.timed_count, "timed one");
        if (probe.timed_count > 1)
            text += " of " + time_text(probe.time.total() / static_cast<double>(probe.timed_count));
        for (const auto& [name, value] : probe.counters) text += fmt::format(", {} {:.4g}", name, value);
        if (!probe.too_hot.empty()) text += ", until it was removed from " + name_ranks(probe.too_hot) + " as too hot";
        page.line(fmt::format("  {:>8}  ", probe.timed ? time_text(probe.time.total()) : "-"), text);
    });
}

struct ProbeOfRank {
    std::string_view function;
    RankId rank;
    std::uint64_t count;
    Duration time;
};

const Table<ProbeOfRank> probes_table("probes", "Each dynamic probe and rank, if the trace has any.",
                                      {{"function", &ProbeOfRank::function, Unit::text, "The probed function"},
                                       {"rank", &ProbeOfRank::rank, Unit::id, rank_meaning},
                                       {"count", &ProbeOfRank::count, Unit::count, "Calls"},
                                       {"time", &ProbeOfRank::time, Unit::seconds,
                                        "Time in them, with callees; 0 unless they were timed"}});

void write_probes(TableSink& sink, const ProbeTotals& probes) {
    if (probes.empty()) return;
    sink.stream(probes_table, [&](const auto& add) {
        for (const ProbeTotal& probe : probes) {
            for (RankId rank{}; number(rank) < probe.counts.size(); rank = RankId{number(rank) + 1})
                add({probe.name, rank, probe.counts[rank], probe.time.per_rank[rank]});
        }
    });
}

}  // namespace

void add_probes(Catalogue& all) {
    all.stages.add(total_probes);
    all.add_text(write_probes);
    all.add_json(write_probes);
    all.add_tables({&probes_table}, write_probes);
}

}  // namespace analyzer
