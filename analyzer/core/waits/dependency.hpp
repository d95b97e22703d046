// A call may have several reasons to wait, found on different ranks. Its own rank decides among them.
#pragma once

#include "analyzer/base/team/mail.hpp"
#include "analyzer/core/match/collectives.hpp"
#include "analyzer/core/match/messages.hpp"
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
};

/// The rules for waiting. Each posts what it finds to the rank that waited.
class WaitRules {
public:
    WaitRules(const Definitions& definitions, const Rank& rank, Outbox<Dependency>& outbox);

    void message(const Message& message);
    void collective(const Instance& instance);
    void finalize(const Call& own, const CallStart& latest);
    /// A call that never returned waited from its enter to the end, and nobody ended that wait.
    void last_call(const Thread& thread);
    /// `call` asks for a lock, or has to complete under one, that another held until `release`.
    void lock(const Call& call, const CallStart& release, CommId window);

private:
    void propose(WaitKind kind, const Call& call, const CallStart& cause, CommId communicator,
                 bool wrong_order = false);

    const Definitions& definitions_;
    Outbox<Dependency>& outbox_;
    bool polls_;
};

/// Brings the epochs on each window and target together, to see who had to wait for a lock.
class LockContention {
public:
    /// Collective.
    explicit LockContention(const Trace& trace);

    void apply(const Rank& target, WaitRules& rules) const;

private:
    struct Epoch {
        Call lock;
        Call unlock;
        CommId window;
        bool exclusive;
    };

    Mail<Epoch> mail_;
};

/// Posts the waits of the rank's threads for each other, and fills Thread::rendezvous.
void apply_thread_rules(const Trace& trace, Rank& rank, Outbox<Dependency>& outbox);

/// Fills the waits of the rank's threads from the dependencies that it was sent, and from its failed polls.
void select_waits(const Trace& trace, Rank& rank, const Mail<Dependency>& dependencies);

}  // namespace analyzer
