#include "analyzer/read/read.hpp"

#include <atomic>
#include <deque>
#include <queue>

#include "analyzer/read/archive.hpp"
#include "analyzer/read/thread_reader.hpp"
#include "analyzer/store/set_aside.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind no_mpi{"no_mpi", Severity::note,
                             "The trace holds no MPI calls, so there is a profile but no waiting."};

/// About what a thread's call paths, results and parcels of mail take, none of which can spill.
constexpr std::uint64_t bookkeeping_per_thread = 5 << 10;

/// About the most that fitting the clocks of so many nodes takes, which cannot spill either.
std::uint64_t memory_for_clock_pairs(std::uint64_t nodes) {
    return std::min<std::uint64_t>(nodes * (nodes - 1), 1024) * (48 << 10) + nodes * (16 << 10);
}

struct ReadRank {
    std::vector<std::vector<CallPath>> paths;  // of each thread
    StringId program = none<StringId>;
};

/// Reports the share of this process's ranks that has been read.
class ReadProgress {
public:
    ReadProgress(const Progress& progress, std::size_t ranks)
        : progress_(progress), whole_(static_cast<double>(ranks) * parts) {}

    /// `reported` is the caller's own account of the rank.
    void advance(std::uint64_t& reported, double rank_done) {
        const auto now = static_cast<std::uint64_t>(rank_done * parts);
        if (now <= reported) return;
        progress_("reading", static_cast<double>(done_ += now - std::exchange(reported, now)) / whole_);
    }

private:
    static constexpr double parts = 100;
    const Progress& progress_;
    double whole_;
    std::atomic<std::uint64_t> done_ = 0;
};

ReadRank read_rank(const ReadPlan& plan, Rank& rank, ReadProgress& progress) {
    OperationTracker operations(plan.definitions, rank);
    TeamReader teams(rank);
    std::deque<ThreadReader> readers;
    using Turn = std::pair<Time, std::uint16_t>;
    std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
    for (std::size_t index = 0; index < rank.threads.size(); ++index) {
        readers.emplace_back(plan, rank, index, operations, teams);
        turns.emplace(earliest_time, index);
    }
    std::uint64_t reported = 0;
    while (!turns.empty()) {
        const std::uint16_t index = turns.top().second;
        turns.pop();
        ThreadReader& reader = readers[index];
        // Of simultaneous events, those of the earlier thread come first, as a fork does before its team.
        const Time until = turns.empty() ? latest_time : turns.top().first - (turns.top().second < index ? 1 : 0);
        if (reader.read_until(until)) turns.emplace(reader.time(), index);
        if (index == 0) progress.advance(reported, reader.share_read());
    }
    progress.advance(reported, 1);

    ReadRank result{{}, readers[0].program()};
    for (ThreadReader& reader : readers) result.paths.push_back(reader.finish());
    operations.finish();
    teams.finish();
    return result;
}

/// Numbers call paths in the order in which they are added.
class PathUnion {
public:
    /// The parents of `paths` are places in `paths`. Returns the number of each.
    std::vector<PathId> add(std::span<const CallPath> paths) {
        std::vector<PathId> ids;
        ids.reserve(paths.size());
        for (CallPath path : paths) {
            if (path.parent != none<PathId>) path.parent = ids[number(path.parent)];
            ids.push_back(known_.find_or_add(key_of(path), all.next_id()));
            if (ids.back() == all.next_id()) all.add(path);
        }
        return ids;
    }

    Table<PathId, CallPath> all;

private:
    FlatMap<WideKey, PathId> known_;
};

/// Paths are numbered by their first appearance in the order of the ranks, however those are shared out.
void unify_paths(Trace& trace, const std::vector<ReadRank>& read) {
    PathUnion of_process;
    for (std::size_t at = 0; at < read.size(); ++at) {
        for (std::size_t index = 0; index < read[at].paths.size(); ++index) {
            const std::vector<PathId> ids = of_process.add(read[at].paths[index]);
            trace.ranks[at].threads[index].paths.assign(ids.begin(), ids.end());
        }
    }
    Bytes mine;
    pack_vector(mine, of_process.all);
    const std::vector<Bytes> parts = trace.team.transport().all_gather(mine);
    PathUnion of_trace;
    for (std::size_t process = 0; process < parts.size(); ++process) {
        std::vector<CallPath> paths;
        Unpacker(parts[process]).append_vector(paths);
        const std::vector<PathId> ids = of_trace.add(paths);
        if (process != trace.team.process()) continue;
        for (Rank& rank : trace.ranks) {
            for (Thread& thread : rank.threads) {
                for (PathId& path : thread.paths) path = ids[number(path)];
            }
        }
    }
    trace.paths = std::move(of_trace.all);
}

void name_program(Trace& trace, const std::vector<ReadRank>& read) {
    std::vector<StringId> names;
    for (const ReadRank& rank : read) {
        if (names.empty() && rank.program != none<StringId>) names.push_back(rank.program);
    }
    names = trace.team.all_gather(names);
    if (names.empty()) return;
    const std::string& path = trace.definitions.strings[names[0]];
    const std::string name = path.substr(path.rfind('/') + 1);
    if (!name.empty()) trace.definitions.regions[program_region].name = name;
}

}  // namespace

Trace read_trace(const Team& team, const std::string& anchor, const Settings& settings) {
    Trace trace{team};
    settings.progress("reading", 0);
    const Archive archive = open_archive(anchor, trace.definitions, trace.anomalies);
    const Team::Share share = team.share(trace.rank_count());
    trace.ranks.resize(share.end - share.first);
    store::set_aside(trace.definitions.threads.size() * bookkeeping_per_thread / team.processes() +
                     memory_for_clock_pairs(trace.definitions.nodes.size()));

    const ReadPlan plan(archive, trace.definitions, settings.window.from || settings.window.to);
    ReadProgress progress(settings.progress, trace.ranks.size());
    std::vector<ReadRank> read(trace.ranks.size());
    team.parallel(trace.ranks.size(), [&](std::size_t at) {
        Rank& rank = trace.ranks[at];
        rank.id = static_cast<RankId>(share.first + at);
        const RankDefinition& defined = trace.definitions.ranks[rank.id];
        rank.threads.resize(defined.threads);
        for (std::uint32_t index = 0; index < defined.threads; ++index)
            rank.threads[index].id = ThreadId{number(defined.first_thread) + index};
        read[at] = read_rank(plan, rank, progress);
    });
    unify_paths(trace, read);
    name_program(trace, read);

    const auto is_call = [&](const CallPath& path) {
        return trace.definitions.regions[path.region].kind == RegionKind::mpi;
    };
    if (!trace.paths.empty() && std::none_of(trace.paths.begin(), trace.paths.end(), is_call))
        trace.anomalies.add(no_mpi);
    return trace;
}

}  // namespace analyzer
