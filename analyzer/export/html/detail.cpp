#include "analyzer/export/html/detail.hpp"

#include <cmath>
#include <mutex>

#include "analyzer/model/devices.hpp"
#include "analyzer/model/files.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer::html {
namespace {

/// Each candidate is shorter than the last by a factor of the square root of 2.
constexpr std::size_t candidates = 56;
/// More than any screen has pixels, by enough to zoom in a few times.
constexpr double most_summaries_per_lane = 20'000;

/// Typical sizes in the encoding of lanes.hpp.
namespace bytes_per {
constexpr double step = 4.5;
constexpr double wait = 9;
constexpr double span = 8;
constexpr double message = 10;
constexpr double operation = 10;
constexpr double summary = 27;
}  // namespace bytes_per

/// If `place` is too long for the stretch, its end is kept, since that is where a wait shows its cause.
Interval stretch_around(Interval place, Duration length) {
    const Duration covered = std::min(place.length(), length / 5 * 3);
    const Duration margin = (length - covered) / 2;
    return {place.end - covered - margin, place.end + margin};
}

/// Adds to the bytes of each stretch those of the column's items in it.
template <class T, class TimeOf>
void add_bytes(const Column<T>& column, double each, TimeOf time_of, const std::vector<Interval>& stretches,
               std::vector<double>& bytes) {
    if (column.empty()) return;
    Cursor<T> items(column, 1024);
    std::uint64_t first = 0;
    std::uint64_t end = 0;
    for (std::size_t at = 0; at < stretches.size(); ++at) {
        first = items.partition_point(first, [&](const T& item) { return time_of(item) < stretches[at].begin; });
        end = items.partition_point(end, [&](const T& item) { return time_of(item) <= stretches[at].end; });
        if (first < end) bytes[at] += each * static_cast<double>(end - first);
    }
}

std::vector<double> bytes_of(const Rank& rank, const std::vector<Interval>& stretches) {
    std::vector<double> bytes(stretches.size());
    const auto add = [&](const auto& column, double each, auto time_of) {
        add_bytes(column, each, time_of, stretches, bytes);
    };
    const auto begin_of = [](const auto& item) { return item.begin; };
    for (const Thread& thread : rank.threads) {
        add(thread.times, bytes_per::step, [](Time time) { return time; });
        add(thread.waits, bytes_per::wait, begin_of);
        add(thread.critical_path, bytes_per::span, begin_of);
        add(thread.kernel_spans, bytes_per::span, begin_of);
        add(thread.counter_values, bytes_per::span, [](const CounterValue& value) { return value.time; });
    }
    add(rank.receives, bytes_per::message,
        [&](const Transfer& receive) { return rank.threads[receive.start_thread].times.at(receive.start); });
    if (const FileOperations* files = rank.parts.find<FileOperations>())
        add(files->all, bytes_per::operation, [](const FileOperation& one) { return one.end; });
    if (const DeviceWork* work = rank.parts.find<DeviceWork>()) {
        add(work->operations, bytes_per::operation,
            [&](const DeviceOperation& one) { return rank.threads[one.place.thread].times.at(one.place.step); });
    }
    return bytes;
}

std::vector<Interval> united(std::vector<Interval> intervals) {
    std::ranges::sort(intervals, {}, &Interval::begin);
    std::vector<Interval> result;
    for (const Interval& interval : intervals) {
        if (result.empty() || result.back().end < interval.begin) result.push_back(interval);
        result.back().end = std::max(result.back().end, interval.end);
    }
    return result;
}

}  // namespace

DetailPlanner::DetailPlanner(const Trace& trace, const std::vector<Interval>& interest)
    : trace_(trace), stretches_{trace.window} {
    for (const Interval& place : interest) {
        for (std::size_t candidate = 1; candidate <= candidates; ++candidate) {
            const double length = trace.window.length() * std::exp2(-0.5 * static_cast<double>(candidate));
            stretches_.push_back(stretch_around(place, static_cast<Duration>(length)).within(trace.window));
        }
    }
    // The sizes are multiples of a half, so their sum is exact in any order, and the page is always the same.
    std::vector<double> mine(stretches_.size());
    std::mutex mutex;
    each_rank(trace, [&](const Rank& rank) {
        const std::vector<double> bytes = bytes_of(rank, stretches_);
        const std::lock_guard lock(mutex);
        for (std::size_t at = 0; at < bytes.size(); ++at) mine[at] += bytes[at];
    });
    const std::vector<double> all = trace.team.all_gather(std::move(mine));
    bytes_.resize(stretches_.size());
    for (std::size_t at = 0; at < all.size(); ++at) bytes_[at % bytes_.size()] += all[at];
}

Detail DetailPlanner::plan(double bytes) const {
    if (bytes_in_full() <= bytes) return {{trace_.window}, 0};

    std::vector<Interval> in_full;
    double left = bytes / 2;
    for (std::size_t first = 1; first < stretches_.size(); first += candidates) {
        const std::size_t places_left = (stretches_.size() - first) / candidates;
        const double share = left / static_cast<double>(std::min<std::size_t>(places_left, 3));
        std::size_t at = first;
        while (at < first + candidates && bytes_[at] > share) ++at;
        if (at == first + candidates || stretches_[at].empty()) continue;
        in_full.push_back(stretches_[at]);
        left -= bytes_[at];
    }
    const auto lanes = static_cast<double>(trace_.definitions.threads.size());
    const double summaries = std::clamp((bytes / 2 + left) / lanes / bytes_per::summary, 2.0, most_summaries_per_lane);
    return {united(std::move(in_full)), static_cast<Duration>(trace_.window.length() / summaries) + 1};
}

}  // namespace analyzer::html
