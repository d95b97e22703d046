// The records that columns hold.
#pragma once

#include <cstdint>

#include "analyzer/model/ids.hpp"

namespace analyzer {

/// A thread's timeline is a sequence of steps, each spent in one call path. An MPI call is one step, whatever the
/// kernel or a callback did inside it; only an MPI call nested in it splits it.
using StepIndex = std::uint32_t;
inline constexpr StepIndex no_step = UINT32_MAX;

struct Step {
    std::uint32_t node_number : 31;
    std::uint32_t entered : 1;  // the step begins a visit, and does not return to one

    NodeId node() const { return static_cast<NodeId>(node_number); }
};

/// A place in the call tree. Time in a region that leads straight up to an MPI call has a path of its own below
/// that region's, which is how code without instrumentation gets a name.
struct CallPath {
    PathId parent = none<PathId>;
    RegionId region{};                   // the innermost
    RegionId leads_to = none<RegionId>;  // the MPI function or OpenMP construct that follows, on such a path
    StringId site = none<StringId>;      // the code address of the MPI call, be it this one or the one that follows
    ContextId stack = none<ContextId>;   // of that call
};

inline constexpr std::uint32_t most_threads_per_rank = 1 << 12;
inline constexpr std::uint64_t most_message_bytes = (std::uint64_t{1} << 38) - 1;

/// One end of a message. On a window's communicator it is a signal of post-start-complete-wait synchronization.
struct Transfer {
    enum State : std::uint8_t {
        posted,  // a receive that never completed, whose peer is therefore unknown
        message,
        probe,  // looks at the next message without receiving it
        cancelled,
    };

    StepIndex start;  // the call that starts the send or posts the receive
    StepIndex done;   // the call that completes it, or no_step
    RankId peer;
    CommId communicator;
    std::uint32_t tag;
    std::uint32_t record_offset;  // from the start's enter to the send record; from the receive record to done's leave
    std::uint64_t bytes : 38;
    std::uint64_t state : 2;
    std::uint64_t start_thread : 12;  // in Rank::threads
    std::uint64_t done_thread : 12;
};
static_assert(sizeof(Transfer) == 32);

/// The tags of signals on a window.
inline constexpr std::uint32_t window_posted_tag = 0;
inline constexpr std::uint32_t window_completed_tag = 1;

/// Whom the members of a collective cannot do without.
enum class Pattern : std::uint8_t {
    independent,  // nobody, as far as the trace tells: handle creation, unknown neighbours
    barrier,
    all_to_all,
    sparse,  // all to all, but a pair may have nothing to exchange: Alltoallv and Alltoallw
    one_to_all,
    all_to_one,
    scan,
    loose,              // may wait for all members or for none: collective file calls, window creation
    neighbours,         // its sources in the communicator's topology: Neighbor_allgather(v) and Neighbor_alltoall
    sparse_neighbours,  // the same, but a pair may have nothing to exchange
};

constexpr bool is_among_neighbours(Pattern pattern) {
    return pattern == Pattern::neighbours || pattern == Pattern::sparse_neighbours;
}

/// One rank's part in a collective operation.
struct Collective {
    Time begin;         // the begin record, or the enter of the call that starts a nonblocking one
    Time waiting_from;  // the begin record, or the enter of the call that completes a nonblocking one
    Time end;           // the end record
    std::uint64_t bytes_sent;
    StepIndex start;
    StepIndex done;       // no_step if it never completed
    CommId communicator;  // none if it is not known
    RankId root;          // none unless this rank knows one
    std::uint16_t start_thread;
    std::uint16_t done_thread;
    Pattern pattern;
    bool receives;
    bool nonblocking;
};

/// From asking for a lock on a window to giving it up.
struct LockEpoch {
    StepIndex lock;
    StepIndex unlock;
    CommId window;
    RankId target;  // none for all members
    std::uint16_t lock_thread;
    std::uint16_t unlock_thread;
    bool exclusive;
};

/// Something that a thread did in an OpenMP team or to a lock.
struct TeamEvent {
    enum class Kind : std::uint8_t { fork, join, begin, end, barrier, acquire, release };

    Time time;
    StepIndex step;    // that it was in until then; for a barrier, the first step of that
    std::uint32_t id;  // of the team that begins, or of the lock
    std::uint16_t thread;
    Kind kind;
};

/// A time at which all threads of a team were at the same point: a fork, or the opening of a barrier.
struct TeamSync {
    Time time;
    ThreadId master;  // for a worker at a fork; else none
};

/// A step that holds only failed Test or Iprobe calls.
struct Poll {
    StepIndex step;
    std::uint32_t calls;
    Duration between_calls;  // the program's own work, in a step that stands for several calls
};

/// A kernel region. They are in the order of their begins, and nest.
struct KernelSpan {
    Time begin;
    Time end;
    RegionId region;
    std::uint32_t depth;  // how many others enclose it
};

/// What a sample found running.
struct SampledCode {
    ContextId stack;  // none if it has none
    StringId leaf;    // a code address or a name, below the stack; none if the stack ends in it

    std::uint64_t key() const { return std::uint64_t{number(stack)} << 32 | number(leaf); }
};

/// A parameter event, such as a CPU sample or a page fault.
struct Instant {
    Time time;
    std::uint64_t value;
    ParameterId parameter;
    std::uint32_t first_attribute;  // in Thread::instant_attributes
    std::uint8_t attributes;
    bool is_string;                       // the value is a StringId
    bool stack_has_leaf = false;          // the innermost frame of `stack` stands for the value
    TriggerId trigger = none<TriggerId>;  // of a sample that a counter triggered, which stands for no known time
    ContextId stack = none<ContextId>;    // of a sample

    StringId string() const { return static_cast<StringId>(value); }
    SampledCode code() const { return {stack, stack_has_leaf ? none<StringId> : string()}; }
};

/// An unsigned integer attribute of an instant.
struct InstantAttribute {
    std::uint64_t value;
    AttributeId attribute;
};

struct CounterValue {
    Time time;
    double value;
    CounterId counter;
};

/// An operation that a call was still waiting for when its rank ended.
struct Awaited {
    enum class Operation : std::uint8_t { send, receive, collective };

    Operation operation;
    CommId communicator;  // none if it is not known
    RankId peer;          // none for any
    std::uint32_t tag;    // UINT32_MAX for any
};

/// What the trace says must be added to a thread's clock at some time.
struct ClockOffset {
    Time time;
    Duration offset;
};

enum class WaitKind : std::uint8_t {
    late_sender,
    late_receiver,
    wait_at_barrier,
    wait_at_nxn,
    late_broadcast,
    early_reduce,
    early_scan,
    wait_at_finalize,
    wait_in_probe,
    nonblocking_collective,
    polling,
    rma_wait,
    io_wait,
    late_neighbour,
    deadlock,
    unfinished,
    gpu_wait,
    omp_barrier,
    omp_lock,
    omp_task,
    wait_for_data,
    wait_for_room,
    wait_outside,
    wait_for_child,
    wait_for_thread,
    wait_for_lock,
    wait_for_signal,
    idle,  // for work. The critical path follows it, but it is no lost time.
};
inline constexpr std::size_t wait_kind_count = static_cast<std::size_t>(WaitKind::idle) + 1;

/// In a blocking call of the C library.
constexpr bool is_outside_mpi(WaitKind kind) {
    return kind >= WaitKind::wait_for_data && kind <= WaitKind::idle;
}

/// For those who do a part of the waiter's own work, and not for a peer.
constexpr bool is_among_threads(WaitKind kind) {
    return kind >= WaitKind::omp_barrier && (kind < WaitKind::wait_for_data || kind > WaitKind::wait_outside);
}

/// Time that a call spent waiting. A step has at most one.
struct Wait {
    Time begin;
    Time end;
    Duration amount;  // end - begin, except for polling
    StepIndex step;
    NodeId node;
    ThreadId cause;  // who ended it; none if nobody did, and for polling whose cause is not known
    StepIndex cause_step;
    CommId communicator;  // none at MPI_Finalize, and without a cause
    WaitKind kind;
    bool joins_all;    // at `end`, all members of the communicator have met
    bool wrong_order;  // an earlier message of the same sender was left for a later receive
};
static_assert(sizeof(Wait) == 48);

/// A step that could not end before another thread had reached some point, whether it had to wait for that or not.
struct Link {
    Time time;  // when the cause reached that point
    Time from;  // when the step began to depend on it
    StepIndex step;
    ThreadId cause;
    StepIndex cause_step;  // no_step for the step that holds `time`
    bool starts;           // the thread did not exist until then, or was idle
};

/// Waiting that some work caused.
struct DelayCost {
    Duration short_term = 0;      // of those who waited for it
    Duration long_term = 0;       // of those who in turn waited for them
    Duration at_collectives = 0;  // the part of both that began with a wait at a collective

    Duration total() const { return short_term + long_term; }
};

}  // namespace analyzer
