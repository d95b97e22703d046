#include "analyzer/core/profile/profile.hpp"

#include <cmath>
#include <cstdlib>
#include <numeric>
#include <set>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

using Rows = IdVector<NodeId, ProfileRow>;

/// The root is its own parent.
IdVector<NodeId, NodeId> parent_nodes(const Trace& trace, const Thread& thread) {
    FlatMap<std::uint64_t, NodeId> nodes;
    IdVector<NodeId, NodeId> parents;
    for (const PathId path : thread.paths) {
        nodes[number(path)] = parents.next_id();
        parents.add(nodes[number(trace.paths[path].parent)]);
    }
    return parents;
}

/// One pass over the steps, which is the longest loop after reading.
void add_times_and_visits(const Thread& thread, Interval window, Rows& rows) {
    Cursor<Time> times(thread.times);
    Time begin = times[0];
    std::uint64_t next = 1;
    for (const Step step : thread.steps) {
        const Time end = times[next++];
        ProfileRow& row = rows[step.node()];
        row.time += Interval{begin, end}.within(window).length();
        row.visits += step.entered & static_cast<unsigned>(window.contains(begin));
        begin = end;
    }
}

/// A step that stands for many failed polls counts as that many calls, and the time between them as their caller's.
void unfold_polls(const Trace& trace, const Thread& thread, const IdVector<NodeId, NodeId>& parents, Rows& rows) {
    Timeline timeline(thread);
    Overlaps<Interval> path(thread.critical_path);
    for (const Poll& poll : thread.polls) {
        if (poll.calls == 1 && poll.between_calls == 0) continue;
        const Interval step{timeline.begin_of(poll.step), timeline.end_of(poll.step)};
        ProfileRow& row = rows[timeline.node(poll.step)];
        if (trace.window.contains(step.begin) && timeline.step(poll.step).entered)
            row.visits += std::uint64_t{poll.calls} - 1;
        if (step.empty()) continue;

        ProfileRow& caller = rows[parents[timeline.node(poll.step)]];
        const auto move = [&](Duration ProfileRow::*measure, Interval part) {
            const Duration own_work =
                scaled(std::min(poll.between_calls, step.length()), step.within(part).length(), step.length());
            row.*measure -= own_work;
            caller.*measure += own_work;
        };
        move(&ProfileRow::time, trace.window);
        path.each(step, [&](Interval part, const Interval&) { move(&ProfileRow::on_path, part); });
    }
}

void add_rows(const Trace& trace, const Thread& thread, std::vector<ProfileRow>& all) {
    if (thread.steps.empty()) return;
    Rows rows;
    for (const PathId path : thread.paths)
        rows.add({trace.definitions.rank_of(thread.id), thread.id, path, thread.takes_part(trace.definitions)});
    add_times_and_visits(thread, trace.window, rows);
    for (const Wait& wait : thread.waits) rows[wait.node].waiting += wait.amount;
    Timeline timeline(thread);
    for (const Interval& segment : thread.critical_path) {
        timeline.each_piece(
            segment, [&](StepIndex step, Interval piece) { rows[timeline.node(step)].on_path += piece.length(); });
    }
    const IdVector<NodeId, NodeId> parents = parent_nodes(trace, thread);
    unfold_polls(trace, thread, parents, rows);
    // A visit that begins with the code before a call is a visit to the region of that code.
    for (std::uint32_t node = 0; node < rows.size(); ++node) {
        ProfileRow& row = rows[NodeId{node}];
        if (trace.paths[row.path].leads_to != none<RegionId>)
            rows[parents[NodeId{node}]].visits += std::exchange(row.visits, 0);
    }
    for (std::uint32_t node = 0; node < thread.delay_costs.size(); ++node)
        rows[NodeId{node}].delay = thread.delay_costs[NodeId{node}];
    for (ProfileRow& row : rows) {
        // Outside its regions, a thread that the analysis does not follow may just as well be idle.
        const RegionId region = trace.paths[row.path].region;
        if (trace.region_of(row.path).does != Does::idle && (region != thread_region || row.takes_part)) continue;
        row.visits = 0;
        row.time = row.on_path;
    }
    std::copy_if(rows.begin(), rows.end(), std::back_inserter(all),
                 [](const ProfileRow& row) { return row.visits != 0 || row.time != 0 || row.delay.total() != 0; });
}

/// `rows` are those of one rank. Every thread in a parallel region takes part there.
void set_team_sizes(const IdVector<PathId, RegionId>& parallel, std::vector<ProfileRow>& rows) {
    std::map<RegionId, std::set<ThreadId>> teams;
    for (const ProfileRow& row : rows) teams[parallel[row.path]].insert(row.thread);
    for (ProfileRow& row : rows) {
        if (parallel[row.path] == none<RegionId>) continue;
        row.team_size = teams[parallel[row.path]].size();
        row.takes_part = true;
    }
}

void add_wait_rows(const Rank& rank, std::vector<WaitRow>& rows) {
    FlatMap<std::uint64_t, std::size_t> places;
    for (const Thread& thread : rank.threads) {
        for (const Wait& wait : thread.waits) {
            const PathId path = thread.paths[wait.node];
            const std::size_t place =
                places.find_or_add(joined(number(path), static_cast<std::uint32_t>(wait.kind)), rows.size());
            if (place == rows.size()) rows.push_back({rank.id, path, wait.kind});
            WaitRow& row = rows[place];
            ++row.count;
            row.time += wait.amount;
            if (wait.wrong_order) row.wrong_order += wait.amount;
            if (wait.end - wait.begin > row.longest.length()) row.longest = {wait.begin, wait.end};
        }
    }
}

void add_path_samples(const Trace& trace, const Rank& rank, std::vector<SampleRow>& rows) {
    const Definitions& definitions = trace.definitions;
    if (definitions.sample_parameter == none<ParameterId>) return;
    const Duration period = definitions.sample_period_of(rank.id);
    FlatMap<std::uint64_t, std::size_t> places;
    Duration sampled = 0;
    Duration on_path = 0;
    for (const Thread& thread : rank.threads) {
        Timeline timeline(thread);
        Cursor<Interval> segments(thread.critical_path);
        std::uint64_t segment = 0;
        for (const Instant& instant : thread.instants) {
            if (!definitions.is_cpu_sample(instant)) continue;
            while (segment < segments.size() && segments[segment].end <= instant.time) ++segment;
            if (segment == segments.size()) break;
            if (instant.time < segments[segment].begin) continue;

            const RegionId region = trace.paths[timeline.path(timeline.step_at(instant.time))].region;
            const bool in_call = definitions.regions[region].is_call() || region == recorder_region;
            const SampleRow key{in_call ? none<StringId> : instant.string(), in_call ? region : none<RegionId>, 0};
            const std::size_t place = places.find_or_add(joined(number(key.address), number(key.call)), rows.size());
            if (place == rows.size()) rows.push_back(key);
            rows[place].time += period;
            sampled += period;
        }
        for (const Interval& interval : thread.critical_path) on_path += interval.length();
    }
    // By chance, a rank may have more samples on the path than its time there can hold.
    if (sampled <= std::max<Duration>(on_path, 0)) return;
    for (SampleRow& row : rows) row.time = scaled(row.time, on_path, sampled);
}

std::uint64_t count_events(const Trace& trace, const Rank& rank) {
    std::uint64_t events = 0;
    for (const Thread& thread : rank.threads) {
        if (thread.event_times.empty()) events += thread.events;
        for (const Time time : thread.event_times) events += trace.window.contains(time) ? 1 : 0;
    }
    return events;
}

}  // namespace

IdVector<PathId, RegionId> parallel_regions(const Trace& trace) {
    IdVector<PathId, RegionId> regions;
    for (const CallPath& path : trace.paths) {
        const bool is_one =
            trace.definitions.regions[path.region].construct == Construct::parallel || path.region == waking_region;
        regions.add(is_one ? path.region : path.parent == none<PathId> ? none<RegionId> : regions[path.parent]);
    }
    return regions;
}

Profile build_profile(const Trace& trace, const DelayCosts&) {
    Profile profile;
    const IdVector<PathId, RegionId> parallel = parallel_regions(trace);
    profile.rows = gather_rows<ProfileRow>(trace, [&](const Rank& rank, std::vector<ProfileRow>& rows) {
        for (const Thread& thread : rank.threads) add_rows(trace, thread, rows);
        if (trace.definitions.has_openmp) set_team_sizes(parallel, rows);
    });
    profile.waits = gather_rows<WaitRow>(trace, add_wait_rows);
    profile.path_samples =
        gather_rows<SampleRow>(trace, [&](const Rank& rank, auto& rows) { add_path_samples(trace, rank, rows); });

    const std::vector<std::uint64_t> events =
        per_rank(trace, [&](const Rank& rank) { return count_events(trace, rank); });
    profile.events = std::accumulate(events.begin(), events.end(), std::uint64_t{0});
    return profile;
}

}  // namespace analyzer
