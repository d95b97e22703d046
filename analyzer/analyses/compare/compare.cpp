#include "analyzer/analyses/compare/compare.hpp"

#include <fmt/core.h>

#include <array>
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

/// Joins the two call trees by name, and chooses the branches that explain their difference.
Differences differences_by_context(const RunSummary& before, const RunSummary& after) {
    CallTree tree;
    std::array<CallTree::Times, 2> times;
    for (const RunSummary* run : {&before, &after}) {
        IdVector<FrameId, FrameId> joined{CallTree::root};
        for (FrameId node{1}; number(node) < run->contexts.size(); node = joined.next_id()) {
            const CallTree::Node& frame = run->contexts[node];
            joined.add(tree.add(joined[frame.parent], frame.function, frame.kind));
            if (frame.is_phase) tree.mark_phase(joined.back());
        }
        CallTree::Times& of_run = times[run == &after ? 1 : 0];
        of_run.resize(tree.size());
        for (std::uint32_t node = 0; node < joined.size(); ++node)
            of_run[joined[FrameId{node}]] = run->contexts_on_path[FrameId{node}];
    }
    times[0].resize(tree.size());
    CallTree::Times changes, usual;
    for (FrameId node{}; number(node) < tree.size(); node = changes.next_id()) {
        changes.add(std::abs(times[1][node] - times[0][node]));
        usual.add(times[0][node] + times[1][node]);
    }
    tree.raise_callers(changes);
    std::array<NamedTimes, 2> named;
    for (const Branch& branch : choose_branches(tree, changes, usual)) {
        const CallTree::Node& frame = tree[branch.nodes[0]];
        const std::string name = (branch.own_code_only ? "the own code of " : "") + frame.function;
        for (std::size_t run = 0; run < named.size(); ++run) {
            for (const FrameId node : branch.nodes)
                named[run][name] += branch.own_code_only ? tree.own_time(times[run], node) : times[run][node];
        }
    }
    return differences(named[0], named[1]);
}

std::string explain(const Comparison& runs) {
    constexpr double even_spread = 0.75;
    constexpr double least_spread = 0.1;
    constexpr double machine_share = 0.5;
    constexpr double other_crowding = 1.0 / 3;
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
    if (std::abs(after / runs.after.length - before / runs.before.length) > other_crowding &&
        (after - before) * change > 0) {
        return fmt::format(
            "The largest cause is competition for cores: the critical path is preempted for {} of its time, "
            "where it was for {}.",
            percent_text(after, runs.after.length), percent_text(before, runs.before.length));
    }
    const auto adds_to_change = [&](const Difference& code) { return code.change() * change > 0; };
    // A name in brackets is a state, such as sleep, of which a region says more.
    if (const auto context = std::ranges::find_if(runs.contexts, adds_to_change);
        context != runs.contexts.end() && !context->name.starts_with('[')) {
        return fmt::format("The largest cause is {}, with {} {} on the critical path.", context->name,
                           time_text(std::abs(context->change())), direction);
    }
    const auto largest = std::ranges::find_if(runs.regions, adds_to_change);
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
    if (!runs.before.contexts_on_path.empty() && !runs.after.contexts_on_path.empty())
        runs.contexts = differences_by_context(runs.before, runs.after);
    if (!runs.before.functions.empty() && !runs.after.functions.empty())
        runs.functions = differences(runs.before.functions, runs.after.functions);
    if (!runs.before.kernel.empty() && !runs.after.kernel.empty())
        runs.kernel = differences(runs.before.kernel, runs.after.kernel);
    if (!runs.before.is_summary && !runs.after.is_summary)
        runs.waits = differences(runs.before.waits, runs.after.waits);
    runs.settings = changed_settings(runs.before.settings, runs.after.settings);
    runs.reason = explain(runs);
    return runs;
}

}  // namespace analyzer
