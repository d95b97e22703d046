#include "analyzer/analyses/compare/compare.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

double time_of(const NamedTimes& times, const std::string& name) {
    const auto found = times.find(name);
    return found == times.end() ? 0 : found->second;
}

Differences differences(const NamedTimes& before, const NamedTimes& after) {
    Differences all;
    for (const auto& [name, time] : before) all.push_back({name, time, time_of(after, name)});
    for (const auto& [name, time] : after) {
        if (!before.contains(name)) all.push_back({name, 0, time});
    }
    std::ranges::stable_sort(all, std::greater(), [](const Difference& one) { return std::abs(one.change()); });
    return all;
}

std::string explain(const Comparison& runs) {
    constexpr double even_spread = 0.75;
    constexpr double least_spread = 0.1;
    constexpr double machine_share = 0.5;
    constexpr int least_percent = 1;
    const double change = runs.after.length - runs.before.length;
    if (std::abs(runs.percent) < least_percent) return {};
    const char* direction = change > 0 ? "more" : "less";
    // On an equally busy machine, more work is preempted for longer. Only the rest is the machine's doing.
    const double before = time_of(runs.before.kernel, "preempted");
    const double after = time_of(runs.after.kernel, "preempted");
    const double work_before = runs.before.length - before;
    const double preempted = after - (work_before > 0 ? before * (runs.after.length - after) / work_before : before);
    if (!runs.kernel.empty() && preempted / change > machine_share) {
        return fmt::format("The largest cause is the machine: the critical path waits {} {} for a CPU.",
                           time_text(std::abs(preempted)), direction);
    }
    const auto largest =
        std::ranges::find_if(runs.regions, [&](const Difference& region) { return region.change() * change > 0; });
    if (largest == runs.regions.end()) return {};
    const double mean = time_of(runs.after.work, largest->name) - time_of(runs.before.work, largest->name);
    const double of_all = mean / largest->change();
    std::string spread =
        "The average rank spends about as much time there as before, so it is the balance that differs.";
    if (of_all > least_spread) {
        spread = fmt::format("The average rank spends {} {} there{}.", time_text(std::abs(mean)), direction,
                             of_all > even_spread ? "" : ", so the change is uneven");
    }
    return fmt::format("The largest cause is {}, with {} {} on the critical path. {}", largest->name,
                       time_text(std::abs(largest->change())), direction, spread);
}

}  // namespace

Comparison compare(RunSummary before, RunSummary after) {
    Comparison runs{std::move(before), std::move(after)};
    if (runs.before.length > 0) {
        runs.percent = 100 * (runs.after.length - runs.before.length) / runs.before.length;
    } else if (runs.after.length > 0) {
        runs.percent = std::numeric_limits<double>::infinity();
    }
    runs.regions = differences(runs.before.on_path, runs.after.on_path);
    if (!runs.before.functions.empty() && !runs.after.functions.empty())
        runs.functions = differences(runs.before.functions, runs.after.functions);
    if (!runs.before.kernel.empty() && !runs.after.kernel.empty())
        runs.kernel = differences(runs.before.kernel, runs.after.kernel);
    runs.waits = differences(runs.before.waits, runs.after.waits);
    runs.settings = changed_settings(runs.before.settings, runs.after.settings);
    runs.reason = explain(runs);
    return runs;
}

}  // namespace analyzer
