// A GPU has nothing to do, because of the host's own code or because launching and synchronizing take too long.
#include <fmt/core.h>

#include <map>

#include "analyzer/analyses/gpu/gpu.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

/// Some work on the host is the price of using a GPU, so it has to cost more than other findings do.
constexpr double least_starvation_share = 0.1;
/// Launching a kernel takes about a tenth of this.
constexpr Duration tiny_kernel = 50'000;
constexpr double least_synced_share = 0.75;
constexpr std::uint64_t fewest_launches = 50;

struct IdleTimes {
    std::map<std::pair<ThreadId, PathId>, Duration> by_row;
    std::map<std::string, std::pair<Duration, const StarvationRow*>> by_place;  // with the row of its longest
    Duration all = 0;

    auto& main_place() const {
        return *std::ranges::max_element(by_place, {}, [](const auto& one) { return one.second.first; });
    }
};

template <class Wanted>
IdleTimes idle_times(PatternSearch& search, const DeviceUse& use, Wanted wanted) {
    IdleTimes idle;
    for (const StarvationRow& row : use.starvation) {
        if (row.time <= 0 || !wanted(search.trace.region_of(row.path))) continue;
        // Threads that start late are a finding of their own.
        if (search.trace.paths[row.path].region == waking_region) continue;
        idle.by_row[{row.thread, row.path}] = row.time;
        idle.all += row.time;
        auto& [time, longest] = idle.by_place[search.symbols.describe(row.path)];
        time += row.time;
        if (!longest || row.longest.length() > longest->longest.length()) longest = &row;
    }
    return idle;
}

Occurrence occurrence_of(const PatternSearch& search, const StarvationRow& row) {
    return {search.trace.definitions.rank_of(row.thread), row.longest, row.longest.length()};
}

/// Names the function of the program that most samples of the place are in, if there is one.
void place_by_samples(PatternSearch& search, const DeviceUse& use, const std::string& place, Finding& finding) {
    constexpr std::uint64_t fewest_samples = 3;
    struct Function {
        std::uint64_t samples = 0;
        std::uint64_t of_stack = 0;
        std::vector<const SourceLocation*> stack;
    };
    std::map<std::string, Function> functions;
    std::map<PathId, bool> is_there;
    std::uint64_t all = 0;
    for (const StarvationSamples& row : use.samples) {
        const auto [known, is_new] = is_there.try_emplace(row.path);
        if (is_new) known->second = search.symbols.describe(row.path) == place;
        if (!known->second) continue;
        all += row.count;
        std::vector<const SourceLocation*> frames = search.symbols.stack(row.code).frames;
        while (!frames.empty() && (frames.back()->library || frames.back()->function.empty())) frames.pop_back();
        if (frames.empty()) continue;
        Function& function = functions[frames.back()->function];
        function.samples += row.count;
        if (row.count > function.of_stack) std::tie(function.of_stack, function.stack) = std::pair(row.count, frames);
    }
    const auto main = std::ranges::max_element(functions, {}, [](const auto& one) { return one.second.samples; });
    if (main == functions.end() || main->second.samples < fewest_samples) return;
    for (const auto* frame : main->second.stack) finding.stack.insert(finding.stack.begin(), *frame);
    finding.source = finding.stack[0];
    finding.where = fmt::format("{} ({})", main->first, finding.source.brief());
    if (finding.stack.size() > 1) finding.where += ", called from " + finding.stack[1].name();
    finding.message +=
        fmt::format(" {} of the samples there are in {}.",
                    percent_text(static_cast<double>(main->second.samples), static_cast<double>(all)), main->first);
}

}  // namespace

void find_starvation(PatternSearch& search, const DeviceUse& use) {
    const IdleTimes idle = idle_times(search, use, [](const Region& region) {
        return region.does == Does::compute || region.does == Does::wait_for_threads ||
               (region.does == Does::synchronize && region.kind == RegionKind::blocking);
    });
    if (idle.all <= 0) return;
    const auto is_starving = [&](const ProfileRow& row) { return idle.by_row.contains({row.thread, row.path}); };
    const Blame blame = search.weigh(search.rows_where(is_starving), [&](const ProfileRow& row) {
        const Duration own = idle.by_row.at({row.thread, row.path});
        const Duration waiting = row.delay.total() - search.detail(row).among_threads;
        return RowCost{row.time > 0 ? scaled(waiting, std::min(own, row.time), row.time) : 0, own};
    });
    if (blame.cost() < least_starvation_share * search.rank_time()) return;
    const auto& [place, main] = idle.main_place();
    Finding finding{
        .kind = "gpu_idle",
        .variant = "starved",
        .title = "The GPU waits for the host",
        .path = main.second->path,
        .where = place,
        .message =
            fmt::format("The devices have nothing to do for {} in all while the host runs its own code, {} of it "
                        "in {}.",
                        time_text(seconds(idle.all)), percent_text(seconds(main.first), seconds(idle.all)), place),
        .advice =
            "Launch the next kernels before this code so that the two overlap, make it faster, or move more of "
            "its work to the GPU.",
        .worst = occurrence_of(search, *main.second)};
    place_by_samples(search, use, place, finding);
    if (search.matters(blame.waiting))
        finding.message += fmt::format(" That keeps other ranks waiting for {} in all.", time_text(blame.waiting));
    search.report(std::move(finding), blame);
}

void find_launch_overhead(PatternSearch& search, const DeviceUse& use, const DeviceTotals& totals) {
    const IdleTimes idle =
        idle_times(search, use, [](const Region& region) { return region.does == Does::drive_device; });
    const DeviceTotal& kernels = totals.all_kernels;
    if (kernels.count == 0 || seconds(idle.all) < least_device_share * search.rank_time()) return;
    std::uint64_t launches = 0;
    std::uint64_t synced = 0;
    for (const RankDevice& rank : use.ranks) {
        launches += rank.launches;
        synced += rank.synced_launches;
    }
    const auto& [place, main] = idle.main_place();
    const Duration mean = kernels.time / static_cast<Duration>(kernels.count);
    Finding finding{
        .kind = "gpu_idle",
        .variant = "driver",
        .title = "The GPU waits for its driver",
        .path = main.second->path,
        .where = place,
        .message = fmt::format("The devices have nothing to do for {} in all during the host's calls of the "
                               "driver, {} of it there. A kernel takes {} on average.",
                               time_text(seconds(idle.all)), percent_text(seconds(main.first), seconds(idle.all)),
                               time_text(seconds(mean))),
        .advice =
            "Allocate memory and build kernels once, before the work begins. Copy from pinned memory. If the time is "
            "in a synchronization, see whether other processes share the GPU.",
        .worst = occurrence_of(search, *main.second)};
    // One long call, such as a build, is not the price of many launches.
    const bool is_spread = launches >= fewest_launches && finding.worst.lost < idle.all / 4;
    if (is_spread && static_cast<double>(synced) >= least_synced_share * static_cast<double>(launches)) {
        finding.variant = "sync_after_launch";
        finding.title = "A sync after every launch";
        finding.message += fmt::format(" The host synchronizes straight after {} of its launches.",
                                       percent_text(static_cast<double>(synced), static_cast<double>(launches)));
        finding.advice =
            "Synchronize only where the host needs a result, so that launches queue up. In OpenACC and "
            "OpenMP, use async or nowait.";
        if (mean < tiny_kernel) finding.advice += " Fuse the short kernels.";
    } else if (is_spread && mean < tiny_kernel) {
        finding.variant = "tiny_launches";
        finding.title = "Many tiny launches";
        finding.advice = "Fuse kernels or give each more work, or launch them together as a graph.";
    }
    // The latency of a start lies inside the host's wait, which no row of the profile has as its own time.
    const auto is_idle = [&](const ProfileRow& row) { return idle.by_row.contains({row.thread, row.path}); };
    const Blame blame = search.weigh(search.rows_where(is_idle), [&](const ProfileRow& row) {
        return RowCost{0, idle.by_row.at({row.thread, row.path})};
    });
    finding.cost = seconds(idle.all) - blame.own;
    search.report(std::move(finding), blame);
}

}  // namespace analyzer
