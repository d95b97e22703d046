#include "analyzer/core/profile/devices.hpp"

#include <map>

#include "analyzer/model/devices.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

/// The union of intervals that come in the order of their begins.
class IntervalUnion {
public:
    void add(Interval interval) {
        if (interval.begin > open_.end) {
            if (!open_.empty()) closed_.push_back(open_);
            open_ = interval;
        }
        open_.end = std::max(open_.end, interval.end);
    }
    Time end() const { return open_.end; }
    Column<Interval> finish() {
        if (!open_.empty()) closed_.push_back(open_);
        return std::move(closed_);
    }

private:
    Interval open_{earliest_time, earliest_time};
    Column<Interval> closed_;
};

struct DeviceRows {
    RankDevice totals;
    std::vector<LaunchRow> launches;
    std::vector<StarvationRow> starvation;
    std::vector<StarvationSamples> samples;
};

class DeviceMeter {
public:
    DeviceMeter(const Trace& trace, const Rank& rank, const DeviceWork& work, Interval run)
        : trace_(trace), rank_(rank), work_(work), run_(run), timelines_(timelines_of(rank)) {}

    DeviceRows measure() {
        IntervalUnion busy;
        IntervalUnion computing;
        std::map<std::uint16_t, Column<Interval>> gaps;  // by the thread that ended them
        for (const DeviceOperation& operation : work_.operations) {
            const Interval interval = interval_of(operation);
            if (computing.end() != earliest_time) {
                const Interval gap = Interval{busy.end(), interval.begin}.within(run_);
                if (!gap.empty()) gaps[operation.launch.thread].push_back(gap);
            }
            busy.add(interval);
            if (!is_copy(operation)) computing.add(interval);
        }
        const Column<Interval> busy_times = busy.finish();
        const Column<Interval> kernel_times = computing.finish();
        rows_.totals = {!work_.operations.empty(),
                        Overlaps(busy_times).covered(trace_.window),
                        Overlaps(busy_times).covered(run_),
                        Overlaps(kernel_times).covered(run_),
                        work_.launches,
                        work_.synced_launches};
        add_launches(kernel_times);
        for (const auto& [thread, intervals] : gaps) add_starvation(thread, intervals);
        return std::move(rows_);
    }

private:
    PathId path_of(StepPlace place) {
        return place.exists() ? timelines_[place.thread].path(place.step) : none<PathId>;
    }
    bool is_copy(const DeviceOperation& operation) {
        return trace_.region_of(path_of(operation.place)).kind == RegionKind::gpu_copy;
    }
    Interval interval_of(const DeviceOperation& operation) {
        const Call call = timelines_[operation.place.thread].call(operation.place.step);
        return {call.enter, call.leave};
    }

    void add_launches(const Column<Interval>& kernel_times) {
        std::map<std::pair<PathId, PathId>, LaunchRow> rows;
        Overlaps kernels(kernel_times);
        Time counted_until = earliest_time;  // copies may overlap each other
        for (const DeviceOperation& operation : work_.operations) {
            const Interval whole = interval_of(operation);
            const Interval shown = whole.within(trace_.window);
            const bool counts = trace_.window.contains(whole.begin);
            if (shown.empty() && !counts) continue;
            const std::pair key{path_of(operation.place), path_of(operation.launch)};
            LaunchRow& row = rows.try_emplace(key, LaunchRow{rank_.id, key.first, key.second}).first->second;
            row.count += counts ? 1 : 0;
            row.bytes += counts ? operation.bytes : 0;
            row.time += shown.length();
            if (shown.length() > row.longest.length()) row.longest = shown;
            if (!is_copy(operation)) continue;
            const Interval fresh = whole.within(run_).within({counted_until, latest_time});
            row.alone += fresh.length() - kernels.covered(fresh);
            counted_until = std::max(counted_until, whole.end);
        }
        for (const auto& [key, row] : rows) rows_.launches.push_back(row);
    }

    void add_starvation(std::uint16_t index, const Column<Interval>& gaps) {
        const Thread& thread = rank_.threads[index];
        Timeline& timeline = timelines_[index];
        std::map<PathId, StarvationRow> rows;
        Overlaps waits(thread.waits);
        for (const Interval& gap : gaps) {
            timeline.each_piece(gap, [&](StepIndex step, Interval piece) {
                const PathId path = timeline.path(step);
                StarvationRow& row = rows.try_emplace(path, StarvationRow{thread.id, path}).first->second;
                row.time += piece.length();
                waits.each(piece, [&](Interval part, const Wait& wait) {
                    if (wait.kind != WaitKind::gpu_wait && !is_among_threads(wait.kind)) row.time -= part.length();
                });
                if (piece.length() > row.longest.length()) row.longest = piece;
            });
        }
        for (const auto& [path, row] : rows) rows_.starvation.push_back(row);

        std::map<std::pair<PathId, std::uint64_t>, StarvationSamples> samples;
        Overlaps idle(gaps);
        for (const Instant& instant : thread.instants) {
            if (!trace_.definitions.is_cpu_sample(instant) || !idle.covers(instant.time)) continue;
            const PathId path = timeline.path(timeline.step_at(instant.time));
            ++samples.try_emplace({path, instant.code().key()}, StarvationSamples{path, instant.code()})
                  .first->second.count;
        }
        for (const auto& [key, row] : samples) rows_.samples.push_back(row);
    }

    const Trace& trace_;
    const Rank& rank_;
    const DeviceWork& work_;
    Interval run_;
    std::vector<Timeline> timelines_;
    DeviceRows rows_;
};

DeviceUse::Efficiency device_efficiency(const IdVector<RankId, RankDevice>& ranks, Duration length) {
    double used = 0;
    double computing = 0;
    double most_computing = 0;
    double most_busy = 0;
    for (const RankDevice& rank : ranks) {
        used += rank.is_used ? 1 : 0;
        computing += seconds(rank.computing_in_run);
        most_computing = std::max(most_computing, seconds(rank.computing_in_run));
        most_busy = std::max(most_busy, seconds(rank.busy_in_run));
    }
    const auto share = [](double part, double whole) { return whole > 0 ? part / whole : 1; };
    return {share(computing, used * seconds(length)), share(computing, used * most_computing),
            share(most_computing, most_busy), share(most_busy, seconds(length))};
}

}  // namespace

DeviceUse measure_device_use(const Trace& trace, const CriticalPath& path) {
    DeviceUse use;
    if (!trace.definitions.has_devices()) return use;
    std::vector<DeviceRows> all(trace.ranks.size());
    const auto rows_of = [&](const Rank& rank) -> DeviceRows& { return all[&rank - trace.ranks.data()]; };
    const std::vector<RankDevice> totals = per_rank(trace, [&](const Rank& rank) {
        if (const DeviceWork* work = rank.parts.find<DeviceWork>())
            rows_of(rank) = DeviceMeter(trace, rank, *work, path.interval).measure();
        return rows_of(rank).totals;
    });
    use.ranks.assign(totals.begin(), totals.end());
    use.efficiency = device_efficiency(use.ranks, path.interval.length());
    use.launches =
        gather_rows<LaunchRow>(trace, [&](const Rank& rank, auto& rows) { rows = std::move(rows_of(rank).launches); });
    use.starvation = gather_rows<StarvationRow>(
        trace, [&](const Rank& rank, auto& rows) { rows = std::move(rows_of(rank).starvation); });
    use.samples = gather_rows<StarvationSamples>(
        trace, [&](const Rank& rank, auto& rows) { rows = std::move(rows_of(rank).samples); });
    return use;
}

}  // namespace analyzer
