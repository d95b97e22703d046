#include "analyzer/analyses/contexts/sample_sums.hpp"

#include <mutex>

#include "analyzer/analyses/contexts/rank_samples.hpp"
#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

/// A longer gap between samples is more likely a wait than work in the kernel.
constexpr Duration most_missed = 16;

std::uint64_t slice_of(Time time, Interval run) {
    constexpr Duration slices = 64;
    return std::uint64_t{1} << std::clamp<Duration>((time - run.begin) / (run.length() / slices + 1), 0, slices - 1);
}

/// Calls `visit(SampleSum)` with each sample of the rank.
template <class Visit>
void each_sample_of(const Trace& trace, const Rank& rank, Interval run, Visit visit) {
    const Definitions& definitions = trace.definitions;
    for (const Thread& thread : rank.threads) {
        if (thread.instants.empty() || thread.steps.empty()) continue;
        const Duration period = thread.takes_part(definitions) ? definitions.sample_period_of(rank.id) : 0;
        Timeline timeline(thread);
        Overlaps<Interval> path(thread.critical_path);
        Time previous = latest_time;
        for (const Instant& instant : thread.instants) {
            if (instant.parameter != definitions.sample_parameter || !instant.is_string ||
                !trace.window.contains(instant.time))
                continue;
            const Duration time = definitions.is_cpu_sample(instant) && run.contains(instant.time) ? period : 0;
            const Duration on_path = path.covers(instant.time + 1) ? time : 0;
            const Duration gap = instant.time - std::exchange(previous, instant.time);
            const Duration missed = on_path > 0 && gap > 0 ? (gap - on_path / 2) / on_path : 0;
            visit(SampleSum{timeline.path(timeline.step_at(instant.time)), instant.code(), 1, time, on_path,
                            static_cast<std::uint64_t>(missed <= most_missed ? missed : 0),
                            on_path > 0 ? slice_of(instant.time, run) : 0});
        }
    }
}

WideKey key_of_samples(PathId path, SampledCode code) {
    return {number(path), code.key()};
}

using SumsByPlace = FlatMap<WideKey, SampleSum>;

void add_to(SumsByPlace& sums, const SampleSum& more) {
    SampleSum& sum = sums.find_or_add(key_of_samples(more.path, more.code), {more.path, more.code});
    sum.count += more.count;
    sum.time += more.time;
    sum.on_path += more.on_path;
    sum.missed += more.missed;
    sum.slices |= more.slices;
}

SampleSums listed(const SumsByPlace& sums) {
    SampleSums list;
    sums.each([&](const WideKey&, const SampleSum& sum) { list.push_back(sum); });
    return list;
}

}  // namespace

SampleSums sum_samples(const Trace& trace, const CriticalPath& path) {
    if (trace.definitions.sample_parameter == none<ParameterId>) return {};
    std::mutex mutex;
    SumsByPlace of_process;
    each_rank(trace, [&](const Rank& rank) {
        SumsByPlace of_rank;
        each_sample_of(trace, rank, path.interval, [&](const SampleSum& sample) { add_to(of_rank, sample); });
        const std::lock_guard lock(mutex);
        for (const SampleSum& sum : listed(of_rank)) add_to(of_process, sum);
    });
    SumsByPlace all;
    for (const SampleSum& sum : trace.team.gather(listed(of_process))) add_to(all, sum);
    SampleSums sums = listed(all);
    std::ranges::sort(
        sums, {}, [](const SampleSum& sum) { return std::tuple(-sum.on_path, -sum.time, sum.path, sum.code.key()); });
    return sums;
}

std::vector<RankSamples> samples_by_rank(const Trace& trace, Interval run, std::vector<GroupedSamples> samples) {
    FlatMap<WideKey, std::uint32_t> group_of;
    for (const auto& [path, code, group] : trace.team.leaders(std::move(samples)))
        group_of[key_of_samples(path, code)] = group;
    if (group_of.size() == 0) return {};

    return gather_rows<RankSamples>(trace, [&](const Rank& rank, std::vector<RankSamples>& rows) {
        std::map<std::uint32_t, RankSamples> sums;
        each_sample_of(trace, rank, run, [&](const SampleSum& sample) {
            const auto* group = std::as_const(group_of).find(key_of_samples(sample.path, sample.code));
            if (!group) return;
            RankSamples& sum = sums.try_emplace(*group, RankSamples{rank.id, *group}).first->second;
            sum.time += sample.time;
            sum.on_path += sample.on_path;
        });
        for (const auto& entry : sums) rows.push_back(entry.second);
    });
}

std::vector<IdVector<RankId, double>> time_by_rank(const Trace& trace, Interval run,
                                                   std::vector<GroupedSamples> samples, std::size_t groups) {
    std::vector<IdVector<RankId, double>> times(groups, IdVector<RankId, double>(trace.rank_count()));
    for (const RankSamples& row : samples_by_rank(trace, run, std::move(samples)))
        times[row.group][row.rank] = seconds(row.time);
    return times;
}

}  // namespace analyzer
