// Dependencies between threads, from which the waits are chosen. Each kind has a matcher, which may run on any rank and
// posts what it finds to the rank that may have waited.
#pragma once

#include "analyzer/core/waits/waits.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {

/// The call at `step` could not finish before `until`, when `cause` began a call.
struct Dependency {
    Time from;
    Time until;
    ThreadId thread;
    StepIndex step;
    ThreadId cause;
    StepIndex cause_step;
    CommId communicator;
    WaitKind kind;
    bool joins_all = false;
    bool wrong_order = false;
    enum class Use : std::uint8_t { wait, link, start, fallback };
    /// As Matches::add, link and start say. A fallback is a wait that holds only if its step has no other dependency.
    Use use = Use::wait;
};

/// What a rank's matchers have matched, inside the window.
struct MatchCounts {
    MessageTotals messages;
    std::uint64_t incomplete_collectives = 0;
    std::uint64_t inconsistent_collectives = 0;
};

/// A shorter call is not taken to have waited for something that the trace does not show.
inline constexpr Duration shortest_unended_wait = 100'000;

/// Takes what the matchers of one rank find.
struct Matches {
    /// `call` may have waited from its enter until `cause` began.
    void add(WaitKind kind, const Call& call, const CallStart& cause, CommId communicator = none<CommId>,
             bool wrong_order = false) {
        outbox.post(definitions.rank_of(call.thread),
                    {call.enter, cause.enter, call.thread, call.step, cause.thread, cause.step, communicator, kind,
                     kind == WaitKind::wait_at_finalize, wrong_order});
    }

    /// `call` could not end before `cause`. Unlike `add`, it takes every dependency, waited for or not, and keeps it
    /// in Thread::links for the replay.
    void link(WaitKind kind, const Call& call, const CallStart& cause, Dependency::Use use = Dependency::Use::link) {
        outbox.post(definitions.rank_of(call.thread), {call.enter, cause.enter, call.thread, call.step, cause.thread,
                                                       cause.step, none<CommId>, kind, false, false, use});
    }

    /// Nothing in the trace ended `call`.
    void add_unended(WaitKind kind, const Call& call, Dependency::Use use = Dependency::Use::wait) {
        if (call.leave - call.enter >= shortest_unended_wait)
            link(kind, call, {none<ThreadId>, no_step, call.leave}, use);
    }

    /// `cause` started the thread. `idle` is its first step, which is stretched back to then, or else a step in which
    /// its location had no thread.
    void start(const CallStart& idle, const CallStart& cause) {
        link(WaitKind::idle, {idle.thread, idle.step, idle.enter, idle.enter}, cause, Dependency::Use::start);
    }

    const Definitions& definitions;
    Outbox<Dependency> outbox;
    MatchCounts counts{};
};

/// Making one is collective. It is then called for each rank, on several threads at once.
using Matcher = std::function<void(Rank&, Matches&)>;

Matcher message_matcher(const Trace& trace);
Matcher collective_matcher(const Trace& trace);
Matcher window_lock_matcher(const Trace& trace);
/// It also fills Thread::team_syncs.
Matcher openmp_matcher(const Trace& trace);
/// For pipes, sockets, locks and threads.
Matcher channel_matcher(const Trace& trace);
/// For fork, exec and wait.
Matcher process_matcher(const Trace& trace);
Matcher device_matcher(const Trace& trace);
/// For MPI_Finalize, and for calls that never returned.
Matcher ending_matcher(const Trace& trace);

/// Fills the waits of the rank's threads from the dependencies that it was sent, and from its failed polls.
void select_waits(const Trace& trace, Rank& rank, const Mail<Dependency>& dependencies);

}  // namespace analyzer
