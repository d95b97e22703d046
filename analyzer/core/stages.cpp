#include "analyzer/core/stages.hpp"

#include <fmt/core.h>

#include "analyzer/core/clocks/clocks.hpp"
#include "analyzer/core/endings/endings.hpp"
#include "analyzer/core/logs/logs.hpp"
#include "analyzer/core/profile/devices.hpp"
#include "analyzer/core/profile/summary.hpp"
#include "analyzer/import/otf2/read.hpp"
#include "analyzer/import/symbols/complete_names.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind empty_window{"empty_window", Severity::warning,
                                   "No part of the trace lies between --from and --to:"};

/// A trace as it was read, and the clocks as they were corrected. Later stages turn them into Trace and Clocks.
struct RawTrace : Trace {};
struct RawClocks : Clocks {};
/// Says that Trace::extent is set.
struct Extent {};

RawTrace read_file(const Team& team, const TraceFile& file, const Settings& settings) {
    return {read_trace(team, file.all(), settings)};
}

Symbols name_regions(RawTrace& trace, const TraceFile& file, const Settings& settings) {
    Symbols symbols(trace, Modules(complete_names(trace, file.all(), settings)));
    symbols.name_regions(trace.definitions);
    return symbols;
}

RawClocks synchronize(RawTrace& trace, const Symbols&, const Settings& settings) {
    return {synchronize_clocks(trace, settings.clocks)};
}

Extent measure_extent(RawTrace& trace, const RawClocks&) {
    constexpr Interval nothing{latest_time, earliest_time};
    const auto extent_of = [&](const Rank& rank) {
        Interval extent = nothing;
        for (const Thread& thread : rank.threads) {
            if (!thread.times.empty()) extent = extent.hull(thread.extent());
        }
        return extent;
    };
    Interval extent = nothing;
    for (const Interval& part : per_rank(trace, extent_of)) extent = extent.hull(part);
    trace.extent = extent == nothing ? Interval{} : extent;
    return {};
}

Logs read_logs(RawTrace& trace, const Extent&, const Settings& settings) {
    return gather_logs(trace, settings.logs);
}

Trace& set_window(RawTrace& trace, const Logs& logs, const Settings& settings) {
    const WindowSettings wanted = find_window(trace, logs, settings.window);
    const Duration length = trace.extent.length();
    trace.window = {trace.extent.begin + std::min(length, wanted.from.value_or(0)),
                    trace.extent.begin + std::min(length, wanted.to.value_or(length))};
    if (wanted.from && *wanted.from >= length)
        trace.anomalies.add(empty_window, 1, fmt::format("it lasts {:.6f} s.", seconds(length)));
    return trace;
}

Clocks& weigh_clocks(Trace& trace, RawClocks& clocks, const Waits& waits, const CriticalPath&) {
    weigh_uncertainty(trace, waits.messages.out_of_order, clocks);
    return clocks;
}

}  // namespace

void add_core_stages(Stages& stages) {
    stages.add(read_file);
    stages.add(name_regions);
    stages.add(synchronize, "synchronizing clocks");
    stages.add(measure_extent);
    stages.add(read_logs);
    stages.add(set_window);
    stages.add(examine_endings, "finding waits");
    stages.add(find_waits);
    stages.add(find_critical_path, "following the critical path");
    stages.add(weigh_clocks);
    stages.add(charge_delays, "tracing waits to their causes");
    stages.add(build_profile, "adding up");
    stages.add(summarize);
    stages.add(measure_device_use);
}

}  // namespace analyzer
