#include "analyzer/core/path/critical_path.hpp"

#include <map>
#include <optional>
#include <tuple>

#include "analyzer/base/team/sweep.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

/// Before `time`, a path on `thread` was on `source`, or had not begun if that is none.
struct Junction {
    Time time;
    ThreadId thread;
    ThreadId source;
};

struct Position {
    Time time = earliest_time;
    ThreadId thread = none<ThreadId>;
};

/// The path passes from or to a thread.
using Turn = Position;

class Walker {
public:
    explicit Walker(Position end) : end_(end.time), thread_(end.thread) {}

    void visit(std::span<const Junction> simultaneous, Column<Junction>& taken) {
        if (simultaneous[0].time > end_) return;
        // Clocks too coarse to order a chain of waits can make it look like a cycle, so each is followed only once.
        followed_.clear();
        while (const Junction* junction = next_of(simultaneous)) {
            taken.push_back(*junction);
            thread_ = junction->source;
        }
    }

    Bytes save() const {
        Bytes bytes;
        pack(bytes, thread_);
        return bytes;
    }
    void restore(const Bytes& bytes) { thread_ = Unpacker(bytes).value<ThreadId>(); }

private:
    /// Junctions of one time come by thread.
    const Junction* next_of(std::span<const Junction> junctions) {
        auto found = std::ranges::partition_point(junctions, [&](const Junction& j) { return j.thread < thread_; });
        for (; found != junctions.end() && found->thread == thread_; ++found) {
            followed_.resize(junctions.size());
            if (followed_[found - junctions.begin()]) continue;
            followed_[found - junctions.begin()] = true;
            return &*found;
        }
        return nullptr;
    }

    Time end_;
    ThreadId thread_;
    std::vector<bool> followed_;
};

Position end_of_path(const Trace& trace) {
    const LatestFinalize finalize = latest_finalize(trace);
    if (finalize.by_all_ranks) return {finalize.call.enter, finalize.call.thread};
    const auto earlier = [](const Position& a, const Position& b) { return a.time < b.time; };
    const std::vector<Position> ends = per_rank(trace, [&](const Rank& rank) {
        Position end;
        for (const Thread& thread : rank.threads) {
            if (thread.acts_for_rank(trace.definitions))
                end = std::max(end, {end_of_activity(thread), thread.id}, earlier);
        }
        return end;
    });
    return *std::max_element(ends.begin(), ends.end(), earlier);
}

/// Where the path comes from at the start of a stand-in: the first of the rank's threads that was alive then, and of
/// those rather one that does work. `extents` are those of Rank::threads.
ThreadId origin_of(const Rank& rank, const std::vector<Interval>& extents, Time start) {
    ThreadId origin = none<ThreadId>;
    for (std::size_t index = 0; index < extents.size(); ++index) {
        const Thread& other = rank.threads[index];
        if ((index > 0 && !other.stands_in) || extents[index].begin >= start || extents[index].end < start) continue;
        origin = other.id;
        if (!other.is_stood_in_for) break;
    }
    return origin;
}

/// Visits the latest cause of each start that the thread had to wait for.
template <class Visit>
void each_start(const Thread& thread, Visit visit) {
    std::optional<Link> latest;
    for (const Link& link : thread.links) {
        if (!link.starts || (link.step > 0 && link.time <= link.from)) continue;
        if (latest && latest->step != link.step) visit(*latest);
        if (!latest || latest->step != link.step || link.time > latest->time) latest = link;
    }
    if (latest) visit(*latest);
}

/// A helper that wakes by itself, as on a timer, may hold a lock for a moment. Its sleep does not set the pace of a
/// thread that comes to wait only then, so the path does not follow such a wait.
class BriefWakings {
public:
    explicit BriefWakings(const Rank& rank) : rank_(rank) {}

    bool are_cause_of(const Wait& wait) {
        constexpr Duration least_idle_per_work = 10;
        if (wait.cause < rank_.threads.front().id || wait.cause > rank_.threads.back().id) return false;
        const Thread& cause = rank_.thread(wait.cause);
        if (!cause.is_helper) return false;
        auto& [waits, after] = helpers_.try_emplace(cause.id, Cursor<Wait>(cause.waits, 4096), 0).first->second;
        after = waits.partition_point(after, [&](const Wait& one) { return one.end <= wait.end; });
        if (after == 0) return false;
        const Wait sleep = waits[after - 1];
        return sleep.kind == WaitKind::idle && sleep.cause == none<ThreadId> && sleep.end <= wait.begin &&
               least_idle_per_work * (wait.end - sleep.end) <= sleep.amount;
    }

private:
    const Rank& rank_;
    std::map<ThreadId, std::pair<Cursor<Wait>, std::uint64_t>> helpers_;  // their waits, and the last place in them
};

void post_junctions(const Rank& rank, BackwardSweep<Junction>& sweep) {
    std::vector<Interval> extents;
    extents.reserve(rank.threads.size());
    for (const Thread& thread : rank.threads) extents.push_back(thread.extent());
    Outbox outbox(sweep.mail(), rank.id);
    const auto post = [&](const Junction& junction) { outbox.post(sweep.slice_of(junction.time), junction); };
    const Thread& first = rank.threads[0];
    BriefWakings wakings(rank);
    for (const Thread& thread : rank.threads) {
        if (thread.steps.empty()) continue;
        for (const Wait& wait : thread.waits) {
            if (wait.cause != none<ThreadId> && !wakings.are_cause_of(wait)) post({wait.end, thread.id, wait.cause});
        }
        for (const TeamSync& fork : thread.team_syncs) {
            if (fork.master != none<ThreadId>) post({fork.time, thread.id, fork.master});
        }
        each_start(thread, [&](const Link& link) { post({link.time, thread.id, link.cause}); });
        if (thread.has_starter && !thread.stands_in) continue;
        if (thread.stands_in) {
            post({thread.start(), thread.id, origin_of(rank, extents, thread.start())});
        } else if (&thread == &first || first.steps.empty() || thread.after_init != no_step ||
                   thread.extent().end <= first.extent().begin) {  // as that of a program which called exec
            post({thread.start(), thread.id, none<ThreadId>});
        } else {
            post({std::max(thread.start(), first.start()), thread.id, first.id});
        }
    }
    outbox.close();
}

/// The path reaches and leaves a thread by turns. It does not leave the one on which it ends, and if no junction leads
/// on from a thread, it is `stranded` there. Returns the rank's earliest turn.
Time keep_segments(const Trace& trace, Rank& rank, const Mail<Turn>& turns, Position end, ThreadId stranded) {
    Time earliest = end.time;
    Turn reached;
    const auto take = [&](const Turn& turn) {
        earliest = std::min(earliest, turn.time);
        if (turn.thread == stranded) {
            stranded = none<ThreadId>;
        } else if (turn.thread != reached.thread) {
            reached = turn;
        } else {
            const Interval segment = Interval{std::exchange(reached, {}).time, turn.time}.within(trace.window);
            if (!segment.empty()) rank.thread(turn.thread).critical_path.push_back(segment);
        }
    };
    // The thread on which the path ends comes last, and so the end is its last turn.
    const auto in_order = [&](const Turn& turn) {
        return std::tuple(turn.thread == end.thread, turn.thread, turn.time);
    };
    turns.each_sorted(rank.id, in_order, take);
    if (trace.definitions.rank_of(end.thread) == rank.id) take(end);
    for (Thread& thread : rank.threads) thread.critical_path.seal();
    return earliest;
}

Interval walk_back(Trace& trace) {
    const Position end = end_of_path(trace);
    if (end.thread == none<ThreadId>) return {trace.window.begin, trace.window.begin};

    BackwardSweep<Junction> sweep(trace.team, trace.extent, trace.wait_count());
    each_rank(trace, [&](const Rank& rank) { post_junctions(rank, sweep); });
    Mail<Turn> turns(trace.team, trace.rank_count());
    const auto post = [&](const Junction& taken, Outbox<Turn>& outbox) {
        for (const ThreadId thread : {taken.thread, taken.source}) {
            if (thread != none<ThreadId>) outbox.post(trace.definitions.rank_of(thread), {taken.time, thread});
        }
    };
    const auto stranded = Unpacker(sweep.run_side_by_side<Junction>(Walker(end), turns, post)).value<ThreadId>();
    const std::vector<Time> begins =
        per_rank(trace, [&](Rank& rank) { return keep_segments(trace, rank, turns, end, stranded); });
    return Interval{*std::min_element(begins.begin(), begins.end()), end.time}.within(trace.window);
}

}  // namespace

CriticalPath find_critical_path(Trace& trace, const Waits&) {
    const Interval interval = walk_back(trace);
    restrict_waits_to_window(trace);
    return {interval};
}

}  // namespace analyzer
