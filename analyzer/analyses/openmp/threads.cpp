#include "analyzer/analyses/openmp/threads.hpp"

#include <map>

#include "analyzer/analyses/kernel/states.hpp"
#include "analyzer/model/processes.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

struct TeamUse {
    std::uint32_t threads = 1;
    Duration idle = 0;
};

TeamUse team_use_of(const Trace& trace, const Rank& rank, Interval run) {
    TeamUse use;
    for (const Thread& thread : rank.threads) {
        if (!thread.is_worker) continue;
        ++use.threads;
        // Before its first event and after its last, a worker does not work either.
        use.idle += run.length() - thread.extent().within(run).length();
        Timeline timeline(thread);
        timeline.each_piece(run, [&](StepIndex step, Interval piece) {
            if (trace.paths[timeline.path(step)].region == idle_region) use.idle += piece.length();
        });
    }
    return use;
}

void add_serial_rows(const Trace& trace, const IdVector<PathId, RegionId>& parallel, const Rank& rank, Interval run,
                     std::vector<SerialRow>& rows) {
    const Thread& first = rank.threads[0];
    IdVector<NodeId, Duration> times(first.paths.size());
    Timeline timeline(first);
    timeline.each_piece(run, [&](StepIndex step, Interval piece) { times[timeline.node(step)] += piece.length(); });
    for (std::uint32_t node = 0; node < times.size(); ++node) {
        const PathId path = first.paths[NodeId{node}];
        const Region& region = trace.region_of(path);
        const bool is_code = !region.is_call() && (region.kind != RegionKind::artificial ||
                                                   is_program(trace.definitions, trace.paths[path].region));
        if (is_code && parallel[path] == none<RegionId> && times[NodeId{node}] > 0)
            rows.push_back({rank.id, path, times[NodeId{node}]});
    }
}

/// One rank's part in one parallel region.
struct Part {
    struct OfThread {
        std::uint64_t visits = 0;
        Duration time = 0;
    };

    std::map<ThreadId, OfThread> threads;
    Duration work = 0;
    Duration barrier_wait = 0;
    Duration lock_wait = 0;
};

/// `rows` are those of one rank.
void add_parts(const Trace& trace, const IdVector<PathId, RegionId>& parallel, std::span<const ProfileRow> rows,
               std::map<std::string, ParallelRegion>& regions, Duration& imbalance) {
    std::map<RegionId, Part> parts;
    for (const ProfileRow& row : rows) {
        if (parallel[row.path] == none<RegionId>) continue;
        Part& part = parts[parallel[row.path]];
        const Construct construct = trace.region_of(row.path).construct;
        Part::OfThread& thread = part.threads[row.thread];
        thread.time += row.time;
        if (construct == Construct::parallel) thread.visits += row.visits;
        if (construct == Construct::barrier) part.barrier_wait += row.waiting;
        if (construct == Construct::lock) part.lock_wait += row.waiting;
        if (construct != Construct::barrier && construct != Construct::lock) part.work += row.time - row.waiting;
    }

    parts.erase(waking_region);
    for (const auto& [id, part] : parts) {
        ParallelRegion& region = regions[trace.definitions.regions[id].name];
        Part::OfThread most;
        for (const auto& [thread, own] : part.threads)
            most = {std::max(most.visits, own.visits), std::max(most.time, own.time)};
        const Duration lost = part.barrier_wait / static_cast<Duration>(part.threads.size());
        imbalance += lost;
        region.visits += most.visits;
        region.threads = std::max<std::uint32_t>(region.threads, part.threads.size());
        region.time += seconds(most.time);
        region.imbalance += seconds(lost);
        region.work += seconds(part.work);
        region.barrier_wait += seconds(part.barrier_wait);
        region.lock_wait += seconds(part.lock_wait);
    }
}

OpenMp examine_teams(const Trace& trace, const Profile& profile, Interval run) {
    const IdVector<PathId, RegionId> parallel = parallel_regions(trace);
    OpenMp result;
    for (const TeamUse& use : per_rank(trace, [&](const Rank& rank) { return team_use_of(trace, rank, run); })) {
        result.threads.add(use.threads);
        result.idle.per_rank.add(use.idle);
    }
    result.serial_rows = gather_rows<SerialRow>(
        trace, [&](const Rank& rank, auto& rows) { add_serial_rows(trace, parallel, rank, run, rows); });
    result.serial.per_rank.resize(trace.rank_count());
    for (const SerialRow& row : result.serial_rows) result.serial.per_rank[row.rank] += row.time;

    result.imbalance.per_rank.resize(trace.rank_count());
    std::map<std::string, ParallelRegion> regions;
    for (auto first = profile.rows.begin(), end = first; first != profile.rows.end(); first = end) {
        end = std::find_if(first, profile.rows.end(), [&](const ProfileRow& row) { return row.rank != first->rank; });
        add_parts(trace, parallel, {first, end}, regions, result.imbalance.per_rank[first->rank]);
    }
    for (auto& [name, region] : regions) {
        region.name = name;
        result.regions.push_back(std::move(region));
    }
    sort_descending(result.regions, &ParallelRegion::time);
    return result;
}

/// Of one thread, or of the samples at one address.
struct Observation {
    ThreadId thread;  // none for samples
    StringId address;
    Duration sampled;
    Duration preempted;
    Duration blocked;
};

void observe(const Trace& trace, const KernelVocabulary& vocabulary, const Rank& rank, std::vector<Observation>& rows) {
    const Definitions& definitions = trace.definitions;
    std::map<StringId, Duration> samples;
    for (const Thread& thread : rank.threads) {
        if (!thread.is_only_observed(definitions)) continue;
        const Duration period = definitions.sample_period_of(rank.id);
        Observation& whole = rows.emplace_back(Observation{thread.id, none<StringId>, 0, 0, 0});
        each_kernel_piece(vocabulary, thread, [&](const KernelPiece& piece) {
            if (piece.state == KernelState::preempted) whole.preempted += piece.interval.within(trace.window).length();
            if (piece.state == KernelState::blocked) whole.blocked += piece.interval.within(trace.window).length();
        });
        for (const Instant& instant : thread.instants) {
            if (definitions.is_cpu_sample(instant) && trace.window.contains(instant.time))
                samples[instant.string()] += period;
        }
    }
    for (const auto& [address, time] : samples) rows.push_back({none<ThreadId>, address, time, 0, 0});
}

bool is_in_openmp_runtime(const std::string& address) {
    const auto code = otf2writer::names::CodeAddress::parse(address);
    return code && is_openmp_runtime(code->module);
}

OtherThreads sum_up(const Trace& trace, const std::vector<Observation>& rows, Symbols& symbols) {
    OtherThreads others;
    std::map<std::string, Duration> functions;
    for (const Observation& row : rows) {
        others.preempted += seconds(row.preempted);
        others.blocked += seconds(row.blocked);
        if (row.thread != none<ThreadId>) {
            ++others.count;
        } else if (is_in_openmp_runtime(trace.definitions.strings[row.address])) {
            others.spinning += seconds(row.sampled);
        } else {
            others.running += seconds(row.sampled);
            functions[symbols.function_at(row.address)] += row.sampled;
        }
    }
    for (const auto& [name, time] : functions) others.per_function.push_back({name, time});
    sort_descending(others.per_function, &Share::time);
    return others;
}

/// Collective. Adds the regions of the threads that neither call MPI nor work in an OpenMP team.
void add_regions_of_others(const Trace& trace, const Profile& profile, OtherThreads& others) {
    const Definitions& definitions = trace.definitions;
    const std::vector<ThreadId> threads = gather_rows<ThreadId>(trace, [&](const Rank& rank, auto& found) {
        for (const Thread& thread : std::span(rank.threads).subspan(1)) {
            if (definitions.threads[thread.id].runs_on_cpu && !thread.is_worker && thread.last_call == no_step)
                found.push_back(thread.id);
        }
    });
    std::map<std::string_view, Duration> regions;
    ThreadId last = none<ThreadId>;
    for (const ProfileRow& row : profile.rows) {
        const Region& region = trace.region_of(row.path);
        if (region.kind == RegionKind::artificial || region.kind == RegionKind::blocking ||
            !std::ranges::binary_search(threads, row.thread))
            continue;
        others.with_regions += std::exchange(last, row.thread) == row.thread ? 0 : 1;
        others.in_regions += seconds(row.time);
        regions[region.name] += row.time;
    }
    for (const auto& [name, time] : regions) others.per_region.push_back({std::string(name), time});
    sort_descending(others.per_region, &Share::time);
}

}  // namespace

Threads examine_threads(const Trace& trace, const Profile& profile, const CriticalPath& path, Symbols& symbols) {
    Threads result;
    if (trace.definitions.threads.size() > trace.rank_count()) {
        const KernelVocabulary vocabulary(trace.definitions);
        const std::vector<Observation> rows = gather_rows<Observation>(
            trace, [&](const Rank& rank, auto& some) { observe(trace, vocabulary, rank, some); });
        result.others = sum_up(trace, rows, symbols);
        add_regions_of_others(trace, profile, result.others);
    }
    if (trace.definitions.has_openmp) result.openmp = examine_teams(trace, profile, path.interval);
    return result;
}

}  // namespace analyzer
