// The kinds of waiting, and the matchers of MPI's dependencies.
#include <array>
#include <set>
#include <tuple>

#include "analyzer/core/match/collectives.hpp"
#include "analyzer/core/match/messages.hpp"
#include "analyzer/core/waits/dependency.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind unmatched_receives{"unmatched_receives", Severity::warning,
                                         "Messages were received whose send is not in the trace."};
constexpr AnomalyKind clock_violations{
    "clock_violations", Severity::warning,
    "Messages seem to arrive before they were sent, so the clocks disagree and waiting times are off."};

constexpr std::array<WaitDescription, wait_kind_count> descriptions{{
    {"late_sender", "late sender", "a receive waited for its message to be sent"},
    {"late_receiver", "late receiver", "a send waited for its receive to be posted"},
    {"wait_at_barrier", "wait at barrier", "ranks waited in a barrier for the last to arrive"},
    {"wait_at_nxn", "wait at all-to-all", "ranks waited in an Allreduce or the like for the last to arrive"},
    {"late_broadcast", "late broadcast", "ranks waited in a broadcast or scatter for the root"},
    {"early_reduce", "early reduce", "the root waited in a reduce or gather for the last sender"},
    {"early_scan", "early scan", "ranks waited in a scan for lower ranks"},
    {"wait_at_finalize", "wait at finalize", "ranks had finished and waited for the last"},
    {"wait_in_probe", "wait in probe", "a probe waited for a message to be sent"},
    {"nonblocking_collective", "nonblocking collective", "a wait lasted until another rank started the collective"},
    {"polling", "polling", "Test and Iprobe calls found nothing"},
    {"rma_wait", "one-sided wait", "a fence, an epoch or a lock waited for another rank"},
    {"io_wait", "file wait", "a collective file call waited for the last rank to arrive"},
    {"late_neighbour", "late neighbour", "ranks waited in a neighbourhood collective for their last neighbour"},
    {"deadlock", "deadlock", "ranks waited until the end for ranks that could never come"},
    {"unfinished", "unfinished call", "ranks were still waiting for another when the recording ended"},
    {"gpu_wait", "GPU wait", "the host waited for a kernel or a copy to end"},
    {"omp_barrier", "OpenMP barrier", "threads waited for the last of their team"},
    {"omp_lock", "OpenMP lock", "a thread waited for a lock that another held"},
    {"omp_task", "OpenMP taskwait", "a thread waited for tasks that others ran"},
    {"wait_for_data", "wait for data", "a reader of a pipe or socket waited for its writer"},
    {"wait_for_room", "wait for room", "a writer to a full pipe or socket waited for its reader"},
    {"wait_outside", "outside wait", "a call waited for a timer, or for something that was not recorded"},
    {"wait_for_child", "wait for child", "a process waited for its child to end"},
    {"wait_for_thread", "wait at join", "a thread waited for another to end"},
    {"wait_for_lock", "wait for lock", "a thread waited for a mutex that another held"},
    {"wait_for_signal", "wait for signal", "a thread waited at a condition variable, semaphore or barrier"},
    {"idle", "idle", "a server or a helper thread waited for work"},
}};

/// A call that returned before `time`, or began after it, did not wait for it.
bool spans(const Call& call, Time time) {
    return call.exists() && call.enter < time && time < call.leave;
}

WaitKind kind_of(const Collective& part, Communicator::Kind context) {
    if (context == Communicator::Kind::window) return WaitKind::rma_wait;
    if (part.pattern == Pattern::loose) return WaitKind::io_wait;
    if (part.nonblocking) return WaitKind::nonblocking_collective;
    switch (part.pattern) {
    case Pattern::barrier: return WaitKind::wait_at_barrier;
    case Pattern::one_to_all: return WaitKind::late_broadcast;
    case Pattern::all_to_one: return WaitKind::early_reduce;
    case Pattern::scan: return WaitKind::early_scan;
    case Pattern::neighbours:
    case Pattern::sparse_neighbours: return WaitKind::late_neighbour;
    default: return WaitKind::wait_at_nxn;
    }
}

/// `polls` says whether the receiving rank has any failed polls.
void add_message(Matches& found, const Message& message, bool polls) {
    const Time sent = message.send.enter;
    switch (message.kind) {
    case Message::Kind::data:
        // A message that was sent before the completing call may still explain the failed polls ahead of that call.
        if (sent > (polls ? message.post.enter : message.receive.enter)) {
            found.add(WaitKind::late_sender, message.receive, message.send, message.communicator, message.overtakes);
        }
        if (spans(message.send_done, message.post.enter)) {
            found.add(WaitKind::late_receiver, message.send_done, message.post, message.communicator);
        }
        break;
    case Message::Kind::probed:
        if (polls || sent > message.receive.enter)
            found.add(WaitKind::wait_in_probe, message.receive, message.send, message.communicator);
        break;
    case Message::Kind::window_signal:
        // A library may wait for a post in Win_start, in Win_complete, or not at all.
        if (message.tag == window_completed_tag ? sent > message.receive.enter : spans(message.receive, sent)) {
            found.add(WaitKind::rma_wait, message.receive, message.send, message.communicator);
        } else if (message.post.enter < sent && sent <= message.receive.enter) {
            found.add(WaitKind::rma_wait, {message.post.thread, message.post.step, message.post.enter}, message.send,
                      message.communicator);
        }
        break;
    }
}

void add_collective(Matches& found, const Instance& instance) {
    instance.each_dependency([&](const Member& member, const Member& awaited) {
        const Collective& part = member.part;
        const Time arrival = awaited.part.begin;
        if (arrival <= part.begin) return;
        // Such a call may return before the others arrive, and then it has not waited for them.
        if (arrival > part.end && (part.pattern == Pattern::loose || part.pattern == Pattern::sparse)) return;
        const bool joins_all = part.pattern != Pattern::one_to_all && part.pattern != Pattern::all_to_one &&
                               part.pattern != Pattern::scan && !is_among_neighbours(part.pattern);
        found.outbox.post(member.rank, {part.waiting_from, std::min(arrival, part.end), member.done_thread(), part.done,
                                        awaited.start_thread(), awaited.part.start, part.communicator,
                                        kind_of(part, found.definitions.communicators[part.communicator].kind),
                                        joins_all && !part.nonblocking});
    });
}

struct Epoch {
    Call lock;
    Call unlock;
    CommId window;
    bool exclusive;
};

/// Collective. Sends each target the epochs on its windows.
void post_epochs(const Trace& trace, Mail<Epoch>& mail) {
    // Shared locks alone keep nobody out.
    std::set<CommId> contended;
    for (const Rank& rank : trace.ranks) {
        for (const LockEpoch& epoch : rank.locks) {
            if (epoch.exclusive) contended.insert(epoch.window);
        }
    }
    for (const CommId window : trace.team.all_gather(std::vector(contended.begin(), contended.end())))
        contended.insert(window);
    if (contended.empty()) return;

    send_from_each_rank(trace, mail, [&](const Rank& rank, auto& outbox) {
        std::vector<Timeline> timelines = timelines_of(rank);
        for (const LockEpoch& held : rank.locks) {
            const GroupId group = trace.definitions.communicators[held.window].group;
            if (held.unlock == no_step || group == none<GroupId> || !contended.contains(held.window)) continue;
            const Epoch epoch{timelines[held.lock_thread].call(held.lock),
                              timelines[held.unlock_thread].call(held.unlock), held.window, held.exclusive};
            if (held.target != none<RankId>) {
                outbox.post(held.target, epoch);
                continue;
            }
            for (const RankId target : trace.definitions.groups[group].members()) outbox.post(target, epoch);
        }
    });
}

void add_lock_handovers(Matches& found, const Mail<Epoch>& mail, const Rank& target) {
    const auto by_release = [](const Epoch& a) { return std::tie(a.window, a.unlock.leave); };

    Epoch last{.lock = {}, .unlock = {}, .window = none<CommId>, .exclusive = false};
    Epoch last_exclusive = last;
    mail.each_sorted(target.id, by_release, [&](const Epoch& epoch) {
        const Epoch& holder = epoch.exclusive ? last : last_exclusive;
        // A library may put off taking the lock until the unlock.
        for (const Call& call : {epoch.lock, epoch.unlock}) {
            if (holder.window == epoch.window && spans(call, holder.unlock.enter) &&
                call.thread != holder.unlock.thread)
                found.add(WaitKind::rma_wait, call, holder.unlock.start(), epoch.window);
        }
        last = epoch;
        if (epoch.exclusive) last_exclusive = epoch;
    });
}

}  // namespace

const WaitDescription& describe(WaitKind kind) {
    return descriptions[static_cast<std::size_t>(kind)];
}

bool is_listed(WaitKind kind, const Definitions& definitions) {
    if (kind == WaitKind::gpu_wait) return definitions.has_devices();
    if (is_outside_mpi(kind)) return definitions.has_blocking_calls && kind != WaitKind::idle;
    return definitions.has_openmp || !is_among_threads(kind);
}

Matcher message_matcher(const Trace& trace) {
    return [&trace, matching = std::make_shared<MessageMatching>(trace)](Rank& rank, Matches& found) {
        const bool polls =
            std::ranges::any_of(rank.threads, [](const Thread& thread) { return !thread.polls.empty(); });
        MessageTotals& totals = found.counts.messages;
        const Unmatched unmatched = matching->each_message(rank, [&](const Message& message) {
            add_message(found, message, polls);
            if (message.kind != Message::Kind::data || !trace.window.contains(message.send.enter)) return;
            ++totals.matched;
            totals.bytes += message.bytes;
            totals.out_of_order += message.receive.leave < message.send.enter ? 1 : 0;
        });
        totals.unmatched_sends = unmatched.sends;
        totals.unmatched_receives = unmatched.receives;
        rank.anomalies.add(unmatched_receives, unmatched.receives);
        rank.anomalies.add(clock_violations, totals.out_of_order);
    };
}

Matcher collective_matcher(const Trace& trace) {
    return [&trace, matching = std::make_shared<CollectiveMatching>(trace)](Rank& rank, Matches& found) {
        matching->each_instance(rank, [&](const Instance& instance) {
            add_collective(found, instance);
            if (!trace.window.contains(instance.members[0].part.begin)) return;
            found.counts.incomplete_collectives += instance.complete ? 0 : 1;
            found.counts.inconsistent_collectives += instance.consistent ? 0 : 1;
        });
    };
}

Matcher window_lock_matcher(const Trace& trace) {
    const auto epochs = std::make_shared<Mail<Epoch>>(trace.team, trace.rank_count());
    post_epochs(trace, *epochs);
    return [epochs](Rank& rank, Matches& found) { add_lock_handovers(found, *epochs, rank); };
}

Matcher ending_matcher(const Trace& trace) {
    // A script, or recordings that were joined, may hold several jobs, and each ends by itself.
    const std::vector<Call> calls = per_rank(trace, finalize_call);
    std::vector<CallStart> latest_of_job(calls.size(), latest_finalize(trace).call);
    for (const Communicator& world : trace.definitions.communicators) {
        if (!trace.definitions.from_mpirecord || world.name != "MPI_COMM_WORLD" ||
            world.kind != Communicator::Kind::messages || world.group == none<GroupId>)
            continue;
        const std::vector<RankId>& members = trace.definitions.groups[world.group].members();
        Call last;
        for (const RankId member : members) {
            const Call& call = calls[number(member)];
            if (call.exists() && (!last.exists() || call.enter > last.enter)) last = call;
        }
        for (const RankId member : members) latest_of_job[number(member)] = last.start();
    }
    return [latest_of_job = std::move(latest_of_job)](Rank& rank, Matches& found) {
        const CallStart& latest = latest_of_job[number(rank.id)];
        if (const Call own = finalize_call(rank); own.exists() && latest.enter > own.enter)
            found.add(WaitKind::wait_at_finalize, own, latest);
        for (const Thread& thread : rank.threads) {
            if (!thread.last_wait) continue;
            // It waited from its enter to the end, and nobody ended that wait.
            const Call call = Timeline(thread, 1024).call(thread.last_call);
            found.add(*thread.last_wait, call, {none<ThreadId>, no_step, call.leave});
        }
    };
}

}  // namespace analyzer
