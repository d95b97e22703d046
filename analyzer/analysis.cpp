#include "analyzer/analysis.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "analyzer/delay/delay.hpp"
#include "analyzer/path/critical_path.hpp"
#include "analyzer/read/read.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind empty_window{"empty_window", Severity::warning,
                                   "No part of the trace lies between --from and --to:"};

Interval joined(Interval a, Interval b) {
    return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

/// Collective.
void set_window(Trace& trace, const WindowSettings& wanted) {
    constexpr Interval nothing{latest_time, earliest_time};
    const auto extent_of = [&](const Rank& rank) {
        Interval extent = nothing;
        for (const Thread& thread : rank.threads) {
            if (!thread.times.empty()) extent = joined(extent, thread.extent());
        }
        return extent;
    };
    Interval extent = nothing;
    for (const Interval& part : per_rank(trace, extent_of)) extent = joined(extent, part);
    trace.extent = extent == nothing ? Interval{} : extent;

    const Duration length = trace.extent.length();
    trace.window = {trace.extent.begin + std::min(length, wanted.from.value_or(0)),
                    trace.extent.begin + std::min(length, wanted.to.value_or(length))};
    if (wanted.from && *wanted.from >= length)
        trace.anomalies.add(empty_window, 1, fmt::format("it lasts {:.6f} s.", seconds(length)));
}

}  // namespace

Analysis::Analysis(const Team& team, const std::string& anchor, const Settings& settings)
    : trace(read_trace(team, anchor, settings)), symbols(trace) {
    symbols.name_regions(trace.definitions);

    settings.progress("synchronizing clocks", 0);
    results.clocks = synchronize_clocks(trace, settings.clocks);
    set_window(trace, settings.window);

    settings.progress("finding waits", 0);
    results.endings = examine_endings(trace, symbols);
    results.messages = find_waits(trace);

    settings.progress("following the critical path", 0);
    const Interval critical_path = find_critical_path(trace);
    restrict_waits_to_window(trace);
    weigh_uncertainty(trace, results.messages.out_of_order, results.clocks);

    settings.progress("tracing waits to their causes", 0);
    results.delay_details = charge_delays(trace);

    settings.progress("adding up", 0);
    results.profile = build_profile(trace);
    results.threads = examine_threads(trace, results.profile, critical_path, symbols);
    results.kernel = analyze_kernel(trace, critical_path);
    if (team.leads()) results.summary = summarize(trace, results.profile, critical_path, symbols);
    results.efficiency = measure_efficiency(trace, results.profile, critical_path);
    results.counter_samples = total_counter_samples(trace, symbols);
    results.probes = total_probes(trace);
    results.traffic = measure_traffic(trace);
    results.library = examine_library(trace, critical_path);

    settings.progress("looking for what to fix", 0);
    results.findings = find_problems(trace, results, symbols);

    symbols.report_problems(trace.anomalies);
    results.anomalies = collect_anomalies(trace);
    results.complete = results.anomalies.empty() || results.anomalies[0].severity != Severity::loss;
}

}  // namespace analyzer
