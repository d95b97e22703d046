#include "analyzer/threads/report.hpp"

#include <fmt/core.h>

namespace analyzer {
namespace {

constexpr std::size_t longest_list = 3;

void write_teams(Page& page, const Analysis& analysis) {
    const Summary& summary = analysis.results.summary;
    const OpenMp& openmp = analysis.results.threads.openmp;
    const auto ranks = static_cast<double>(analysis.trace.rank_count());
    const double length = seconds(summary.critical_path.interval.length());
    page.heading(fmt::format("OpenMP, with up to {} a rank: time per rank",
                             count_text(*std::max_element(openmp.threads.begin(), openmp.threads.end()), "thread")));
    const auto figure = [&](double time) {
        return fmt::format("  {:>8} {:>5}  ", time_text(time / ranks), percent_text(time / ranks, length));
    };
    for (const ParallelRegion& region :
         std::span(openmp.regions).first(std::min(longest_list, openmp.regions.size()))) {
        std::string text =
            fmt::format("{}: {} lost to imbalance", region.name, percent_text(region.imbalance, region.time));
        if (const double at_locks = region.lock_wait / region.threads; at_locks >= region.time / 100)
            text += fmt::format(", {} to locks", percent_text(at_locks, region.time));
        page.line(figure(region.time), region.threads > 1 ? text : region.name + ", on one thread");
    }
    page.line(figure(openmp.serial.total()), "serial: outside parallel regions and MPI");
}

void write_others(Page& page, const OtherThreads& others) {
    std::string functions;
    for (const Share& share :
         std::span(others.per_function).first(std::min(longest_list, others.per_function.size()))) {
        functions += fmt::format("{}{} {}", functions.empty() ? "" : ", ", share.name,
                                 percent_text(seconds(share.time), others.running));
    }
    page.heading(
        fmt::format("{} outside MPI, known from samples and not counted above", count_text(others.count, "thread")));
    if (others.running > 0) page.line(fmt::format("  {:>8}  ", time_text(others.running)), "working: " + functions);
    if (others.spinning > 0) {
        page.line(fmt::format("  {:>8}  ", time_text(others.spinning)),
                  "spinning in the OpenMP runtime. Record with --openmp to see what for.");
    }
}

void write_regions_of_others(Page& page, const OtherThreads& others) {
    constexpr std::size_t most_regions = 5;
    page.heading(fmt::format("{} outside MPI: {} in regions", count_text(others.with_regions, "other thread"),
                             time_text(others.in_regions)));
    for (const Share& share : std::span(others.per_region).first(std::min(most_regions, others.per_region.size()))) {
        const double time = seconds(share.time);
        page.line(fmt::format("  {:>8} {:>5}  ", time_text(time), percent_text(time, others.in_regions)), share.name);
    }
}

}  // namespace

void write_threads(Page& page, const Analysis& analysis) {
    const Threads& threads = analysis.results.threads;
    if (!threads.openmp.regions.empty()) write_teams(page, analysis);
    if (threads.others.in_regions > analysis.results.summary.computing / 100)
        write_regions_of_others(page, threads.others);
    if (threads.others.running + threads.others.spinning > analysis.results.summary.computing / 100)
        write_others(page, threads.others);
}

void write_threads(JsonWriter& json, const Analysis& analysis) {
    const Summary& summary = analysis.results.summary;
    const OpenMp& openmp = analysis.results.threads.openmp;
    const auto write_sum = [&](std::string_view key, const Sum& sum) {
        json.key(key).object([&] { json.sum_members(sum); });
    };
    json.key("openmp").object([&] {
        json.key("recorded").value(analysis.trace.definitions.has_openmp);
        write_sum("barrier_wait", summary.wait(WaitKind::omp_barrier).sum);
        if (!analysis.trace.definitions.has_openmp) return;
        write_sum("lock_wait", summary.wait(WaitKind::omp_lock).sum);
        write_sum("task_wait", summary.wait(WaitKind::omp_task).sum);
        write_sum("imbalance", openmp.imbalance);
        write_sum("serial", openmp.serial);
        write_sum("idle", openmp.idle);
        json.key("threads").values(openmp.threads);
        json.key("regions").object([&] {
            for (const ParallelRegion& region : openmp.regions) {
                json.key(region.name).object([&] {
                    json.key("visits").value(region.visits);
                    json.key("threads").value(region.threads);
                    json.key("time").value(region.time);
                    json.key("imbalance").value(region.imbalance);
                    json.key("work").value(region.work);
                    json.key("barrier_wait").value(region.barrier_wait);
                    json.key("lock_wait").value(region.lock_wait);
                });
            }
        });
    });
    const OtherThreads& others = analysis.results.threads.others;
    json.key("other_threads").object([&] {
        json.key("count").value(others.count);
        json.key("running").value(others.running);
        json.key("spinning").value(others.spinning);
        json.key("preempted").value(others.preempted);
        json.key("blocked").value(others.blocked);
        json.key("per_function").shares(others.per_function);
        json.key("with_regions").value(others.with_regions);
        json.key("in_regions").value(others.in_regions);
        json.key("per_region").shares(others.per_region);
    });
}

}  // namespace analyzer
