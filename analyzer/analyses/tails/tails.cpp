#include "analyzer/analyses/tails/tails.hpp"

#include <bit>
#include <mutex>

#include "analyzer/analyses/events/call_walk.hpp"
#include "analyzer/base/ranking.hpp"

namespace analyzer {
namespace {

/// Three classes are a factor of ten, so this many above the median's begin at over ten times the median.
constexpr std::size_t classes_to_tail = 4;
/// A site has a tail if at most this part of its calls are slow, and hold at least that part of its time.
constexpr double most_slow_calls = 0.05;
constexpr double least_slow_time = 0.5;
/// Fewer calls have no distribution to speak of.
constexpr std::uint64_t fewest_calls = 50;
/// Of the time of all ranks.
constexpr double least_tail_share = 0.05;

constexpr auto class_bounds = [] {
    std::array<Duration, duration_classes> bounds{0, 1, 2, 5};
    for (std::size_t at = 4; at < bounds.size(); ++at) bounds[at] = 10 * bounds[at - 3];
    return bounds;
}();

/// The class of the least duration with each number of bits. The bounds are a factor of two or more apart, so at most
/// one lies among those durations.
constexpr auto classes_by_width = [] {
    std::array<std::uint8_t, 64> classes{};
    for (std::size_t width = 1; width < classes.size(); ++width)
        classes[width] = std::ranges::upper_bound(class_bounds, Duration{1} << (width - 1)) - class_bounds.begin() - 1;
    return classes;
}();

std::size_t class_of(Duration duration) {
    const std::size_t lower =
        classes_by_width[std::bit_width(static_cast<std::uint64_t>(std::max<Duration>(0, duration)))];
    return lower + (lower + 1 < duration_classes && duration >= class_bounds[lower + 1] ? 1 : 0);
}

std::vector<Distribution> distributions_of(const Trace& trace, const CallParts& parts, const Thread& thread) {
    std::vector<Distribution> found;
    IdVector<NodeId, std::uint32_t> places(thread.paths.size(), UINT32_MAX);
    Cursor<Wait> waits(thread.waits);
    std::uint64_t next_wait = 0;
    CallWalk walk(thread, parts, trace.window, trace.window.begin);
    for (WalkedCall call; walk.next(call) && call.interval.begin <= trace.window.end;) {
        if (call.interval.begin < trace.window.begin) continue;
        std::uint32_t& place = places[call.node];
        if (place == UINT32_MAX) {
            place = found.size();
            found.push_back({call.path});
        }
        Distribution& distribution = found[place];
        CallSum sum{call.calls, std::max<Duration>(0, call.time - call.between_calls)};
        for (; next_wait < waits.size() && waits[next_wait].step <= call.step; ++next_wait) {
            if (waits[next_wait].step == call.step) sum.waiting = std::min(sum.time, waits[next_wait].amount);
        }
        distribution.classes[class_of(call.calls == 1 ? sum.time : sum.time / call.calls)] += sum;
        if (call.calls == 1 && sum.time > distribution.longest.length())
            distribution.longest = {call.interval.begin, call.interval.begin + sum.time};
    }
    for (Distribution& distribution : found) {
        distribution.longest_rank = trace.definitions.rank_of(thread.id);
        for (std::size_t at = distribution.median_class() + classes_to_tail; at < duration_classes; ++at)
            distribution.unusual_time += distribution.classes[at].time;
    }
    return found;
}

/// Collective.
std::vector<Distribution> distributions_by_path(const Trace& trace) {
    const CallParts parts = call_parts(trace);
    std::mutex mutex;
    std::map<PathId, Distribution> sums;
    const auto add = [&](const std::vector<Distribution>& some) {
        const std::lock_guard lock(mutex);
        for (const Distribution& one : some) {
            // A sleep, or a server's wait for work, is long by design.
            const Does does = trace.region_of(one.path).does;
            if (does == Does::communicate || does == Does::file_io) sums[one.path] += one;
        }
    };
    const auto take = [&] {
        std::vector<Distribution> list;
        for (const auto& [path, distribution] : std::exchange(sums, {})) list.push_back(distribution);
        return list;
    };
    each_rank(trace, [&](const Rank& rank) {
        for (const Thread& thread : rank.threads) {
            if (thread.last_call != no_step) add(distributions_of(trace, parts, thread));
        }
    });
    add(trace.team.gather(take()));
    return take();
}

/// The slow calls are as many of the highest classes as hold few calls and lie far above the median.
std::optional<Tail> tail_of(const std::string& site, const Distribution& distribution) {
    const CallSum total = distribution.total();
    Tail tail{site, distribution, duration_classes, {}};
    for (std::size_t at = duration_classes - 1; at >= distribution.median_class() + classes_to_tail; --at) {
        const CallSum& more = distribution.classes[at];
        if (static_cast<double>(tail.slow.calls + more.calls) > most_slow_calls * static_cast<double>(total.calls))
            break;
        tail.slow += more;
        if (more.calls > 0) tail.first_class = at;
    }
    if (total.calls < fewest_calls || tail.slow.calls == 0 ||
        seconds(std::min(tail.slow.time, distribution.unusual_time)) < least_slow_time * seconds(total.time))
        return std::nullopt;
    return tail;
}

}  // namespace

Duration least_of_class(std::size_t duration_class) {
    return class_bounds.at(duration_class);
}

void Distribution::operator+=(const Distribution& more) {
    path = std::min(path, more.path);
    for (std::size_t at = 0; at < duration_classes; ++at) classes[at] += more.classes[at];
    unusual_time += more.unusual_time;
    const auto order = [](const Distribution& one) {
        return std::tuple(-one.longest.length(), one.longest_rank, one.longest.begin);
    };
    if (order(more) >= order(*this)) return;
    longest = more.longest;
    longest_rank = more.longest_rank;
}

CallSum Distribution::total() const {
    CallSum sum;
    for (const CallSum& one : classes) sum += one;
    return sum;
}

std::size_t Distribution::median_class() const {
    const std::uint64_t half = total().calls / 2;
    std::size_t at = 0;
    for (std::uint64_t so_far = classes[0].calls; so_far <= half && at + 1 < duration_classes;)
        so_far += classes[++at].calls;
    return at;
}

Durations measure_durations(const Trace& trace, Symbols& symbols, const CriticalPath& path) {
    Durations durations{distributions_by_path(trace), {}};
    std::map<std::string, Distribution> by_site;
    for (const Distribution& one : durations.by_path) by_site[symbols.call_site(one.path)] += one;
    const double rank_time = seconds(path.interval.length()) * static_cast<double>(trace.rank_count());
    for (const auto& [site, distribution] : by_site) {
        const std::optional<Tail> tail = tail_of(site, distribution);
        if (tail && seconds(tail->slow.time) >= least_tail_share * rank_time) durations.tails.push_back(*tail);
    }
    std::ranges::stable_sort(durations.tails, std::greater(), [](const Tail& one) { return one.slow.time; });
    return durations;
}

}  // namespace analyzer
