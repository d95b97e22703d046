#include "analyzer/core/delay/devices.hpp"

#include <map>

#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

/// What one call path of a host thread waited for.
struct AwaitedWork {
    Duration in_calls = 0;  // that had a wait
    Duration waiting = 0;
    std::map<std::pair<ThreadId, NodeId>, Duration> operations;
};
using AwaitedByCall = std::map<std::pair<ThreadId, NodeId>, AwaitedWork>;

AwaitedByCall awaited_work(const Trace& trace, const Rank& rank) {
    AwaitedByCall all;
    std::vector<Timeline> timelines = timelines_of(rank);
    for (std::size_t index = 0; index < rank.threads.size(); ++index) {
        for (const Wait& wait : rank.threads[index].waits) {
            if (wait.kind != WaitKind::gpu_wait) continue;
            AwaitedWork& awaited = all[{rank.threads[index].id, wait.node}];
            const Call call = timelines[index].call(wait.step);
            awaited.in_calls += Interval{call.enter, call.leave}.within(trace.window).length();
            awaited.waiting += wait.amount;
            Duration left = wait.amount;
            const auto add_stream = [&](ThreadId stream) {
                Timeline& timeline = timelines[trace.definitions.index_in_rank(stream)];
                timeline.each_piece({wait.begin, wait.end}, [&](StepIndex step, Interval piece) {
                    if (trace.region_of(timeline.path(step)).does != Does::on_device) return;
                    awaited.operations[{stream, timeline.node(step)}] += std::min(left, piece.length());
                    left -= std::min(left, piece.length());
                });
            };
            add_stream(wait.cause);
            // A stream that was mostly idle has itself waited for the others.
            const bool was_idle = left > wait.amount / 2;
            for (std::size_t other = 0; was_idle && other < rank.threads.size(); ++other) {
                const ThreadId id = rank.threads[other].id;
                if (id != wait.cause && trace.definitions.threads[id].is_stream) add_stream(id);
            }
            awaited.operations[{wait.cause, NodeId{}}] += left;
        }
    }
    return all;
}

using TimeByPath = std::map<PathId, Duration>;

void add_by_path(const Rank& rank, const AwaitedByCall& awaited, TimeByPath& sums) {
    for (const auto& [call, work] : awaited) {
        for (const auto& [place, time] : work.operations) sums[rank.thread(place.first).paths[place.second]] += time;
    }
}

/// Collective.
TimeByPath sum_over_ranks(const Trace& trace, const std::vector<AwaitedByCall>& awaited) {
    struct Row {
        PathId path;
        Duration time;
    };
    TimeByPath sums;
    for (std::size_t at = 0; at < awaited.size(); ++at) add_by_path(trace.ranks[at], awaited[at], sums);
    std::vector<Row> rows;
    for (const auto& [path, time] : std::exchange(sums, {})) rows.push_back({path, time});
    for (const Row& row : trace.team.all_gather(std::move(rows))) sums[row.path] += row.time;
    return sums;
}

void move_costs(const Trace& trace, Rank& rank, const AwaitedByCall& awaited, const TimeByPath& of_all,
                std::vector<DelayDetail>& details) {
    // Where no operation stands out, they share the cost by their times.
    constexpr int even_one_in = 100;
    TimeByPath of_rank;
    add_by_path(rank, awaited, of_rank);
    const auto weight_of = [&](std::pair<ThreadId, NodeId> place, Duration time) {
        const PathId path = rank.thread(place.first).paths[place.second];
        const Duration own = of_rank[path];
        const Duration excess =
            std::max<Duration>(0, own - of_all.at(path) / static_cast<Duration>(trace.rank_count()));
        return own > 0 ? scaled(time, excess, own) + (time + even_one_in - 1) / even_one_in : 0;
    };
    std::map<std::pair<ThreadId, NodeId>, Duration> waited_for;
    for (const auto& [call, work] : awaited) {
        Thread& host = rank.thread(call.first);
        host.delay_costs.resize(host.paths.size());
        const DelayCost caused = host.delay_costs[call.second];
        Duration weights = 0;
        for (const auto& [place, time] : work.operations) weights += weight_of(place, time);
        for (const auto& [place, time] : work.operations) {
            Thread& stream = rank.thread(place.first);
            stream.delay_costs.resize(stream.paths.size());
            DelayCost& cost = stream.delay_costs[place.second];
            cost.short_term += time;
            waited_for[place] += time;
            if (weights <= 0 || work.in_calls <= 0) continue;
            for (const auto part : {&DelayCost::short_term, &DelayCost::long_term, &DelayCost::at_collectives}) {
                const Duration moved =
                    scaled(scaled(caused.*part, work.waiting, work.in_calls), weight_of(place, time), weights);
                host.delay_costs[call.second].*part -= moved;
                cost.*(part == &DelayCost::short_term ? &DelayCost::long_term : part) += moved;
            }
        }
    }
    for (const auto& [place, time] : waited_for)
        details.push_back(
            {.thread = place.first, .path = rank.thread(place.first).paths[place.second], .among_threads = time});
}

}  // namespace

void charge_devices(Trace& trace, DelayCosts& costs) {
    if (!trace.definitions.has_devices()) return;
    std::vector<AwaitedByCall> awaited(trace.ranks.size());
    trace.team.parallel(awaited.size(), [&](std::size_t at) { awaited[at] = awaited_work(trace, trace.ranks[at]); });
    const TimeByPath of_all = sum_over_ranks(trace, awaited);
    const std::vector<DelayDetail> details = gather_rows<DelayDetail>(trace, [&](Rank& rank, auto& rows) {
        move_costs(trace, rank, awaited[&rank - trace.ranks.data()], of_all, rows);
    });
    costs.details.insert(costs.details.end(), details.begin(), details.end());
}

}  // namespace analyzer
