// The JSON report. docs/outputs.md describes its keys, which scripts rely on.
#include <numeric>

#include "analyzer/kernel/report.hpp"
#include "analyzer/mpit/report.hpp"
#include "analyzer/plugins/report.hpp"
#include "analyzer/report/assessment.hpp"
#include "analyzer/report/clocks.hpp"
#include "analyzer/report/json_writer.hpp"
#include "analyzer/report/report.hpp"
#include "analyzer/threads/report.hpp"

namespace analyzer {
namespace {

constexpr int schema = 1;

void write_run(JsonWriter& json, const Analysis& analysis) {
    const Trace& trace = analysis.trace;
    const Results& results = analysis.results;
    json.key("schema").value(schema);
    json.key("program").value(trace.definitions.regions[program_region].name);
    json.key("ranks").value(trace.rank_count());
    json.key("threads").value(trace.definitions.cpu_threads());
    json.key("nodes").value(trace.definitions.nodes.size());
    json.key("events").value(results.profile.events);
    json.key("duration").time(trace.window.length());
    json.key("window").times({trace.window.begin - trace.extent.begin, trace.window.end - trace.extent.begin});
    json.key("complete").value(results.complete);
    json.key("time").object([&] {
        json.key("computing").value(results.summary.computing);
        json.key("communicating").value(results.summary.communicating);
        json.key("waiting").value(results.summary.waiting);
        json.key("starting_and_ending").value(results.summary.starting_and_ending);
    });
}

void write_communication(JsonWriter& json, const Analysis& analysis) {
    const Results& results = analysis.results;
    json.key("calls").object([&] {
        for (const CallTotal& call : results.summary.calls) {
            json.key(call.name).object([&] {
                json.key("count").value(call.count);
                json.key("time").time(call.time);
            });
        }
    });
    json.key("messages").object([&] {
        json.key("matched").value(results.messages.matched);
        json.key("unmatched_sends").value(results.messages.unmatched_sends);
        json.key("unmatched_receives").value(results.messages.unmatched_receives);
        json.key("bytes").value(results.messages.bytes);
    });
    json.key("waits").object([&] {
        for (std::size_t kind = 0; kind < wait_kinds_of(analysis.trace.definitions); ++kind) {
            json.key(describe(static_cast<WaitKind>(kind)).key).object([&] {
                json.sum_members(results.summary.waits[kind].sum);
            });
        }
    });
}

void write_critical_path(JsonWriter& json, const Analysis& analysis) {
    const PathSummary& path = analysis.results.summary.critical_path;
    json.key("critical_path").object([&] {
        json.key("length").time(path.interval.length());
        json.key("begin").time(path.interval.begin - analysis.trace.extent.begin);
        json.key("per_rank").times(path.sum.per_rank);
        json.key("per_region").shares(path.per_region);
        json.key("per_function").shares(path.per_function);
        json.key("per_callsite").shares(path.per_callsite);
        json.key("imbalance").shares(path.imbalance);
        write_kernel_on_path(json, analysis);
    });
}

void write_delay(JsonWriter& json, const DelaySummary& delay) {
    json.key("delay").object([&] {
        json.sum_members(delay.sum);
        json.key("unexplained").time(delay.unexplained);
        json.key("short_term").time(delay.short_term);
        json.key("long_term").time(delay.long_term);
        json.key("per_region").shares(delay.per_region);
        json.key("per_callsite").shares(delay.per_callsite);
    });
}

void write_counters(JsonWriter& json, const Analysis& analysis) {
    json.key("counters").object([&] {
        for (std::uint32_t id = 0; id < analysis.trace.definitions.counters.size(); ++id) {
            const Counter& counter = analysis.trace.definitions.counters[CounterId{id}];
            const Table<RankId, double>& values = analysis.results.profile.counters[CounterId{id}];
            if (values.empty()) continue;
            json.key(counter.name).object([&] {
                json.key("total").value(std::accumulate(values.begin(), values.end(), 0.0));
                json.key("per_rank").values(values);
                json.key("unit").value(counter.unit);
                json.key("kind").value(counter.mode == Counter::Mode::absolute ? "level" : "count");
                if (counter.mode != Counter::Mode::absolute) return;
                json.key("min").value(analysis.results.profile.counter_ranges[CounterId{id}].least);
                json.key("max").value(analysis.results.profile.counter_ranges[CounterId{id}].most);
            });
        }
    });
}

void write_counter_samples(JsonWriter& json, const std::vector<CounterSamples>& totals) {
    json.key("counter_samples").array([&] {
        for (const CounterSamples& total : totals) {
            json.object([&] {
                json.key("unit").value(total.trigger.name);
                json.key("period").value(total.trigger.period);
                json.key("samples").value(total.samples);
                json.key("total").value(total.events(total.samples));
                json.key("per_function").object([&] {
                    for (const auto& [name, samples] : total.functions) json.key(name).value(total.events(samples));
                });
            });
        }
    });
}

void write_blockage(JsonWriter& json, const Blockage& blockage) {
    using enum Awaited::Operation;
    json.object([&] {
        json.key("rank").value(blockage.rank);
        json.key("where").value(blockage.where);
        json.key("operation")
            .value(blockage.operation == send      ? "send"
                   : blockage.operation == receive ? "receive"
                                                   : "collective");
        json.key("waits_for").values(blockage.waits_for);
        json.key("under_way").value(blockage.under_way);
        json.key("communicator").value(blockage.communicator);
        if (blockage.tag != UINT32_MAX) json.key("tag").value(blockage.tag);
    });
}

void write_endings(JsonWriter& json, const Endings& endings) {
    json.key("endings").array([&] {
        for (const EndingGroup& group : endings.groups) {
            json.object([&] {
                json.key("ranks").values(group.ranks);
                json.key("how").value(group.how);
                json.key("inside_call").value(group.inside_call);
                json.key("where").value(group.where);
            });
        }
    });
    json.key("blocked").array([&] {
        for (const Blockage& blockage : endings.blockages) write_blockage(json, blockage);
    });
    json.key("deadlock").array([&] {
        for (const std::size_t place : endings.deadlock) write_blockage(json, endings.blockages[place]);
    });
}

void write_anomalies(JsonWriter& json, const std::vector<Anomaly>& anomalies) {
    json.key("anomalies").array([&] {
        for (const Anomaly& anomaly : anomalies) {
            json.object([&] {
                json.key("kind").value(anomaly.kind);
                json.key("severity")
                    .value(anomaly.severity == Severity::loss      ? "loss"
                           : anomaly.severity == Severity::warning ? "warning"
                                                                   : "note");
                json.key("count").value(anomaly.count);
                json.key("ranks").values(anomaly.ranks);
                json.key("message").value(anomaly.message);
            });
        }
    });
}

}  // namespace

std::string json_report(const Analysis& analysis, bool with_matrix) {
    const Results& results = analysis.results;
    JsonWriter json;
    json.object([&] {
        write_run(json, analysis);
        write_assessment(json, analysis, with_matrix);
        write_communication(json, analysis);
        write_critical_path(json, analysis);
        write_delay(json, results.summary.delay);
        write_threads(json, analysis);
        write_kernel(json, analysis);
        write_counters(json, analysis);
        write_counter_samples(json, results.counter_samples);
        write_probes(json, results.probes);
        write_library(json, results.library);
        write_clocks(json, results.clocks);
        write_endings(json, results.endings);
        plugins::write_json(json, results.plugins, /*all_rows=*/with_matrix);
        write_anomalies(json, results.anomalies);
    });
    return json.finish();
}

}  // namespace analyzer
