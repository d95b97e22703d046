#include "analyzer/analyses/counters/counters.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "analyzer/analyses/catalogue/event_table.hpp"
#include "analyzer/analyses/mpit/library.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_counters_in_text = 8;

struct CounterRow {
    RankId rank;
    CounterId counter;
    double value;
    double least;
    double most;
};

void add_counter_rows(const Trace& trace, const Rank& rank, std::vector<CounterRow>& rows) {
    struct Series {
        double sum = 0;
        double last = 0;
        double least = HUGE_VAL;
        double most = -HUGE_VAL;
        std::uint64_t inside = 0;
    };
    for (const Thread& thread : rank.threads) {
        if (thread.counter_values.empty()) continue;
        IdVector<CounterId, Series> all(trace.definitions.counters.size());
        for (const CounterValue& value : thread.counter_values) {
            if (!trace.window.contains(value.time)) continue;
            Series& series = all[value.counter];
            if (trace.definitions.counters[value.counter].mode != Counter::Mode::accumulated) {
                series.sum += value.value;
            } else if (series.inside > 0) {
                // A total that falls has started again, as it does when a location passes to a new thread.
                series.sum += value.value >= series.last ? value.value - series.last : value.value;
            }
            series.last = value.value;
            series.least = std::min(series.least, value.value);
            series.most = std::max(series.most, value.value);
            ++series.inside;
        }
        for (std::uint32_t id = 0; id < all.size(); ++id) {
            const Series& series = all[CounterId{id}];
            const bool is_level = trace.definitions.counters[CounterId{id}].mode == Counter::Mode::absolute;
            if (series.inside == 0) continue;
            const double value = is_level ? series.sum / static_cast<double>(series.inside) : series.sum;
            rows.push_back({rank.id, CounterId{id}, value, series.least, series.most});
        }
    }
}

CounterTotals total_counters(const Trace& trace) {
    CounterTotals totals;
    totals.values.resize(trace.definitions.counters.size());
    totals.ranges.resize(trace.definitions.counters.size());
    IdVector<CounterId, RankId> last_rank(trace.definitions.counters.size());
    for (const CounterRow& row :
         gather_rows<CounterRow>(trace, [&](const Rank&rank, auto&rows) { add_counter_rows(trace, rank, rows); })) {
        totals.values[row.counter].resize(trace.rank_count());
        totals.values[row.counter][row.rank] += row.value;
        CounterRange& range = totals.ranges[row.counter];
        const bool same_rank = std::exchange(last_rank[row.counter], row.rank) == row.rank;
        range = range.ranks == 0 ? CounterRange{row.least, row.most, 1}
                                 : CounterRange{std::min(range.least, row.least), std::max(range.most, row.most),
                                                range.ranks + (same_rank ? 0 : 1)};
    }
    return totals;
}

void write_counter_line(Page& page, const Trace& trace, const MpiLibrary& library, const CounterTotals& counters,
                        bool levels) {
    std::string text;
    std::size_t count = 0;
    for (std::uint32_t id = 0; id < trace.definitions.counters.size(); ++id) {
        const Counter& counter = trace.definitions.counters[CounterId{id}];
        const IdVector<RankId, double>& values = counters.values[CounterId{id}];
        const CounterRange& range = counters.ranges[CounterId{id}];
        if (values.empty() || (counter.mode == Counter::Mode::absolute) != levels) continue;
        const std::vector<SampledVariable>& of_mpi = library.variables;
        if (std::ranges::any_of(of_mpi, [&](const auto& one) { return one.name == counter.name; })) continue;
        if (++count > most_counters_in_text) continue;
        text += fmt::format("{}{} {:.4g}{}", count > 1 ? ", " : "", counter.name,
                            std::accumulate(values.begin(), values.end(), 0.0) / (levels ? range.ranks : 1),
                            counter.unit.empty() || counter.unit == "#" ? "" : " " + counter.unit);
        if (levels && range.least < range.most) text += fmt::format(" ({:.4g} to {:.4g})", range.least, range.most);
    }
    if (count > most_counters_in_text) text += fmt::format(", and {} more in --json", count - most_counters_in_text);
    if (count > 0) page.heading((levels ? "Levels, the mean of a rank: " : "Counters, summed over the ranks: ") + text);
}

void write_counters(Page& page, const Trace& trace, const MpiLibrary& library, const CounterTotals& counters) {
    for (const bool levels : {false, true}) write_counter_line(page, trace, library, counters, levels);
}

void write_counters(JsonWriter& json, const Trace& trace, const CounterTotals& counters) {
    json.key("counters").object([&] {
        for (std::uint32_t id = 0; id < trace.definitions.counters.size(); ++id) {
            const Counter& counter = trace.definitions.counters[CounterId{id}];
            const IdVector<RankId, double>& values = counters.values[CounterId{id}];
            if (values.empty()) continue;
            json.key(counter.name).object([&] {
                json.key("total").value(std::accumulate(values.begin(), values.end(), 0.0));
                json.key("per_rank").values(values);
                json.key("unit").value(counter.unit);
                json.key("kind").value(counter.mode == Counter::Mode::absolute ? "level" : "count");
                if (counter.mode != Counter::Mode::absolute) return;
                json.key("min").value(counters.ranges[CounterId{id}].least);
                json.key("max").value(counters.ranges[CounterId{id}].most);
            });
        }
    });
}

struct CounterOfRank {
    CounterId counter;
    RankId rank;
    std::string_view name, unit, kind;
    double value;
};

const Table<CounterOfRank> counters_table("counters", "Each counter and rank.",
                                          {{"counter", &CounterOfRank::counter, Unit::id, "A number for each counter"},
                                           {"rank", &CounterOfRank::rank, Unit::id, rank_meaning},
                                           {"name", &CounterOfRank::name, Unit::text, "Its name"},
                                           {"unit", &CounterOfRank::unit, Unit::text, "The unit of its values"},
                                           {"kind", &CounterOfRank::kind, Unit::text, "`count` or `level`"},
                                           {"value", &CounterOfRank::value, Unit::other,
                                            "How much a count rose, or the mean of a level"}});

struct CounterReading {
    CounterId counter;
    RankId rank;
    std::uint32_t thread;
    Time time;
    double value;
};

const EventTable<CounterReading> counter_values_table(
    "counter_values", "Each value of a counter.",
    {{"counter", &CounterReading::counter, Unit::id, "As in `counters`"},
     {"rank", &CounterReading::rank, Unit::id, rank_meaning},
     {"thread", &CounterReading::thread, Unit::id, thread_meaning},
     {"time", &CounterReading::time, Unit::seconds, "When it was read"},
     {"value", &CounterReading::value, Unit::other, "As recorded: a count is mostly a running total"}});

void write_counters(TableSink& sink, const Trace& trace, const CounterTotals& counters) {
    const Definitions& definitions = trace.definitions;
    CounterOfRank widest{{}, {}, "", "", "level", 0};
    std::vector<CounterOfRank> rows;
    for (std::uint32_t id = 0; id < definitions.counters.size(); ++id) {
        const auto& [name, unit, mode] = definitions.counters[CounterId{id}];
        if (name.size() > widest.name.size()) widest.name = name;
        if (unit.size() > widest.unit.size()) widest.unit = unit;
        for (std::uint32_t rank = 0; const double value : counters.values[CounterId{id}])
            rows.push_back({CounterId{id}, RankId{rank++}, name, unit,
                            mode == Counter::Mode::absolute ? "level" : "count", value});
    }
    sink.write(counters_table, rows, widest);
}

void write_counter_values(TableSink& sink, const Trace& trace) {
    write_events(sink, trace, counter_values_table, [&trace](const Rank& rank, Lanes<CounterReading>& lanes) {
        for (const Thread& thread : rank.threads) {
            lanes.add(thread.counter_values, [&](const CounterValue& read) {
                return CounterReading{read.counter, rank.id, trace.definitions.index_in_rank(thread.id),
                                      read.time - trace.extent.begin, read.value};
            });
        }
    });
}

}  // namespace

void add_counters(Catalogue& all) {
    all.stages.add(total_counters);
    all.add_text(write_counters, Position::closing);
    all.add_json(write_counters);
    all.add_tables({&counters_table}, write_counters);
    all.add_tables({&counter_values_table}, write_counter_values);
}

}  // namespace analyzer
