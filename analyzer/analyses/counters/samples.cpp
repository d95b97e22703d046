// Samples by function. One that a timer took stands for some time. One that a counter triggered stands for a number of
// events, such as instructions, and for no known time.
#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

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
        std::ranges::stable_sort(total.functions, std::greater(), [](const auto& one) { return one.samples; });
    }
    return totals;
}

void write_counter_samples(Page& page, const std::vector<CounterSamples>& totals) {
    constexpr std::size_t longest_list = 4;
    for (const CounterSamples& total : totals) {
        page.heading(fmt::format("{} by function: {:.4g} in {}", total.trigger.name, total.events(total.samples),
                                 count_text(total.samples, "sample")));
        for (const auto& [name, samples] : first_few(total.functions, longest_list)) {
            page.line(fmt::format("  {:>8.3g} {:>5}  ", total.events(samples),
                                  percent_text(static_cast<double>(samples), static_cast<double>(total.samples))),
                      name);
        }
    }
}

void write_counter_samples(JsonWriter& json, const std::vector<CounterSamples>& totals) {
    json.key("counter_samples").objects(totals, [&](const CounterSamples& total) {
        json.key("unit").value(total.trigger.name);
        json.key("period").value(total.trigger.period);
        json.key("samples").value(total.samples);
        json.key("total").value(total.events(total.samples));
        json.key("per_function").object([&] {
            for (const auto& [name, samples] : total.functions) json.key(name).value(total.events(samples));
        });
    });
}

struct TriggeredFunction {
    std::string_view unit, function;
    std::uint64_t samples;
    double total;
};

const Table<TriggeredFunction> counter_samples_table(
    "counter_samples", "Each counter that triggered samples, and function.",
    {{"unit", &TriggeredFunction::unit, Unit::text, "The counter"},
     {"function", &TriggeredFunction::function, Unit::text, "The function that was running"},
     {"samples", &TriggeredFunction::samples, Unit::count, "Samples in it"},
     {"total", &TriggeredFunction::total, Unit::other, "The events that they stand for"}});

struct SampledPlace {
    RankId rank;
    std::uint32_t thread;
    PathId path;
    std::string_view function;
    std::uint64_t samples;
    Duration time;
};

const Table<SampledPlace> samples_table("samples", "Each thread, call path and function with CPU samples.",
                                        {{"rank", &SampledPlace::rank, Unit::id, rank_meaning},
                                         {"thread", &SampledPlace::thread, Unit::id, thread_meaning},
                                         {"path", &SampledPlace::path, Unit::id, path_meaning},
                                         {"function", &SampledPlace::function, Unit::text,
                                          "The function that was running, or its `[module]`"},
                                         {"samples", &SampledPlace::samples, Unit::count, "Samples in it"},
                                         {"time", &SampledPlace::time, Unit::seconds, "The time that they stand for"}});

struct SampleCount {
    ThreadId thread;
    PathId path;
    StringId address;
    std::uint64_t samples;
};

void count_cpu_samples(const Trace& trace, const Rank& rank, std::vector<SampleCount>& rows) {
    for (const Thread& thread : rank.threads) {
        if (thread.steps.empty()) continue;
        std::map<std::pair<PathId, StringId>, std::uint64_t> counts;
        Timeline timeline(thread);
        for (const Instant& instant : thread.instants) {
            if (trace.definitions.is_cpu_sample(instant) && trace.window.contains(instant.time))
                ++counts[{timeline.path(timeline.step_at(instant.time)), instant.string()}];
        }
        for (const auto& [place, samples] : counts) rows.push_back({thread.id, place.first, place.second, samples});
    }
}

void write_samples(TableSink& sink, const Trace& trace, Symbols& symbols, const std::vector<CounterSamples>& totals) {
    sink.stream(counter_samples_table, [&](const auto& add) {
        for (const CounterSamples& total : totals) {
            for (const auto& [name, samples] : total.functions)
                add({total.trigger.name, name, samples, total.events(samples)});
        }
    });
    std::map<std::tuple<ThreadId, PathId, std::string_view>, std::uint64_t> counts;
    const auto count = [&](const Rank& rank, auto& rows) { count_cpu_samples(trace, rank, rows); };
    for (const SampleCount& row : gather_rows<SampleCount>(trace, count))
        counts[{row.thread, row.path, symbols.function_at(row.address)}] += row.samples;
    sink.stream(samples_table, [&](const auto& add) {
        for (const auto& [place, samples] : counts) {
            const auto& [thread, path, function] = place;
            const RankId rank = trace.definitions.rank_of(thread);
            add({rank, trace.definitions.index_in_rank(thread), path, function, samples,
                 static_cast<Duration>(samples) * trace.definitions.sample_period_of(rank)});
        }
    });
}

}  // namespace

void add_samples(Catalogue& all) {
    all.stages.add(total_counter_samples);
    all.add_text(write_counter_samples);
    all.add_json(write_counter_samples);
    all.add_tables({&samples_table, &counter_samples_table}, write_samples);
}

}  // namespace analyzer
