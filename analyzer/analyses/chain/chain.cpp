#include "analyzer/analyses/chain/chain.hpp"

#include <fmt/core.h>

#include <cmath>
#include <stdexcept>

#include "analyzer/analyses/chain/checkpoints.hpp"

namespace analyzer {
namespace {

/// Returns whether that changed their order.
bool put_in_order(std::vector<Segment>& segments) {
    if (!std::ranges::all_of(segments, [](const Segment& segment) { return segment.date.has_value(); })) return false;
    const bool was_in_order = std::ranges::is_sorted(segments, {}, &Segment::date);
    std::ranges::stable_sort(segments, {}, &Segment::date);
    if (const auto same = std::ranges::adjacent_find(segments, {}, &Segment::date); same != segments.end())
        throw std::runtime_error(fmt::format("{} and {} are the same run", same->trace, (same + 1)->trace));
    return !was_in_order;
}

/// A file that is read again after the first checkpoint, say to be copied, is no longer read for the restart.
Time end_of_restart(const ChainLink& link) {
    Time end = link.segment.work.begin;
    if (!link.resumes) return end;
    const std::set<std::string> files(link.resumes->read_as.begin(), link.resumes->read_as.end());
    const Time limit = link.checkpoints.empty() ? latest_time : link.checkpoints[0].time.begin;
    for (const FileVisit& read : link.segment.reads) {
        if (read.time.end <= limit && files.contains(read.path)) end = std::max(end, read.time.end);
    }
    return end;
}

/// Work is lost from the earliest point to which any later segment goes back.
void charge_lost_work(std::vector<ChainLink>& links) {
    using Point = std::pair<std::size_t, Time>;  // a segment, and a time in it
    constexpr Point nowhere{SIZE_MAX, 0}, job_start{0, 0};
    Point kept = nowhere;
    for (std::size_t at = links.size() - 1; at-- > 0;) {
        ChainLink& link = links[at];
        const std::optional<Resumption>& next = links[at + 1].resumes;
        kept = std::min(kept, next                         ? Point{next->segment, next->written}
                              : link.segment.ended_early() ? job_start
                                                           : nowhere);
        if (kept.first > at) continue;
        const Interval lost =
            Interval{std::max(link.restart, kept.first == at ? kept.second : 0), latest_time}.within(link.segment.work);
        link.lost = lost.length();
        for (const Checkpoint& checkpoint : link.checkpoints) link.lost -= checkpoint.time.within(lost).length();
    }
}

void add_up(Chain& chain) {
    Duration finished_time = 0, between = 0, intervals = 0;
    for (const ChainLink& link : chain.links) {
        chain.length += link.segment.length;
        chain.restart += link.restart;
        chain.lost += link.lost;
        const Checkpoint* before = nullptr;
        for (const Checkpoint& checkpoint : link.checkpoints) {
            chain.checkpoint_time += checkpoint.time.length();
            chain.checkpoints += checkpoint.finished ? 1 : 0;
            finished_time += checkpoint.finished ? checkpoint.time.length() : 0;
            between += before ? checkpoint.time.begin - before->time.end : 0;
            intervals += before ? 1 : 0;
            before = &checkpoint;
        }
    }
    if (chain.checkpoints > 0) chain.mean_checkpoint = finished_time / static_cast<Duration>(chain.checkpoints);
    if (intervals > 0) chain.interval = between / intervals;
}

/// Daly's model of failures that come at random, with his estimate of the best interval. For a checkpoint that is short
/// against the mean time between failures, that is Young's: the root of twice their product.
IntervalAdvice advise(const Chain& chain, Duration checkpoint, Duration mtbf) {
    const double cost = seconds(std::max<Duration>(checkpoint, 1)), mean = seconds(mtbf);
    const double restart = seconds(chain.restart) / static_cast<double>(chain.links.size() - 1);
    const auto waste = [&](double interval) {
        return 1 - interval / (mean * std::exp(restart / mean) * std::expm1((interval + cost) / mean));
    };
    const double ratio = cost / (2 * mean);
    const double best = ratio < 1 ? std::sqrt(2 * cost * mean) * (1 + std::sqrt(ratio) / 3 + ratio / 9) - cost : mean;
    return {mtbf, std::llround(best * 1e9), waste(best),
            chain.interval ? std::optional(waste(seconds(*chain.interval))) : std::nullopt};
}

}  // namespace

std::vector<std::string> Chain::files() const {
    std::vector<std::string> all;
    std::set<std::string> seen;
    for (const ChainLink& link : links) {
        if (!link.resumes) continue;
        for (const std::string& file : link.resumes->files) {
            if (seen.insert(file).second) all.push_back(file);
        }
    }
    return all;
}

Chain link_segments(std::vector<Segment> segments, std::optional<Duration> mtbf) {
    if (std::ranges::none_of(segments, &Segment::has_files))
        throw std::runtime_error(
            "these traces hold no file I/O, in which checkpoints could be found. Record them "
            "with mpirecord, and without --io off.");
    Chain chain;
    chain.was_reordered = put_in_order(segments);
    KnownCheckpoints known;
    std::vector<std::optional<Resumption>> resumptions;
    resumptions.reserve(segments.size());
    for (std::size_t at = 0; at < segments.size(); ++at) resumptions.push_back(find_resumption(segments, at, known));
    for (std::size_t at = 0; at < segments.size(); ++at) {
        ChainLink link{std::move(segments[at])};
        link.checkpoints = known.in(link.segment);
        link.resumes = std::move(resumptions[at]);
        if (at > 0) {
            const Segment& before = chain.links.back().segment;
            link.restart = end_of_restart(link);
            if (before.date && link.segment.date) link.pause = *link.segment.date - *before.date - before.length;
        }
        chain.links.push_back(std::move(link));
    }
    charge_lost_work(chain.links);
    add_up(chain);
    if (mtbf && chain.mean_checkpoint) chain.advice = advise(chain, *chain.mean_checkpoint, *mtbf);
    return chain;
}

}  // namespace analyzer
