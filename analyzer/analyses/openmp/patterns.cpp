// Threads of a rank have nothing to do. A rank loses what its mean thread does, so costs are divided by the team's
// size.
#include <fmt/core.h>

#include <cmath>
#include <map>

#include "analyzer/analyses/kernel/crowding.hpp"
#include "analyzer/analyses/openmp/threads.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

/// Whether the path lies in such a construct of its parallel region.
bool lies_in(const Trace& trace, PathId path, Construct construct) {
    for (; path != none<PathId>; path = trace.paths[path].parent) {
        const Construct here = trace.region_of(path).construct;
        if (here == construct || here == Construct::parallel) return here == construct;
    }
    return false;
}

/// What the rank loses at barriers through that row.
Duration loss_of(const PatternSearch& search, const ProfileRow& row) {
    return row.team_size > 1 ? search.detail(row).at_thread_barriers / row.team_size : 0;
}

/// The loss itself, and the waiting of other ranks as far as this one loses more than they do.
Blame weigh_losses(const PatternSearch& search, std::span<const std::uint32_t> rows) {
    IdVector<RankId, Duration> lost(search.trace.rank_count());
    double all = 0;
    for (const std::uint32_t index : rows) lost[search.row(index).rank] += loss_of(search, search.row(index));
    for (const Duration time : lost) all += static_cast<double>(time);
    return search.weigh(rows, [&](const ProfileRow& row) {
        const Duration own = loss_of(search, row);
        if (own <= 0) return RowCost{};
        const double share = static_cast<double>(lost.size()) - all / static_cast<double>(lost[row.rank]);
        return RowCost{std::llround(std::clamp(share * static_cast<double>(own), 0.0, 1e18)), own};
    });
}

double barrier_waiting(const PatternSearch& search, const Blame& blame) {
    double sum = 0;
    for (const auto& [index, claim] : blame.parts) sum += seconds(search.detail(search.row(index)).at_thread_barriers);
    return sum;
}

Finding uneven_work(const PatternSearch& search, const Place& place, const Blame& blame) {
    const RankId rank = blame.worst.rank != none<RankId> ? blame.worst.rank : blame.ranks[0];
    std::map<ThreadId, double> work;
    double all = 0;
    double threads = 2;
    for (const std::uint32_t index : place.rows) {
        const ProfileRow& row = search.row(index);
        if (row.rank != rank || row.team_size == 1) continue;
        work[row.thread] += seconds(row.time - row.waiting);
        all += seconds(row.time - row.waiting);
        threads = std::max<double>(threads, row.team_size);
    }
    const auto busiest = std::ranges::max_element(work, {}, [](const auto& one) { return one.second; });
    const double others = (all - busiest->second) / (threads - 1);
    const double waiting = barrier_waiting(search, blame);
    const std::string consequence = fmt::format("Threads wait at barriers for {} in all.", time_text(waiting));
    Finding finding{.kind = "thread_imbalance", .title = "Thread imbalance", .message = "", .advice = ""};
    if (lies_in(search.trace, blame.path, Construct::one_thread) || others < busiest->second / alone_factor) {
        finding.variant = "one_thread";
        finding.message = fmt::format(
            "One thread of a team works there while the others have nothing to do, on rank {} "
            "for {}. {}",
            number(rank), time_text(all), consequence);
        finding.advice = "Share this work among the threads, or let the others go on meanwhile with nowait or tasks.";
    } else if ((busiest->second - others) * (threads - 1) * static_cast<double>(blame.ranks.size()) >=
               majority * waiting) {
        finding.variant = "static";
        finding.message = fmt::format("On rank {}, one thread spends {} there, the others {} on average. {}",
                                      number(rank), time_text(busiest->second), time_text(others), consequence);
        finding.advice = "Divide the work by its cost. For a loop, try schedule(dynamic) or schedule(guided).";
    } else {
        finding.variant = "rotating";
        finding.message = "The slowest thread changes from one time to the next, so the totals hide it. " + consequence;
        finding.advice =
            "Hand out smaller pieces with schedule(dynamic), or remove barriers with nowait. See that each "
            "thread has a core of its own.";
    }
    return finding;
}

void find_late_threads(PatternSearch& search) {
    if (search.has_reported("shared_core")) return;
    const auto is_waking = [&](const ProfileRow& row) { return search.trace.paths[row.path].region == waking_region; };
    const Blame blame = search.weigh(search.rows_where(is_waking), [&](const ProfileRow& row) {
        return RowCost{0, row.time / row.team_size + loss_of(search, row)};
    });
    search.report({.kind = "thread_imbalance",
                   .variant = "late_start",
                   .title = "Threads start late",
                   .where = "the start of parallel regions",
                   .message = fmt::format("From its forks until all threads are at work, a rank loses {} on average.",
                                          time_text(blame.own / static_cast<double>(search.trace.rank_count()))),
                   .advice = "Give each thread a core of its own (mpirun --map-by slot:PE=N, or srun --cpus-per-task), "
                             "and join short parallel regions into longer ones."},
                  blame);
}

}  // namespace

void find_thread_imbalance(PatternSearch& search) {
    if (!search.trace.definitions.has_openmp) return;
    for (const Place& place : search.code()) {
        if (lies_in(search.trace, place.path, Construct::locked)) continue;
        const Blame blame = weigh_losses(search, place.rows);
        if (search.matters(blame.cost())) search.report(uneven_work(search, place, blame), blame);
    }
    find_late_threads(search);
}

void find_lock_contention(PatternSearch& search) {
    if (!search.trace.definitions.has_openmp) return;
    for (const Place& place : search.code()) {
        if (search.trace.region_of(place.path).construct != Construct::lock) continue;
        double waiting = 0;
        double cost = 0;
        for (const std::uint32_t index : place.rows) {
            waiting += seconds(search.row(index).waiting);
            cost += seconds(search.row(index).waiting) / search.row(index).team_size;
        }
        if (!search.matters(cost)) continue;
        const WaitingRanks waiters = search.waiting_ranks([&](const WaitRow& row) {
            return search.trace.paths[row.path].region == search.trace.paths[place.path].region ? row.time : 0;
        });
        search.report({.kind = "lock_contention",
                       .title = "Lock contention",
                       .cost = cost,
                       .ranks = waiters.ranks,
                       .path = place.path,
                       .message = fmt::format("Threads queue there while another holds the lock, for {} in all.",
                                              time_text(waiting)),
                       .advice = "Do less under the lock. Use a reduction, an atomic update or a copy for each thread, "
                                 "or give separate data separate locks.",
                       .worst = waiters.worst});
    }
}

void find_spinning(PatternSearch& search, const Crowding& crowding) {
    if (crowding.spinning.empty() || search.has_reported("shared_core")) return;
    const Blame blame = search.behind(crowding.spinning);
    if (blame.ranks.empty()) return;
    search.report({.kind = "thread_imbalance",
                   .variant = "spinning",
                   .title = "Threads wait for each other",
                   .where = "the OpenMP runtime",
                   .message = fmt::format("{} for {} in all in the OpenMP runtime, on the thread that calls MPI.",
                                          ranks_do(blame.ranks, "spin"), time_text(blame.own)),
                   .advice = "Record with --openmp to see at which barriers and locks, and for whom."},
                  blame);
}

void find_serial_time(PatternSearch& search, const Threads& threads) {
    const OpenMp& openmp = threads.openmp;
    FlatMap<std::uint64_t, Duration> lost;
    for (const SerialRow& row : openmp.serial_rows)
        lost[joined(number(row.rank), number(row.path))] = row.time - row.time / openmp.threads[row.rank];
    if (lost.size() == 0) return;
    const Definitions& definitions = search.trace.definitions;
    const Blame blame = search.weigh(
        search.rows_where([&](const ProfileRow& row) { return definitions.index_in_rank(row.thread) == 0; }),
        [&](const ProfileRow& row) {
            const Duration* time = lost.find(joined(number(row.rank), number(row.path)));
            return RowCost{0, time ? *time : 0};
        });
    const double per_rank = openmp.serial.total() / static_cast<double>(search.trace.rank_count());
    search.report({.kind = "serial_time",
                   .title = "Serial code",
                   .message = fmt::format("A rank computes outside parallel regions for {} on average, {} of the run, "
                                          "and most of all there. Its other threads are idle meanwhile.",
                                          time_text(per_rank), percent_text(per_rank, seconds(search.length))),
                   .advice = "Make this code parallel, or run more ranks with fewer threads each."},
                  blame);
}

}  // namespace analyzer
