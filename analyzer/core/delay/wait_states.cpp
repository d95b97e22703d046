#include "analyzer/core/delay/wait_states.hpp"

#include <optional>
#include <tuple>

#include "analyzer/core/delay/activity.hpp"

namespace analyzer {
namespace {

/// Two threads synchronize when one ends a wait of the other.
struct SyncPoint {
    Time time;
    ThreadId thread;
    ThreadId other;
    CommId joined;  // the communicator whose members all synchronized then, or none
};

SyncPoint sync_point_of(const Wait& wait, ThreadId thread, ThreadId other) {
    return {wait.end, thread, other, wait.joins_all ? wait.communicator : none<CommId>};
}

/// When one thread last synchronized with each of the others.
class SyncHistory {
public:
    SyncHistory(const Definitions& definitions, Time start) : definitions_(definitions), start_(start) {}

    /// Points must come in the order of time.
    void note(const SyncPoint& point) {
        if (point.joined == none<CommId>) {
            pairs_[number(point.other)] = point.time;
            return;
        }
        constexpr std::size_t most_remembered = 16;
        std::erase_if(collectives_, [&](const SyncPoint& known) { return known.joined == point.joined; });
        if (collectives_.size() == most_remembered) collectives_.pop_back();
        collectives_.insert(collectives_.begin(), point);
    }

    Time last_with(ThreadId other) const {
        const Time* in_pair = pairs_.find(number(other));
        const Time latest = in_pair ? std::max(*in_pair, start_) : start_;
        for (const SyncPoint& collective : collectives_) {
            if (collective.time <= latest) break;
            if (definitions_.is_member(collective.joined, definitions_.rank_of(other))) return collective.time;
        }
        return latest;
    }

private:
    const Definitions& definitions_;
    Time start_;
    FlatMap<std::uint64_t, Time> pairs_;
    std::vector<SyncPoint> collectives_;  // the latest first
};

bool is_at_collective(WaitKind kind) {
    using enum WaitKind;
    if (is_among_threads(kind) || is_outside_mpi(kind)) return false;
    return kind != late_sender && kind != late_receiver && kind != wait_in_probe && kind != polling && kind != rma_wait;
}

/// The waits of others that this rank's threads ended, by thread and time.
Column<SyncPoint> sorted_points(const Mail<SyncPoint>& points, RankId rank) {
    const auto in_order = [](const SyncPoint& a) { return std::tie(a.thread, a.time); };
    Column<SyncPoint> sorted;
    points.each_sorted(rank, in_order, [&](const SyncPoint& point) { sorted.push_back(point); });
    return sorted;
}

/// The call paths of those threads, of all processes, that have few compared with the thread that has most.
class SmallPathTables {
public:
    /// Collective.
    explicit SmallPathTables(const Trace& trace) {
        const std::vector<std::size_t> sizes = per_rank(trace, [](const Rank& rank) {
            std::size_t most = 0;
            for (const Thread& thread : rank.threads) most = std::max(most, thread.paths.size());
            return most;
        });
        const std::size_t most = sizes.empty() ? 0 : *std::max_element(sizes.begin(), sizes.end());
        for (const Rank& rank : trace.ranks) {
            for (const Thread& thread : rank.threads) {
                if (!is_far_smaller(thread.paths.size(), most)) continue;
                for (const PathId path : thread.paths) rows_.push_back({thread.id, path});
            }
        }
        rows_ = trace.team.all_gather(std::move(rows_));
    }

    struct Row {
        ThreadId thread;
        PathId path;
    };

    /// Empty unless `thread` has far fewer call paths than `other`.
    std::span<const Row> paths_of(ThreadId thread, const Thread& other) const {
        const auto [first, end] = std::equal_range(rows_.begin(), rows_.end(), Row{thread, {}},
                                                   [](const Row& a, const Row& b) { return a.thread < b.thread; });
        return is_far_smaller(end - first, other.paths.size()) ? std::span(first, end) : std::span<const Row>();
    }

private:
    static bool is_far_smaller(std::size_t paths, std::size_t others) { return 4 * paths + 32 < others; }

    std::vector<Row> rows_;
};

/// Measures a waiting thread's work in its synchronization intervals.
///
/// Only regions that the cause has too take part in their comparison. So a thread with many call paths sends a cause
/// with few just those, and updates its profile from one interval to the next instead of measuring it anew.
class WaiterProfile {
public:
    WaiterProfile(const Trace& trace, const Thread& thread, const SmallPathTables& tables)
        : trace_(trace), thread_(thread), tables_(tables), activity_(thread), measured_(thread.paths.size()) {}

    /// Calls `send(PathTime)` for what `cause` needs to know, and returns the total of all work.
    template <class Send>
    Duration measure(Interval interval, ThreadId cause, Send send) {
        const auto wanted = tables_.paths_of(cause, thread_);
        if (wanted.empty()) {
            Duration total = 0;
            activity_.measure(interval, measured_);
            for (const NodeId node : measured_.used()) {
                if (measured_[node] <= 0) continue;
                send({measured_[node], thread_.paths[node]});
                total += measured_[node];
            }
            measured_.clear();
            return total;
        }
        move_to(interval);
        for (const auto& row : wanted) {
            const NodeId* region = groups_->find(row.path);
            if (!region || groups_->region_of(*region) != *region) continue;
            groups_->each_member(*region, [&](NodeId node) {
                if (work_[node] > 0) send({work_[node], thread_.paths[node]});
            });
        }
        return total_;
    }

private:
    void move_to(Interval interval) {
        if (!groups_) groups_.emplace(trace_, thread_);
        work_.resize(thread_.paths.size());
        activity_.measure_change(std::exchange(interval_, interval), interval, measured_);
        for (const NodeId node : measured_.used()) {
            total_ -= std::max<Duration>(0, work_[node]);
            work_[node] += measured_[node];
            total_ += std::max<Duration>(0, work_[node]);
        }
        measured_.clear();
    }

    const Trace& trace_;
    const Thread& thread_;
    const SmallPathTables& tables_;
    Activity activity_;
    NodeTimes measured_;
    std::optional<RegionGroups> groups_;
    Interval interval_{};
    IdVector<NodeId, Duration> work_;  // in interval_
    Duration total_ = 0;
};

void post_wait_states(const Trace& trace, const Thread& thread, const SmallPathTables& tables, Cursor<SyncPoint>& ended,
                      Outbox<WaitState>& states, Outbox<PathTime>& profiles) {
    if (thread.waits.empty()) return;
    SyncHistory history(trace.definitions, std::max(thread.start(), trace.window.begin));
    WaiterProfile profile(trace, thread, tables);
    Cursor<TeamSync> syncs(thread.team_syncs);
    std::uint64_t passed = 0;
    std::uint64_t next = ended.partition_point(0, [&](const SyncPoint& point) { return point.thread < thread.id; });
    for (const Wait& wait : thread.waits) {
        if (!is_wait_state(wait)) continue;
        for (; next < ended.size() && ended[next].thread == thread.id && ended[next].time <= wait.begin; ++next)
            history.note(ended[next]);
        Time since = std::min(history.last_with(wait.cause), wait.begin);
        if (wait.kind == WaitKind::omp_barrier) {
            passed = syncs.partition_point(passed, [&](const TeamSync& met) { return met.time <= wait.begin; });
            if (passed > 0) since = std::max(syncs[passed - 1].time, std::min(trace.window.begin, wait.begin));
        } else if (is_among_threads(wait.kind) || is_outside_mpi(wait.kind)) {
            // A wait for a lock, a task or a stream is caused only by what the other thread did during the wait.
            since = wait.begin;
        }
        const RankId address = trace.definitions.rank_of(wait.cause);
        WaitState state{{since, wait.end}, wait.amount, thread.id, wait.cause, 0, {}};
        const Duration own_work = profile.measure({since, wait.begin}, wait.cause, [&](const PathTime& work) {
            profiles.post(address, work);
            ++state.profile_size;
        });
        state.traits = {is_at_collective(wait.kind),
                        wait.kind == WaitKind::late_receiver,
                        wait.wrong_order,
                        wait.kind == WaitKind::polling,
                        own_work < wait.amount / 10 && !is_among_threads(wait.kind) && !is_outside_mpi(wait.kind),
                        is_among_threads(wait.kind),
                        wait.kind == WaitKind::omp_barrier,
                        wait.kind == WaitKind::idle};
        states.post(address, state);
        history.note(sync_point_of(wait, thread.id, wait.cause));
    }
}

}  // namespace

WaitStates::WaitStates(const Trace& trace)
    : states(trace.team, trace.rank_count()), profiles(trace.team, trace.rank_count()) {
    const SmallPathTables tables(trace);
    Mail<SyncPoint> points(trace.team, trace.rank_count());
    send_from_each_rank(trace, points, [&](const Rank& rank, auto& outbox) {
        for (const Thread& thread : rank.threads) {
            for (const Wait& wait : thread.waits) {
                if (is_wait_state(wait))
                    outbox.post(trace.definitions.rank_of(wait.cause), sync_point_of(wait, wait.cause, thread.id));
            }
        }
    });
    each_rank(trace, [&](const Rank& rank) {
        Outbox state_outbox(states, rank.id);
        Outbox profile_outbox(profiles, rank.id);
        const Column<SyncPoint> ended = sorted_points(points, rank.id);
        Cursor<SyncPoint> cursor(ended);
        for (const Thread& thread : rank.threads)
            post_wait_states(trace, thread, tables, cursor, state_outbox, profile_outbox);
        state_outbox.close();
        profile_outbox.close();
    });
    states.deliver();
    profiles.deliver();
}

}  // namespace analyzer
