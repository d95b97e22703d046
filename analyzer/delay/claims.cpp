#include "analyzer/delay/claims.hpp"

#include <tuple>

#include "analyzer/delay/activity.hpp"
#include "analyzer/store/flat_map.hpp"
#include "analyzer/store/sorter.hpp"

namespace analyzer {
namespace {

/// Two threads meet when one ends a wait of the other. Both have just come to the same point then.
struct Meeting {
    Time time;
    ThreadId thread;
    ThreadId other;
    CommId joined;  // the communicator whose members all met then, or none
};

Meeting meeting_of(const Wait& wait, ThreadId thread, ThreadId other) {
    return {wait.end, thread, other, wait.joins_all ? wait.communicator : none<CommId>};
}

/// When one thread last met each other.
class Acquaintances {
public:
    Acquaintances(const Definitions& definitions, Time start) : definitions_(definitions), start_(start) {}

    /// Meetings come in the order of time.
    void note(const Meeting& meeting) {
        if (meeting.joined == none<CommId>) {
            pairs_[number(meeting.other)] = meeting.time;
            return;
        }
        constexpr std::size_t most_remembered = 16;
        std::erase_if(gatherings_, [&](const Meeting& known) { return known.joined == meeting.joined; });
        if (gatherings_.size() == most_remembered) gatherings_.pop_back();
        gatherings_.insert(gatherings_.begin(), meeting);
    }

    Time last_met(ThreadId other) const {
        const Time* in_pair = pairs_.find(number(other));
        const Time latest = in_pair ? std::max(*in_pair, start_) : start_;
        for (const Meeting& gathering : gatherings_) {
            if (gathering.time <= latest) break;
            if (definitions_.is_member(gathering.joined, definitions_.rank_of(other))) return gathering.time;
        }
        return latest;
    }

private:
    const Definitions& definitions_;
    Time start_;
    FlatMap<std::uint64_t, Time> pairs_;
    std::vector<Meeting> gatherings_;  // the latest first
};

bool is_at_collective(WaitKind kind) {
    using enum WaitKind;
    if (is_among_threads(kind)) return false;
    return kind != late_sender && kind != late_receiver && kind != wait_in_probe && kind != polling && kind != rma_wait;
}

void tell_causes(const Trace& trace, Mail<Meeting>& meetings) {
    each_rank(trace, [&](const Rank& rank) {
        Outbox outbox(meetings, rank.id);
        for (const Thread& thread : rank.threads) {
            for (const Wait& wait : thread.waits) {
                if (wait.cause != none<ThreadId>)
                    outbox.post(trace.definitions.rank_of(wait.cause), meeting_of(wait, wait.cause, thread.id));
            }
        }
        outbox.close();
    });
    meetings.deliver();
}

/// The waits of others that this rank's threads ended, by thread and time.
Column<Meeting> sorted_meetings(const Mail<Meeting>& meetings, RankId rank) {
    const auto in_order = [](const Meeting& a, const Meeting& b) {
        return std::tie(a.thread, a.time) < std::tie(b.thread, b.time);
    };
    Sorter<Meeting, decltype(in_order)> sorter(in_order);
    meetings.each(rank, [&](const Meeting& meeting) { sorter.add(meeting); });
    Column<Meeting> sorted;
    sorter.drain([&](const Meeting& meeting) { sorted.push_back(meeting); });
    return sorted;
}

void post_claims(const Trace& trace, const Thread& thread, Cursor<Meeting>& ended, Outbox<Claim>& claims,
                 Outbox<Effort>& efforts) {
    if (thread.waits.empty()) return;
    Acquaintances acquaintances(trace.definitions, std::max(thread.start(), trace.window.begin));
    Activity activity(thread);
    Cursor<Rendezvous> rendezvous(thread.rendezvous);
    std::uint64_t passed = 0;
    NodeTimes work(thread.paths.size());
    std::uint64_t next = ended.partition_point(0, [&](const Meeting& meeting) { return meeting.thread < thread.id; });
    for (const Wait& wait : thread.waits) {
        if (wait.cause == none<ThreadId>) continue;
        for (; next < ended.size() && ended[next].thread == thread.id && ended[next].time <= wait.begin; ++next)
            acquaintances.note(ended[next]);
        Time since = std::min(acquaintances.last_met(wait.cause), wait.begin);
        if (wait.kind == WaitKind::omp_barrier) {
            passed = rendezvous.partition_point(passed, [&](const Rendezvous& met) { return met.time <= wait.begin; });
            if (passed > 0) since = std::max(rendezvous[passed - 1].time, std::min(trace.window.begin, wait.begin));
        } else if (is_among_threads(wait.kind)) {
            // Only what the other did meanwhile is to blame.
            since = wait.begin;
        }
        const RankId address = trace.definitions.rank_of(wait.cause);
        Claim claim{{since, wait.end}, wait.amount, thread.id, wait.cause, 0, {}};
        Duration own_work = 0;
        activity.measure({since, wait.begin}, work);
        for (const NodeId node : work.used()) {
            if (work[node] <= 0) continue;
            efforts.post(address, {work[node], thread.paths[node]});
            ++claim.efforts;
            own_work += work[node];
        }
        work.clear();
        claim.manner = {is_at_collective(wait.kind),
                        wait.kind == WaitKind::late_receiver,
                        wait.wrong_order,
                        wait.kind == WaitKind::polling,
                        own_work < wait.amount / 10 && !is_among_threads(wait.kind),
                        is_among_threads(wait.kind),
                        wait.kind == WaitKind::omp_barrier};
        claims.post(address, claim);
        acquaintances.note(meeting_of(wait, thread.id, wait.cause));
    }
}

}  // namespace

Claims::Claims(const Trace& trace) : claims(trace.team, trace.rank_count()), efforts(trace.team, trace.rank_count()) {
    Mail<Meeting> meetings(trace.team, trace.rank_count());
    tell_causes(trace, meetings);
    each_rank(trace, [&](const Rank& rank) {
        Outbox claim_outbox(claims, rank.id);
        Outbox effort_outbox(efforts, rank.id);
        const Column<Meeting> ended = sorted_meetings(meetings, rank.id);
        Cursor<Meeting> cursor(ended);
        for (const Thread& thread : rank.threads) post_claims(trace, thread, cursor, claim_outbox, effort_outbox);
        claim_outbox.close();
        effort_outbox.close();
    });
    claims.deliver();
    efforts.deliver();
}

}  // namespace analyzer
