// A program that others wait for through a pipe or a socket, and a mutex that threads queue for.
#include <fmt/core.h>

#include <map>
#include <set>

#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

/// Some process is always the slowest, so it has to cost more than other findings do.
constexpr double least_bottleneck_share = 0.05;

/// The processes without MPI that ran one program.
struct Program {
    std::vector<std::uint32_t> rows;
    bool serves = false;
};

std::map<std::string, Program> programs_without_mpi(const PatternSearch& search) {
    std::map<std::string, Program> programs;
    Program* program = nullptr;
    RankId rank = none<RankId>;
    for (const std::uint32_t index : search.rows_where([](const ProfileRow&) { return true; })) {
        const ProfileRow& row = search.row(index);
        if (std::exchange(rank, row.rank) != row.rank) {
            const Definitions& definitions = search.trace.definitions;
            program = is_mpi_rank(definitions, rank) ? nullptr : &programs[program_of(definitions, rank)];
        }
        if (!program) continue;
        program->rows.push_back(index);
        program->serves = program->serves || accepts_connections(search.trace.region_of(row.path));
    }
    return programs;
}

/// The work of the busiest thread outside the rows, which ascend. The run cannot be shorter than that.
double busiest_other(const PatternSearch& search, const std::vector<std::uint32_t>& rows) {
    IdVector<ThreadId, Duration> work(search.trace.definitions.threads.size());
    for (const std::uint32_t index : search.rows_where([](const ProfileRow&) { return true; })) {
        const ProfileRow& row = search.row(index);
        if (!std::ranges::binary_search(rows, index) && !search.trace.region_of(row.path).is_call())
            work[row.thread] += row.time;
    }
    return seconds(std::ranges::max(work));
}

/// The function with most of the time in `held`, which is a part of each call path's time on the critical path.
std::optional<Branch> busiest_function(const PatternSearch& search, const ContextProfile& contexts,
                                       const std::map<PathId, Duration>& held) {
    std::map<PathId, double> shares;
    for (const PathTotal& total : search.summary.critical_path.per_path) {
        if (const auto part = held.find(total.path); part != held.end())
            shares[total.path] = seconds(part->second) / seconds(total.time);
    }
    const CallTree& tree = contexts.tree;
    CallTree::Times times(tree.size());
    for (const ContextProfile::Piece& piece : contexts.pieces) {
        // A call is the doing of the function that makes it.
        const bool is_call = tree[piece.node].kind == CallTree::Kind::call;
        if (tree[piece.node].kind != CallTree::Kind::state && shares.contains(piece.path))
            times[is_call ? tree[piece.node].parent : piece.node] += piece.on_path * shares[piece.path];
    }
    tree.add_callees(times);
    const std::vector<Branch> branches = choose_branches(tree, times, contexts.on_path);
    if (branches.empty() || branches[0].nodes[0] == CallTree::root) return std::nullopt;
    return branches[0];
}

/// "sort (rank 2)" or "cc1 (ranks 2, 5)".
std::string processes_text(const std::string& program, const std::vector<RankId>& ranks) {
    return fmt::format("{} ({})", program, name_ranks(ranks));
}

void examine_program(PatternSearch& search, const ContextProfile& contexts, const std::string& name,
                     const Program& program) {
    const auto waiting_behind = [&](const ProfileRow& row) {
        return row.delay.total() > 0 ? row.delay.total() - search.detail(row).among_threads : 0;
    };
    // A finding on its core or its files may have claimed all the waiting, but only a part of the work.
    const Blame work = search.weigh(program.rows, [&](const ProfileRow& row) {
        return RowCost{0, waiting_behind(row) > 0 && row.on_path > 0 ? row.time - row.waiting : 0};
    });
    double waiting = 0;
    std::map<PathId, Duration> held;
    double on_path = 0;
    double asleep = 0;
    for (const auto& [index, claim] : work.parts) {
        const ProfileRow& row = search.row(index);
        const Duration awaited = std::min(row.on_path, waiting_behind(row));
        const Duration time = scaled(awaited, claim.own, row.time - row.waiting);
        waiting += seconds(waiting_behind(row));
        held[row.path] += awaited;
        on_path += seconds(time);
        asleep += sleeps(search.trace.region_of(row.path)) ? seconds(time) : 0;
    }
    const double gain = std::min(on_path, seconds(search.length) - busiest_other(search, program.rows));
    if (gain < least_bottleneck_share * seconds(search.length)) return;

    const std::string who = processes_text(name, work.ranks);
    Finding finding{
        .kind = "bottleneck",
        .variant = program.serves ? "server" : "stage",
        .title = program.serves ? "Slow requests" : "Slow stage",
        .ranks = work.ranks,
        .path = work.path,
        .message = fmt::format("{} holds up the run for {}, while {} for {} in all.", who, time_text(on_path),
                               program.serves ? "its clients wait for replies"
                                              : "the processes at the other ends of its pipes and sockets wait",
                               time_text(waiting)),
        .advice = program.serves ? "Make this code faster, keep its results for later requests, or let the "
                                   "clients go on with other work until the reply comes."
                                 : "Make this code faster, or run several copies of this stage side by side.",
        .gain = gain};
    if (asleep > majority * on_path) finding.advice = "Sleep less there, or wait for the event itself.";
    if (const std::optional<Branch> function = busiest_function(search, contexts, held)) {
        finding.where = contexts.name_of(*function) + contexts.caller_text(*function);
        finding.stack = contexts.stack_of(*function);
        if (!finding.stack.empty()) finding.source = finding.stack[0];
        finding.message += fmt::format(" This function has {} of that time.",
                                       percent_text(std::min(function->time, on_path), on_path));
    }
    if (asleep > majority * on_path) finding.message += fmt::format(" It sleeps for {}.", time_text(asleep));
    const Blame blame = search.waiting_caused(program.rows);
    finding.cost = std::max(0.0, gain - blame.cost());
    search.report(std::move(finding), blame);
}

}  // namespace

void find_bottlenecks(PatternSearch& search, const ContextProfile& contexts) {
    if (!search.trace.definitions.has_blocking_calls) return;
    for (const auto& [name, program] : programs_without_mpi(search)) examine_program(search, contexts, name, program);
}

/// A rank loses what the mean of the threads that want the lock does.
void find_contended_mutexes(PatternSearch& search) {
    if (search.summary.wait(WaitKind::wait_for_lock).per_path.empty()) return;
    for (const Place& place : search.calls()) {
        std::set<PathId> paths;
        std::map<RankId, std::set<ThreadId>> threads;
        for (const std::uint32_t index : place.rows) {
            paths.insert(search.row(index).path);
            threads[search.row(index).rank].insert(search.row(index).thread);
        }
        const auto waited = [&](const WaitRow& row) {
            return row.kind == WaitKind::wait_for_lock && paths.contains(row.path) ? row.time : 0;
        };
        std::uint64_t count = 0;
        double waiting = 0;
        double cost = 0;
        for (const WaitRow& row : search.profile.waits) {
            if (waited(row) == 0) continue;
            count += row.count;
            waiting += seconds(row.time);
            cost += seconds(row.time) / static_cast<double>(std::max<std::size_t>(2, threads[row.rank].size()));
        }
        if (count == 0) continue;
        const WaitingRanks who = search.waiting_ranks(waited);
        search.report(
            {.kind = "lock_contention",
             .variant = "mutex",
             .title = "Lock contention",
             .cost = cost,
             .ranks = who.ranks,
             .path = who.path,
             .message = fmt::format("Threads of {} wait there {} for a lock that another holds, for {} in all.",
                                    name_ranks(who.ranks), count_text(count, "time"), time_text(waiting)),
             .advice =
                 "Do less while the lock is held, or give each thread data of its own and combine them at the end.",
             .worst = who.worst,
             .gain = cost / static_cast<double>(std::max<std::size_t>(1, mpi_rank_count(search.trace.definitions)))});
    }
}

}  // namespace analyzer
