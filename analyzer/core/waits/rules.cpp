// The kinds of waiting: what each means, and when it occurs.
#include <array>
#include <set>
#include <tuple>

#include "analyzer/base/store/sorter.hpp"
#include "analyzer/core/waits/dependency.hpp"
#include "analyzer/core/waits/waits.hpp"

namespace analyzer {
namespace {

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
    {"omp_barrier", "OpenMP barrier", "threads waited for the last of their team"},
    {"omp_lock", "OpenMP lock", "a thread waited for a lock that another held"},
    {"omp_task", "OpenMP taskwait", "a thread waited for tasks that others ran"},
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

}  // namespace

const WaitDescription& describe(WaitKind kind) {
    return descriptions[static_cast<std::size_t>(kind)];
}

WaitRules::WaitRules(const Definitions& definitions, const Rank& rank, Outbox<Dependency>& outbox)
    : definitions_(definitions),
      outbox_(outbox),
      polls_(std::any_of(rank.threads.begin(), rank.threads.end(),
                         [](const Thread& thread) { return !thread.polls.empty(); })) {}

void WaitRules::propose(WaitKind kind, const Call& call, const CallStart& cause, CommId communicator,
                        bool wrong_order) {
    outbox_.post(definitions_.rank_of(call.thread),
                 {call.enter, cause.enter, call.thread, call.step, cause.thread, cause.step, communicator, kind,
                  kind == WaitKind::wait_at_finalize, wrong_order});
}

void WaitRules::message(const Message& message) {
    const Time sent = message.send.enter;
    switch (message.kind) {
    case Message::Kind::data:
        // A message that was sent before the completing call may still explain the failed polls ahead of that call.
        if (sent > (polls_ ? message.post.enter : message.receive.enter)) {
            propose(WaitKind::late_sender, message.receive, message.send, message.communicator, message.overtakes);
        }
        if (spans(message.send_done, message.post.enter)) {
            propose(WaitKind::late_receiver, message.send_done, message.post, message.communicator);
        }
        break;
    case Message::Kind::probed:
        if (polls_ || sent > message.receive.enter)
            propose(WaitKind::wait_in_probe, message.receive, message.send, message.communicator);
        break;
    case Message::Kind::window_signal:
        // A library may wait for a post in Win_start, in Win_complete, or not at all.
        if (message.tag == window_completed_tag ? sent > message.receive.enter : spans(message.receive, sent)) {
            propose(WaitKind::rma_wait, message.receive, message.send, message.communicator);
        } else if (message.post.enter < sent && sent <= message.receive.enter) {
            propose(WaitKind::rma_wait, {message.post.thread, message.post.step, message.post.enter}, message.send,
                    message.communicator);
        }
        break;
    }
}

void WaitRules::collective(const Instance& instance) {
    instance.each_dependency([&](const Member& member, const Member& awaited) {
        const Collective& part = member.part;
        const Time arrival = awaited.part.begin;
        if (arrival <= part.begin) return;
        // Such a call may return before the others arrive, and then it has not waited for them.
        if (arrival > part.end && (part.pattern == Pattern::loose || part.pattern == Pattern::sparse)) return;
        const bool joins_all = part.pattern != Pattern::one_to_all && part.pattern != Pattern::all_to_one &&
                               part.pattern != Pattern::scan && !is_among_neighbours(part.pattern);
        outbox_.post(member.rank, {part.waiting_from, std::min(arrival, part.end), member.done_thread(), part.done,
                                   awaited.start_thread(), awaited.part.start, part.communicator,
                                   kind_of(part, definitions_.communicators[part.communicator].kind),
                                   joins_all && !part.nonblocking});
    });
}

void WaitRules::finalize(const Call& own, const CallStart& latest) {
    if (latest.enter > own.enter) propose(WaitKind::wait_at_finalize, own, latest, none<CommId>);
}

void WaitRules::last_call(const Thread& thread) {
    if (!thread.last_wait) return;
    const Call call = Timeline(thread, 1024).call(thread.last_call);
    propose(*thread.last_wait, call, {none<ThreadId>, no_step, call.leave}, none<CommId>);
}

void WaitRules::lock(const Call& call, const CallStart& release, CommId window) {
    if (spans(call, release.enter) && call.thread != release.thread) propose(WaitKind::rma_wait, call, release, window);
}

LockContention::LockContention(const Trace& trace) : mail_(trace.team, trace.rank_count()) {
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

    each_rank(trace, [&](const Rank& rank) {
        Outbox outbox(mail_, rank.id);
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
        outbox.close();
    });
    mail_.deliver();
}

void LockContention::apply(const Rank& target, WaitRules& rules) const {
    const auto by_release = [](const Epoch& a, const Epoch& b) {
        return std::tie(a.window, a.unlock.leave) < std::tie(b.window, b.unlock.leave);
    };
    Sorter<Epoch, decltype(by_release)> sorter(by_release);
    mail_.each(target.id, [&](const Epoch& epoch) { sorter.add(epoch); });

    Epoch last{.lock = {}, .unlock = {}, .window = none<CommId>, .exclusive = false};
    Epoch last_exclusive = last;
    sorter.drain([&](const Epoch& epoch) {
        const Epoch& holder = epoch.exclusive ? last : last_exclusive;
        if (holder.window == epoch.window) {
            // A library may put off taking the lock until the unlock.
            rules.lock(epoch.lock, holder.unlock.start(), epoch.window);
            rules.lock(epoch.unlock, holder.unlock.start(), epoch.window);
        }
        last = epoch;
        if (epoch.exclusive) last_exclusive = epoch;
    });
}

}  // namespace analyzer
