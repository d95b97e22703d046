// The threads' part of the reports.

#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/kernel/crowding.hpp"
#include "analyzer/analyses/openmp/threads.hpp"

namespace analyzer {
namespace {

constexpr std::size_t longest_list = 3;

struct TeamRow {
    RankId rank;
    std::uint32_t threads;
    Duration barrier_wait, lock_wait, task_wait, imbalance, serial, idle;
};

const Table<TeamRow> openmp_table(
    "openmp", "Each rank, if the trace has OpenMP.",
    {{"rank", &TeamRow::rank, Unit::id, rank_meaning},
     {"threads", &TeamRow::threads, Unit::count, "Its first thread and its workers"},
     {"barrier_wait", &TeamRow::barrier_wait, Unit::seconds, "Waiting at barriers, summed over the threads"},
     {"lock_wait", &TeamRow::lock_wait, Unit::seconds, "Waiting for locks, summed over the threads"},
     {"task_wait", &TeamRow::task_wait, Unit::seconds, "Waiting for tasks, summed over the threads"},
     {"imbalance", &TeamRow::imbalance, Unit::seconds, "The mean thread's waiting at barriers"},
     {"serial", &TeamRow::serial, Unit::seconds, "Time outside parallel regions and MPI"},
     {"idle", &TeamRow::idle, Unit::seconds, "Time of workers between parallel regions"}});

const Table<ParallelRegion> parallel_regions_table(
    "parallel_regions", "Each parallel region, summed over the ranks, if the trace has OpenMP.",
    {{"region", &ParallelRegion::name, Unit::text, "Its name"},
     {"visits", &ParallelRegion::visits, Unit::count, "How often it ran"},
     {"threads", &ParallelRegion::threads, Unit::count, "The most on one rank"},
     {"time", &ParallelRegion::time, Unit::seconds, "By the clock, without nested parallel regions"},
     {"imbalance", &ParallelRegion::imbalance, Unit::seconds, "The mean thread's waiting at barriers"},
     {"work", &ParallelRegion::work, Unit::seconds, "Work, summed over the threads"},
     {"barrier_wait", &ParallelRegion::barrier_wait, Unit::seconds, "Waiting at barriers, summed over the threads"},
     {"lock_wait", &ParallelRegion::lock_wait, Unit::seconds, "Waiting for locks, summed over the threads"}});

void write_teams(Page& page, const Trace& trace, const Summary& summary, const Threads& threads) {
    const OpenMp& openmp = threads.openmp;
    const auto ranks = static_cast<double>(trace.rank_count());
    const double length = seconds(summary.critical_path.interval.length());
    page.heading(fmt::format("OpenMP, with up to {} a rank: time per rank",
                             count_text(*std::max_element(openmp.threads.begin(), openmp.threads.end()), "thread")));
    const auto figure = [&](double time) { return time_and_percent(time / ranks, length); };
    for (const ParallelRegion& region : first_few(openmp.regions, longest_list)) {
        std::string text =
            fmt::format("{}: {} lost to imbalance", region.name, percent_text(region.imbalance, region.time));
        if (const double at_locks = region.lock_wait / region.threads; at_locks >= region.time / 100)
            text += fmt::format(", {} to locks", percent_text(at_locks, region.time));
        page.line(figure(region.time), region.threads > 1 ? text : region.name + ", on one thread");
    }
    page.line(figure(openmp.serial.total()), "serial: outside parallel regions and MPI");
}

const Library* owner_of_threads(const Crowding& crowding) {
    const auto rank = std::ranges::find_if(crowding.ranks, &Crowding::OfRank::owner);
    return rank == crowding.ranks.end() ? nullptr : rank->owner;
}

void write_others(Page& page, const OtherThreads& others, const Library* owner) {
    std::string functions;
    for (const Share& share : first_few(others.per_function, longest_list)) {
        functions += fmt::format("{}{} {}", functions.empty() ? "" : ", ", share.name,
                                 percent_text(seconds(share.time), others.running));
    }
    page.heading(
        fmt::format("{} outside MPI, known from samples and not counted above", count_text(others.count, "thread")));
    if (owner) page.line("  ", fmt::format("Started by {}; {} sets their number.", owner->name, owner->threads));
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
    for (const Share& share : first_few(others.per_region, most_regions)) {
        const double time = seconds(share.time);
        page.line(time_and_percent(time, others.in_regions), share.name);
    }
}

void write_threads(Page& page, const Trace& trace, const Summary& summary, const Threads& threads,
                   const Crowding& crowding) {
    if (!threads.openmp.regions.empty()) write_teams(page, trace, summary, threads);
    if (threads.others.in_regions > summary.computing / 100) write_regions_of_others(page, threads.others);
    if (threads.others.running + threads.others.spinning > summary.computing / 100)
        write_others(page, threads.others, owner_of_threads(crowding));
}

void write_threads(JsonWriter& json, const Trace& trace, const Summary& summary, const Threads& threads,
                   const Crowding& crowding) {
    const OpenMp& openmp = threads.openmp;
    const auto write_member = [&](std::string_view key, const Sum& sum) {
        json.key(key).object([&] { write_sum(json, sum); });
    };
    json.key("openmp").object([&] {
        json.key("recorded").value(trace.definitions.has_openmp);
        write_member("barrier_wait", summary.wait(WaitKind::omp_barrier).sum);
        if (!trace.definitions.has_openmp) return;
        write_member("lock_wait", summary.wait(WaitKind::omp_lock).sum);
        write_member("task_wait", summary.wait(WaitKind::omp_task).sum);
        write_member("imbalance", openmp.imbalance);
        write_member("serial", openmp.serial);
        write_member("idle", openmp.idle);
        json.key("threads").values(openmp.threads);
        json.key("regions").rows_by_name(parallel_regions_table, openmp.regions);
    });
    const OtherThreads& others = threads.others;
    json.key("other_threads").object([&] {
        json.key("count").value(others.count);
        if (const Library* owner = owner_of_threads(crowding)) {
            json.key("started_by").value(owner->name);
            json.key("variable").value(owner->threads);
        }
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

void write_threads(TableSink& sink, const Summary& summary, const Threads& threads) {
    const OpenMp& openmp = threads.openmp;
    if (openmp.threads.empty()) return;
    sink.stream(openmp_table, [&](const auto& add) {
        for (RankId rank{}; number(rank) < openmp.threads.size(); rank = RankId{number(rank) + 1}) {
            const auto waited = [&](WaitKind kind) { return summary.wait(kind).sum.per_rank[rank]; };
            add({rank, openmp.threads[rank], waited(WaitKind::omp_barrier), waited(WaitKind::omp_lock),
                 waited(WaitKind::omp_task), openmp.imbalance.per_rank[rank], openmp.serial.per_rank[rank],
                 openmp.idle.per_rank[rank]});
        }
    });
    sink.write(parallel_regions_table, openmp.regions);
}

}  // namespace

void add_openmp(Catalogue& all) {
    all.stages.add(examine_threads);
    all.add_pattern(Cause::threads, find_lock_contention);
    all.add_pattern(Cause::threads, find_thread_imbalance);
    all.add_pattern(Cause::threads, find_spinning);
    all.add_pattern(Cause::serial_code, find_serial_time);
    all.add_text(write_threads);
    all.add_json(write_threads);
    all.add_tables({&openmp_table, &parallel_regions_table}, write_threads);
}

}  // namespace analyzer
