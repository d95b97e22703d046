#include "analyzer/export/report.hpp"

#include <fmt/core.h>

#include <cmath>

#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

constexpr int forecast_schema = 1;
constexpr std::size_t most_changes = 5;

/// Networks are rated in powers of 1000.
std::string rate_text(double bytes_per_second) {
    const char* prefix = " kMGT";
    for (; bytes_per_second >= 999.5 && prefix[1] != '\0'; ++prefix) bytes_per_second /= 1000;
    return fmt::format("{:.3g} {}B/s", bytes_per_second, std::string_view(prefix, *prefix == ' ' ? 0 : 1));
}

std::string scenario_text(const Scenario& scenario) {
    std::vector<std::string> parts;
    parts.reserve(scenario.speedups.size());
    for (const auto& [name, factor] : scenario.speedups) {
        parts.push_back(std::isinf(factor) ? "no time in " + name
                        : factor >= 1      ? fmt::format("{} {:g} times as fast", name, factor)
                                           : fmt::format("{} taking {:.3g} times as long", name, 1 / factor));
    }
    for (const std::string& name : scenario.balanced) parts.push_back(name + " shared evenly among the ranks");
    if (scenario.without_noise) parts.emplace_back("no noise from the operating system");
    if (scenario.without_io) parts.emplace_back("no time in the calls of file I/O");
    if (scenario.ideal_network) parts.emplace_back("an ideal network");
    if (scenario.latency > 0) parts.push_back(time_text(seconds(scenario.latency)) + " more latency");
    if (scenario.bandwidth > 0) parts.push_back("a bandwidth of " + rate_text(scenario.bandwidth));
    if (scenario.shared_memory) parts.emplace_back("shared memory in place of messages inside a node");
    for (const std::string& name : scenario.overlapped) parts.push_back(name + " made nonblocking");
    std::string text = parts.empty() ? "no change" : parts[0];
    for (std::size_t at = 1; at < parts.size(); ++at) text += (at + 1 < parts.size() ? ", " : " and ") + parts[at];
    return text;
}

/// "25% less (60.0 ms)".
std::string change_text(double before, double after) {
    if (before == after) return "the same";
    const char* direction = after > before ? "more" : "less";
    const std::string time = time_text(std::abs(after - before));
    return before > 0 ? fmt::format("{} {} ({})", percent_text(std::abs(after - before), before), direction, time)
                      : fmt::format("{} {}", time, direction);
}

void write_copies(Page& page, const std::vector<SavedCopies>& copies, std::size_t ranks) {
    if (copies.empty())
        return page.heading("No call copies large messages between ranks of one node, so shared memory saves nothing.");
    page.heading("Copying that shared memory saves, per rank");
    page.list(copies, most_changes, [&](const SavedCopies& site) {
        const std::string received = size_text(static_cast<double>(site.bytes) / static_cast<double>(ranks));
        page.line(fmt::format("  {:>8}  ", time_text(seconds(site.time) / static_cast<double>(ranks))),
                  site.bytes > 0 ? fmt::format("{}, which receives {}", site.call_site, received) : site.call_site);
    });
    page.line(
        "Try: ",
        "Split off each node's ranks with MPI_Comm_split_type, allocate the arrays with MPI_Win_allocate_shared, "
        "and read the neighbours' in place through MPI_Win_shared_query. Keep empty messages to say when they are "
        "ready. The program's own packing of buffers is not counted here, and may go too.");
}

void write_overlapped(Page& page, const std::vector<std::string>& calls) {
    page.heading("Made nonblocking, and completed just before the next MPI call");
    page.list(calls, most_changes, [&](const std::string& call) { page.line("  ", call); });
    page.line("",
              "This holds only if the code in between needs neither the result nor the buffers. The waiting is "
              "overlapped and the copying is not, since most libraries move data only inside their calls.");
}

void warn_if_incomplete(Page& page, const RunSummary& run) {
    if (!run.complete) page.line("", fmt::format("{} is INCOMPLETE, and so are the figures.", run.trace));
    if (run.is_summary)
        page.line("", fmt::format("{} is a summary, so its mean rank stands in for the critical path.", run.trace));
}

void write_differences(Page& page, std::string_view heading, const Differences& differences, double least) {
    std::size_t shown = 0;
    for (const Difference& difference : differences) {
        if (shown == most_changes || std::abs(difference.change()) <= least) break;
        if (shown++ == 0) page.heading(heading);
        page.line(fmt::format("  {:>9}  {:>8} to {:>8}  ",
                              (difference.change() > 0 ? "+" : "") + time_text(difference.change()),
                              time_text(difference.before), time_text(difference.after)),
                  difference.name);
    }
}

void write_differences(JsonWriter& json, std::string_view key, const Differences& differences) {
    json.key(key).objects(differences, [&](const Difference& difference) {
        json.key("name").value(difference.name);
        json.key("old").value(difference.before);
        json.key("new").value(difference.after);
        json.key("change").value(difference.change());
    });
}

void write_run(JsonWriter& json, const RunSummary& run) {
    json.key("trace").value(run.trace);
    json.key("ranks").value(run.ranks);
    json.key("complete").value(run.complete);
    json.key("time").value(run.length);
    json.key("duration").value(run.duration);
    json.key("efficiency").value(run.efficiency);
    json.key("messages").value(run.messages);
    json.key("bytes").value(run.bytes);
}

void write_estimate(JsonWriter& json, const Estimate& estimate) {
    json.key("predicted").value(estimate.time);
    json.key("low").value(estimate.low);
    json.key("high").value(estimate.high);
}

}  // namespace

std::string prediction_text(std::size_t ranks, bool complete, const Scenario& scenario, const Prediction& prediction) {
    const double measured = seconds(prediction.measured);
    const double predicted = seconds(prediction.predicted);
    Page page;
    page.line("", fmt::format("With {}, the run would take {} instead of {}: {}.", scenario_text(scenario),
                              time_text(predicted), time_text(measured), change_text(measured, predicted)));
    const double on_path = seconds(prediction.saved_on_path);
    const double noticeable = measured / 50;
    const bool adds_time = scenario.latency > 0 || scenario.bandwidth > 0;
    if (!adds_time && on_path - (measured - predicted) > noticeable && on_path > 0) {
        page.line("", fmt::format("Today's critical path gets {} shorter, but then other work sets the pace.",
                                  time_text(on_path)));
    } else if (prediction.saved_work / ranks > noticeable + std::max(0.0, on_path)) {
        page.line("", fmt::format("The ranks save {} in all, but much of that only turns into waiting.",
                                  time_text(prediction.saved_work)));
    }
    page.line("", "Both times leave out MPI_Init and MPI_Finalize.");
    if (!complete) page.line("", "This trace is INCOMPLETE, and so are the figures.");
    if (scenario.shared_memory) write_copies(page, prediction.copies, ranks);
    if (!prediction.overlapped.empty()) write_overlapped(page, prediction.overlapped);
    return page.text();
}

std::string prediction_json(std::size_t ranks, bool complete, const Scenario& scenario, const Prediction& prediction) {
    JsonWriter json;
    json.object([&] {
        json.key("schema").value(forecast_schema);
        json.key("ranks").value(ranks);
        json.key("complete").value(complete);
        json.key("scenario").value(scenario_text(scenario));
        json.key("measured").time(prediction.measured);
        json.key("predicted").time(prediction.predicted);
        json.key("saved_on_path").time(prediction.saved_on_path);
        json.key("saved_work").value(prediction.saved_work);
        if (scenario.shared_memory) {
            json.key("copies").objects(prediction.copies, [&](const SavedCopies& site) {
                json.key("call_site").value(site.call_site);
                json.key("time").time(site.time);
                json.key("bytes").value(site.bytes);
            });
        }
        if (!scenario.overlapped.empty()) json.key("overlapped").values(prediction.overlapped);
    });
    return json.finish();
}

std::string comparison_text(const Comparison& runs) {
    const RunSummary& before = runs.before;
    const RunSummary& after = runs.after;
    Page page;
    page.line("", fmt::format("{} takes {} where {} took {}: {}.", after.trace, time_text(after.length), before.trace,
                              time_text(before.length), change_text(before.length, after.length)));
    if (!runs.reason.empty()) page.line("", runs.reason);
    warn_if_incomplete(page, before);
    warn_if_incomplete(page, after);

    const double least = std::max(before.length, after.length) / 200;
    write_differences(page, "On the critical path, by calling context with its callees", runs.contexts, 2 * least);
    if (runs.contexts.empty()) write_differences(page, "On the critical path", runs.regions, least);
    write_differences(page, "The same, by sampled function without its callees", runs.functions, 4 * least);
    write_differences(page, "The same, by kernel state", runs.kernel, least);
    write_differences(page, "Waiting, per rank", runs.waits, least);
    write_setting_changes(page, runs.settings);
    page.heading(fmt::format("Parallel efficiency goes from {} to {}.", percent_text(before.efficiency, 1),
                             percent_text(after.efficiency, 1)));
    if (before.ranks != after.ranks)
        page.line(
            "", fmt::format("The runs differ in size: from {} to {}.", before.ranks, count_text(after.ranks, "rank")));
    if (before.messages != after.messages || before.bytes != after.bytes) {
        page.line("", fmt::format("Traffic goes from {} ({}) to {} ({}).", count_text(before.messages, "message"),
                                  size_text(before.bytes), count_text(after.messages), size_text(after.bytes)));
    }
    return page.text();
}

std::string comparison_json(const Comparison& runs) {
    JsonWriter json;
    json.object([&] {
        json.key("schema").value(forecast_schema);
        json.key("old").object([&] { write_run(json, runs.before); });
        json.key("new").object([&] { write_run(json, runs.after); });
        json.key("change").value(runs.after.length - runs.before.length);
        json.key("percent").value(runs.percent);
        json.key("reason").value(runs.reason);
        write_differences(json, "regions", runs.regions);
        write_differences(json, "contexts", runs.contexts);
        write_differences(json, "functions", runs.functions);
        write_differences(json, "kernel", runs.kernel);
        write_differences(json, "waits", runs.waits);
        write_setting_changes(json, runs.settings);
    });
    return json.finish();
}

std::string forecast_text(const Forecast& forecast) {
    const Estimate& total = forecast.total;
    Page page;
    page.line("", fmt::format("On {}, the run would take about {}, and likely between {} and {}.",
                              count_text(forecast.ranks, "rank"), time_text(total.time), time_text(total.low),
                              time_text(total.high)));
    if (!forecast.regions.empty()) {
        page.line("",
                  fmt::format("The largest part, {}, would be {}.",
                              percent_text(forecast.regions[0].estimate.time, total.time), forecast.regions[0].name));
    }
    if (forecast.sizes < 4)
        page.line("", fmt::format("{} sizes leave much room for doubt. Record four or more.", forecast.sizes));
    for (const RunSummary& run : forecast.runs) warn_if_incomplete(page, run);

    page.heading("Measured, without MPI_Init and MPI_Finalize");
    for (const RunSummary& run : forecast.runs)
        page.line(fmt::format("  {:>8}  {:>12}  ", time_text(run.length), count_text(run.ranks, "rank")), run.trace);
    page.heading(fmt::format("Critical path on {} and on {}, with its law in seconds for p ranks",
                             count_text(forecast.runs.back().ranks), count_text(forecast.ranks, "rank")));
    for (const RegionForecast& region : first_few(forecast.regions, 2 * most_changes)) {
        page.line(fmt::format("  {:>8}  {:>8}  ", time_text(region.at_largest), time_text(region.estimate.time)),
                  region.name + ": " + region.law);
    }
    return page.text();
}

std::string forecast_json(const Forecast& forecast) {
    JsonWriter json;
    json.object([&] {
        json.key("schema").value(forecast_schema);
        json.key("ranks").value(forecast.ranks);
        write_estimate(json, forecast.total);
        json.key("dominant").value(forecast.regions.empty() ? "" : forecast.regions[0].name);
        json.key("runs").objects(forecast.runs, [&](const RunSummary& run) { write_run(json, run); });
        json.key("regions").objects(forecast.regions, [&](const RegionForecast& region) {
            json.key("name").value(region.name);
            json.key("law").value(region.law);
            json.key("measured").value(region.at_largest);
            write_estimate(json, region.estimate);
        });
    });
    return json.finish();
}

}  // namespace analyzer
