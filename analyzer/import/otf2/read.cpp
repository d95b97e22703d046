#include "analyzer/import/otf2/read.hpp"
#include "analyzer/import/otf2/gaps.hpp"

#include <atomic>
#include <charconv>
#include <deque>
#include <queue>

#include "analyzer/import/otf2/device_notes.hpp"
#include "analyzer/import/otf2/join.hpp"
#include "analyzer/import/otf2/thread_reader.hpp"
#include "analyzer/model/processes.hpp"
#include "otf2writer/process_names.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind no_mpi{"no_mpi", Severity::note,
                             "The trace holds no MPI calls, so there is a profile but no waiting for ranks."};

constexpr AnomalyKind missing_events{"missing_events", Severity::loss,
                                     "The trace declares events that its event files do not hold."};

/// About what a thread's call paths, results and parcels of mail take, none of which can spill.
constexpr std::uint64_t bookkeeping_per_thread = 5 << 10;

/// About the most that fitting the clocks of so many nodes takes, which cannot spill either.
std::uint64_t memory_for_clock_pairs(std::uint64_t nodes) {
    return std::min<std::uint64_t>(nodes * (nodes - 1), 1024) * (48 << 10) + nodes * (16 << 10);
}

struct ReadRank {
    std::vector<std::vector<CallPath>> paths;  // of each thread
    StringId program = none<StringId>;
    std::map<CommId, StringId> sources{};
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

/// Some tracers declare a number that is no count. One thread with more events than it declares gives them away.
void check_event_counts(const Definitions& definitions, Rank& rank, const std::deque<ThreadReader>& readers) {
    std::uint64_t missing = 0;
    for (std::size_t index = 0; index < rank.threads.size(); ++index) {
        const Thread& thread = rank.threads[index];
        const std::uint64_t declared = definitions.threads[thread.id].declared_events;
        if (declared > 0 && thread.events > declared) return;
        if (thread.events < declared && !readers[index].cut_short()) missing += declared - thread.events;
    }
    rank.anomalies.add(missing_events, missing);
}

/// Without MPI calls, nothing says that the first thread is the one that does the rank's work.
void choose_stand_ins(const Definitions& definitions, Rank& rank, ReadRank& read) {
    if (std::ranges::any_of(rank.threads, [](const Thread& thread) { return thread.last_call != no_step; })) return;
    const auto enters_regions = [&](std::size_t index) {
        return std::ranges::any_of(read.paths[index], [&](const CallPath& path) {
            const Region& region = definitions.regions[path.region];
            return region.kind != RegionKind::artificial && !region.is_call();
        });
    };
    const bool first_works = enters_regions(0);
    for (std::size_t index = 1; index < rank.threads.size(); ++index) {
        Thread& thread = rank.threads[index];
        if (thread.is_worker || thread.is_helper || !definitions.threads[thread.id].runs_on_cpu ||
            !enters_regions(index))
            continue;
        thread.stands_in = true;
        read.paths[index][0].region = idle_region;
        rank.threads[0].is_stood_in_for = !first_works;
    }
}

ReadRank read_rank(const ReadPlan& plan, Rank& rank, ReadProgress& progress) {
    OperationTracker operations(plan.definitions, rank);
    TeamReader teams(rank);
    const SubjectReaders subjects = make_subject_readers(plan, rank);
    std::deque<ThreadReader> readers;
    using Turn = std::pair<Time, std::uint16_t>;
    std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
    for (std::size_t index = 0; index < rank.threads.size(); ++index) {
        readers.emplace_back(plan, rank, index, operations, teams, subjects);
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

    ReadRank result{{}, readers[0].program(), operations.sources()};
    for (ThreadReader& reader : readers) result.paths.push_back(reader.finish());
    operations.finish();
    teams.finish();
    for (const auto& subject : subjects) subject->finish();
    check_event_counts(plan.definitions, rank, readers);
    choose_stand_ins(plan.definitions, rank, result);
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

    IdVector<PathId, CallPath> all;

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

/// The numbers of a list that spaces separate, ascending and each once.
std::vector<std::uint32_t> parse_positions(std::string_view text) {
    std::vector<std::uint32_t> positions;
    while (!text.empty()) {
        const std::string_view word = text.substr(0, text.find(' '));
        std::uint32_t position = 0;
        if (std::from_chars(word.data(), word.data() + word.size(), position).ec == std::errc())
            positions.push_back(position);
        text.remove_prefix(std::min(text.size(), word.size() + 1));
    }
    std::sort(positions.begin(), positions.end());
    positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
    return positions;
}

/// Collective. Any rank may put a collective together, so every process learns of all neighbourhoods.
void share_sources(Trace& trace, const std::vector<ReadRank>& read) {
    struct Row {
        CommId communicator;
        RankId rank;
        StringId list;
    };
    std::vector<Row> rows;
    for (std::size_t at = 0; at < read.size(); ++at) {
        for (const auto& [communicator, list] : read[at].sources)
            rows.push_back({communicator, trace.ranks[at].id, list});
    }
    for (const Row& row : trace.team.all_gather(std::move(rows)))
        trace.sources[{row.communicator, row.rank}] = parse_positions(trace.definitions.strings[row.list]);
}

void name_program(Trace& trace, const std::vector<ReadRank>& read) {
    std::vector<StringId> names;
    for (const ReadRank& rank : read) {
        if (names.empty() && rank.program != none<StringId>) names.push_back(rank.program);
    }
    names = trace.team.all_gather(names);
    if (names.empty()) return;
    const std::string_view stated = trace.definitions.property(RankId{0}, otf2writer::names::process_property::program);
    const std::string path = stated.empty() ? trace.definitions.strings[names[0]] : std::string(stated);
    const std::string name = path.substr(path.rfind('/') + 1);
    if (!name.empty()) trace.definitions.regions[program_region].name = name;
}

/// Nothing if it has tried to read only the window, and that has left a doubt.
std::optional<Trace> read_once(const Team& team, const std::vector<std::string>& anchors, const Settings& settings,
                               bool whole) {
    Trace trace{team};
    settings.progress("reading", 0);
    const JoinedArchives archives(anchors, trace.definitions, trace.anomalies);
    const Team::Share share = team.share(trace.rank_count());
    trace.ranks.resize(share.end - share.first);
    store::set_aside(trace.definitions.threads.size() * bookkeeping_per_thread / team.processes() +
                     memory_for_clock_pairs(trace.definitions.nodes.size()));

    std::deque<ReadPlan> plans;
    for (const Archive& archive : archives.all())
        plans.emplace_back(archive, trace.definitions, settings.window.is_set());
    const std::optional<Interval> wanted =
        whole || anchors.size() > 1 ? std::nullopt : wanted_part(archives.all().front(), settings);
    ReadProgress progress(settings.progress, trace.ranks.size());
    std::vector<ReadRank> read(trace.ranks.size());
    team.parallel(trace.ranks.size(), [&](std::size_t at) {
        Rank& rank = trace.ranks[at];
        rank.id = static_cast<RankId>(share.first + at);
        const RankDefinition& defined = trace.definitions.ranks[rank.id];
        rank.threads.resize(defined.threads);
        for (std::uint32_t index = 0; index < defined.threads; ++index)
            rank.threads[index].id = ThreadId{number(defined.first_thread) + index};
        if (wanted) rank.parts.get<Gaps>().wanted = *wanted;
        read[at] = read_rank(plans[archives.archive_of(rank.id)], rank, progress);
        archives.align_by_date(rank);
    });
    if (wanted && !bridge_gaps(trace)) return std::nullopt;
    unify_paths(trace, read);
    each_rank(trace, [&](Rank& rank) { tie_device_work(trace, rank); });
    share_sources(trace, read);
    name_program(trace, read);

    const auto is_call = [&](const CallPath& path) {
        const Region& region = trace.definitions.regions[path.region];
        return region.is_call() && region.kind != RegionKind::file_call;
    };
    if (!trace.paths.empty() && has_mpi_ranks(trace.definitions) && std::ranges::none_of(trace.paths, is_call))
        trace.anomalies.add(no_mpi);
    return trace;
}

}  // namespace

Trace read_trace(const Team& team, const std::vector<std::string>& anchors, const Settings& settings) {
    if (std::optional<Trace> trace = read_once(team, anchors, settings, false)) return std::move(*trace);
    return *read_once(team, anchors, settings, true);
}

}  // namespace analyzer
