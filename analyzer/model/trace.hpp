// A trace in memory, partitioned by rank.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <type_traits>
#include <vector>

#include "analyzer/base/team/mail.hpp"
#include "analyzer/model/anomalies.hpp"
#include "analyzer/model/definitions.hpp"
#include "analyzer/model/parts.hpp"

namespace analyzer {

/// All columns are in the order of time.
struct Thread {
    ThreadId id{};
    std::uint64_t events = 0;

    /// Step i lasts from times[i] to times[i + 1], so there is one more time than steps, unless both are empty.
    /// Timeline reads them.
    Column<Time> times;
    Column<Step> steps;
    IdVector<NodeId, PathId> paths;
    Column<Poll> polls;

    Column<KernelSpan> kernel_spans;
    Column<Instant> instants;
    Column<InstantAttribute> instant_attributes;
    Column<CounterValue> counter_values;
    Column<Time> event_times;  // kept only to count the events of a window
    std::vector<ClockOffset> clock_offsets;

    StepIndex after_init = no_step;  // the step that follows MPI_Init
    StepIndex finalize = no_step;
    StepIndex last_call = no_step;      // the last MPI call
    bool last_call_unfinished = false;  // the thread ended inside it
    std::vector<Awaited> awaited;
    bool is_worker = false;  // in an OpenMP team that another thread forked
    /// It waits for other threads or is waited for, and does not itself decide when its rank ends.
    bool is_helper = false;
    /// In a rank without MPI calls, the threads that enter regions stand in for those that would make them.
    bool stands_in = false;
    bool is_stood_in_for = false;  // a first thread that enters no region, while others do

    /// From the stage endings/: how it waited in its last call, if that never returned for want of another rank.
    std::optional<WaitKind> last_wait;

    /// From the stage waits/. Once the critical path is known, they are cut to the window.
    Column<Wait> waits;
    Column<TeamSync> team_syncs;
    Column<Link> links;
    bool has_starter = false;  // the first of `links` starts it
    /// From the stage path/: when this thread is on the critical path, inside the window.
    Column<Interval> critical_path;
    /// From the stage delay/; empty if the thread delayed nobody.
    IdVector<NodeId, DelayCost> delay_costs;

    /// Whether it is the first of its rank, calls MPI, or stands in for such a thread.
    bool acts_for_rank(const Definitions& definitions) const {
        return !steps.empty() &&
               (last_call != no_step || stands_in || (definitions.index_in_rank(id) == 0 && !is_stood_in_for));
    }
    /// Whether the analysis follows it.
    bool takes_part(const Definitions& definitions) const {
        return is_worker || is_helper || acts_for_rank(definitions);
    }
    /// Whether all that is known of it comes from the kernel.
    bool is_only_observed(const Definitions& definitions) const {
        return steps.size() == 1 && !is_helper && definitions.index_in_rank(id) > 0 &&
               definitions.threads[id].runs_on_cpu && (!instants.empty() || !kernel_spans.empty());
    }
    /// From its first event to its last.
    Interval extent() const { return times.empty() ? Interval{} : Interval{times.at(0), times.at(times.size() - 1)}; }
    /// The end of its MPI_Init, unless the trace shows who started it; or else its first event.
    Time start() const { return after_init == no_step || has_starter ? extent().begin : times.at(after_init); }
    PathId path_of(StepIndex step) const { return paths[steps.at(step).node()]; }
};

/// Operations are in the order in which they were started, by whichever thread.
struct Rank {
    RankId id{};
    std::vector<Thread> threads;
    Column<Transfer> sends;
    Column<Transfer> receives;
    Column<Collective> collectives;
    Column<LockEpoch> locks;
    Column<TeamEvent> team_events;
    RankParts parts;
    Anomalies anomalies;

    ThreadId thread_id(std::uint32_t index) const { return static_cast<ThreadId>(number(threads[0].id) + index); }
    Thread& thread(ThreadId thread) { return threads[number(thread) - number(threads[0].id)]; }
    const Thread& thread(ThreadId thread) const { return threads[number(thread) - number(threads[0].id)]; }
};

struct Trace {
    const Team& team;
    Definitions definitions{};
    IdVector<PathId, CallPath> paths{};  // a parent comes before its children
    std::vector<Rank> ranks{};           // this process's share
    Anomalies anomalies{};               // of the whole trace; only the leader's are reported

    /// For each rank that has neighbourhood collectives on a communicator: the positions of its sources, ascending.
    std::map<std::pair<CommId, RankId>, std::vector<std::uint32_t>> sources{};

    /// Both are set once the clocks are synchronized. Reports count time from extent.begin.
    Interval extent{};  // from the first event to the last
    Interval window{};  // what --from and --to leave of it

    std::size_t rank_count() const { return definitions.ranks.size(); }
    /// How many waits this process holds.
    std::uint64_t wait_count() const;
    const Region& region_of(PathId path) const { return definitions.regions[paths[path].region]; }
};

/// Calls `work(rank)` for this process's ranks, on all its threads.
template <class SomeTrace, class Work>
void each_rank(SomeTrace& trace, Work work) {
    trace.team.parallel(trace.ranks.size(), [&](std::size_t at) { work(trace.ranks[at]); });
}

/// Collective. `compute(rank)` for every rank of the trace, on every process. The values must be trivially copyable.
template <class SomeTrace, class Compute>
auto per_rank(SomeTrace& trace, Compute compute) {
    using Value = decltype(compute(trace.ranks[0]));
    static_assert(!std::is_same_v<Value, bool>, "threads cannot share a vector<bool>");
    std::vector<Value> mine(trace.ranks.size());
    trace.team.parallel(mine.size(), [&](std::size_t at) { mine[at] = compute(trace.ranks[at]); });
    return trace.team.all_gather(std::move(mine));
}

/// Collective. The rows that `compute(rank, std::vector<Row>&)` adds, in the order of the ranks, on the leader.
template <class Row, class SomeTrace, class Compute>
std::vector<Row> gather_rows(SomeTrace& trace, Compute compute) {
    std::vector<std::vector<Row>> parts(trace.ranks.size());
    trace.team.parallel(parts.size(), [&](std::size_t at) { compute(trace.ranks[at], parts[at]); });
    std::size_t count = 0;
    for (const std::vector<Row>& part : parts) count += part.size();
    std::vector<Row> rows;
    rows.reserve(count);
    for (std::vector<Row>& part : parts) {
        rows.insert(rows.end(), part.begin(), part.end());
        part = std::vector<Row>();
    }
    return trace.team.gather(std::move(rows));
}

/// Collective. Delivers what `post(rank, Outbox<T>&)` posts for each rank.
template <class T, class Post>
void send_from_each_rank(const Trace& trace, Mail<T>& mail, Post post) {
    each_rank(trace, [&](const Rank& rank) {
        Outbox outbox(mail, rank.id);
        post(rank, outbox);
        outbox.close();
    });
    mail.deliver();
}

/// Replaces every time of a rank by `corrected(thread, time)`, which must not decrease as the time grows.
/// Calls come a column at a time, so mostly with ascending times. Use it before waits are found.
void retime(Rank& rank, const CorrectedTime& corrected);

}  // namespace analyzer
