// Kernels and copies that hold up the run.
#include <fmt/core.h>

#include <map>

#include "analyzer/analyses/gpu/gpu.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

/// Kernels that hold this part of the critical path are named, even if no time is lost.
constexpr double least_kernel_share_of_path = 0.1;

/// Rows of the profile on streams, of one name unless that is empty.
std::vector<std::uint32_t> stream_rows(const PatternSearch& search, RegionKind kind, std::string_view name = {}) {
    std::vector<std::uint32_t> rows;
    for (std::uint32_t index = 0; index < search.profile.rows.size(); ++index) {
        const Region& region = search.trace.region_of(search.row(index).path);
        if (region.kind == kind && (name.empty() || region.name == name)) rows.push_back(index);
    }
    return rows;
}

/// Gives the finding the kernel's name, the stack of its main launch, and its longest run on one of `ranks`.
void place_at_kernel(PatternSearch& search, const DeviceUse& use, const std::string& name, Finding& finding) {
    std::map<PathId, Duration> by_launch;
    for (const LaunchRow& row : use.launches) {
        if (search.trace.region_of(row.path).name != name || !std::ranges::binary_search(finding.ranks, row.rank))
            continue;
        finding.path = row.path;
        by_launch[row.launch] += row.time;
        if (row.longest.length() > finding.worst.lost) finding.worst = {row.rank, row.longest, row.longest.length()};
    }
    finding.where = name;
    finding.stack = {{name, "", 0, "", 0}};
    const auto main = std::ranges::max_element(by_launch, {}, [](const auto& one) { return one.second; });
    if (main == by_launch.end() || main->first == none<PathId>) return;
    const CallStack stack = search.symbols.stack(main->first);
    for (const auto* frame : stack.frames) finding.stack.insert(finding.stack.begin() + 1, *frame);
    finding.source = search.symbols.locate(main->first);
    if (const std::string site = search.symbols.call_site(main->first); !site.empty())
        finding.where += ", launched by " + site;
}

std::string comparison_of(const Load& load, const std::vector<RankId>& ranks, std::string_view what) {
    if (ranks.size() == load.per_rank.size())
        return fmt::format(
            "The slowest device changes from step to step: the busiest spends {} in {}, the average one {}.",
            time_text(load.most), what, time_text(load.mean));
    const auto [theirs, others] = load.split(ranks);
    return fmt::format("{} {}{} in {}, the others {}.", ranks_do(ranks, "spend"), time_text(theirs),
                       ranks.size() > 1 ? " each" : "", what, others > 0 ? time_text(others) + " on average" : "none");
}

std::string prediction_hint(const std::string& kernel) {
    const bool is_one_word = kernel.find_first_of(" <>()'&*;$`\"\\|") == std::string::npos;
    return fmt::format("mpianalyze predict --speedup {}=2 says what a faster one would gain.",
                       is_one_word ? kernel : "KERNEL");
}

/// Returns the name of the kernel that it reported, if any.
std::string find_uneven_kernels(PatternSearch& search, const DeviceUse& use) {
    const std::vector<std::uint32_t> all_rows = stream_rows(search, RegionKind::gpu_kernel);
    const Blame all = search.waiting_caused(all_rows);
    if (!search.matters(all.cost()) || all.cost() < least_device_share * search.rank_time()) return "";
    std::map<std::string, Duration> caused;
    for (const auto& [index, claim] : all.parts)
        caused[search.trace.region_of(search.row(index).path).name] += claim.waiting;
    const Share first = largest_first(caused)[0];
    const bool is_one = seconds(first.time) >= majority * all.waiting;
    const Load load = search.load(is_one ? stream_rows(search, RegionKind::gpu_kernel, first.name) : all_rows);
    Finding finding{
        .kind = "gpu_kernel",
        .variant = is_one ? "slow_rank" : "uneven_devices",
        .title = is_one ? "A kernel holds up other ranks" : "Uneven GPUs",
        .ranks = all.ranks,
        .message =
            fmt::format("{} Kernels keep other ranks waiting for {} in all, {} of it through {}.",
                        comparison_of(load, all.ranks, is_one ? "this kernel" : "kernels"), time_text(all.waiting),
                        percent_text(seconds(first.time), all.waiting), is_one ? "this one" : first.name),
        .advice = is_one ? "Divide this kernel's work among the ranks by its cost, or make it faster. " +
                               prediction_hint(first.name)
                         : "Divide the work by the speed of the devices. If it is even, see whether ranks share a GPU, "
                           "or one is throttled."};
    place_at_kernel(search, use, first.name, finding);
    search.report(std::move(finding), all);
    return first.name;
}

}  // namespace

void find_slow_kernels(PatternSearch& search, const DeviceUse& use, const DeviceTotals& totals) {
    if (totals.kernels.empty()) return;
    const std::string reported = find_uneven_kernels(search, use);
    const double length = seconds(search.length);
    std::vector<DeviceTotal> kernels = totals.kernels;
    sort_descending(kernels, &DeviceTotal::on_path);
    const DeviceTotal& first = kernels[0];
    if (seconds(totals.all_kernels.on_path) < least_kernel_share_of_path * length || first.name == reported) return;

    // Work that every rank has to do is no lost time, so this finding has no cost.
    Finding finding{
        .kind = "gpu_kernel",
        .variant = "on_path",
        .title = "Kernels on the critical path",
        .message = fmt::format(
            "Kernels hold {} of the critical path. This one has the most, {} ({}). On all devices it has {} of {}{}.",
            percent_text(seconds(totals.all_kernels.on_path), length), time_text(seconds(first.on_path)),
            percent_text(seconds(first.on_path), length), count_text(first.count, "run"),
            time_text(seconds(first.time) / static_cast<double>(std::max<std::uint64_t>(1, first.count))),
            first.count > 1 ? " on average" : ""),
        .advice = "Tune this kernel first, with the vendor's profiler. " + prediction_hint(first.name)};
    for (const std::uint32_t index : stream_rows(search, RegionKind::gpu_kernel, first.name)) {
        const RankId rank = search.row(index).rank;
        if (finding.ranks.empty() || finding.ranks.back() != rank) finding.ranks.push_back(rank);
    }
    place_at_kernel(search, use, first.name, finding);
    search.risks.push_back(std::move(finding));
}

void find_lone_copies(PatternSearch& search, const DeviceUse& use, const DeviceTotals& totals) {
    const DeviceTotal& copies = totals.all_copies;
    if (copies.time <= 0) return;
    std::map<std::pair<RankId, PathId>, std::pair<Duration, Duration>> by_row;  // alone, and in all
    std::map<std::string, LaunchRow> by_site;
    Duration alone = 0;
    for (const LaunchRow& row : use.launches) {
        if (search.trace.region_of(row.path).kind != RegionKind::gpu_copy) continue;
        by_row[{row.rank, row.path}].first += row.alone;
        by_row[{row.rank, row.path}].second += row.time;
        alone += row.alone;
        std::string site = row.launch == none<PathId> ? "" : search.symbols.call_site(row.launch);
        if (site.empty()) site = search.trace.region_of(row.path).name;
        const auto [place, is_new] = by_site.try_emplace(site, row);
        if (is_new) continue;
        LaunchRow& sum = place->second;
        sum.count += row.count;
        sum.bytes += row.bytes;
        sum.alone += row.alone;
        if (row.longest.length() > sum.longest.length())
            std::tie(sum.rank, sum.longest) = std::tie(row.rank, row.longest);
    }
    if (alone <= 0) return;
    // A copy costs nothing while the host has other work, or would wait for another rank anyway.
    const double real = std::min(1.0, seconds(copies.on_path) * static_cast<double>(search.width()) / seconds(alone));
    const Blame blame = search.weigh(stream_rows(search, RegionKind::gpu_copy), [&](const ProfileRow& row) {
        const auto [part, whole] = by_row[{row.rank, row.path}];
        if (whole <= 0) return RowCost{};
        return RowCost{scaled(row.delay.total() - search.detail(row).among_threads, part, whole),
                       static_cast<Duration>(real * static_cast<double>(scaled(row.time, part, whole)))};
    });
    if (blame.cost() < least_device_share * search.rank_time()) return;
    const auto& [site, main] = *std::ranges::max_element(by_site, {}, [](const auto& one) { return one.second.alone; });
    std::string message =
        fmt::format("Copies take {} in all while no kernel runs, {} of it from there: {} with {}, each a {}.",
                    time_text(seconds(alone)), percent_text(seconds(main.alone), seconds(alone)),
                    count_text(main.count, "operation"), size_text(static_cast<double>(main.bytes)),
                    search.trace.region_of(main.path).name);
    if (search.matters(blame.waiting))
        message += fmt::format(" That keeps other ranks waiting for {} in all.", time_text(blame.waiting));
    search.report({.kind = "gpu_copies",
                   .title = "Copies that nothing overlaps",
                   .path = main.launch == none<PathId> ? main.path : main.launch,
                   .where = site,
                   .message = std::move(message),
                   .advice = "Keep the data on the device, and copy only what has changed. Make the rest asynchronous, "
                             "from pinned memory on a stream of its own, while kernels run.",
                   .worst = {main.rank, main.longest, main.longest.length()}},
                  blame);
}

}  // namespace analyzer
