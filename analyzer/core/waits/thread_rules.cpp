// When a thread waits for another of its rank.
#include <tuple>

#include "analyzer/core/match/teams.hpp"
#include "analyzer/core/waits/dependency.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind incomplete_barriers{
    "incomplete_thread_barriers", Severity::warning,
    "OpenMP barriers lack some threads of their team, so the waiting for those is not known."};

struct Noted {
    TeamSync sync;
    ThreadId thread;
};

bool in_order(const Noted& a, const Noted& b) {
    return std::tie(a.thread, a.sync.time) < std::tie(b.thread, b.sync.time);
}

class ThreadRules {
public:
    ThreadRules(const Trace& trace, Rank& rank, Matches& found)
        : trace_(trace), rank_(rank), found_(found), timelines_(timelines_of(rank)) {}

    void fork(const CallStart& fork, const Call& idle) {
        // A worker that comes straight from its last barrier did not wait for the master.
        const bool was_idle = idle.enter < fork.enter || idle.step == 0;
        noted_.add({{fork.enter, was_idle ? fork.thread : none<ThreadId>}, idle.thread});
        noted_.add({{fork.enter, none<ThreadId>}, fork.thread});
    }

    void barrier(std::span<const Arrival> arrivals, const Arrival& latest) {
        const auto earlier = [](const Arrival& a, const Arrival& b) { return a.first.enter < b.first.enter; };
        const Call& last_to_come = std::max_element(arrivals.begin(), arrivals.end(), earlier)->first;
        for (const Arrival& arrival : arrivals) {
            Timeline& timeline = timelines_[trace_.definitions.index_in_rank(arrival.first.thread)];
            noted_.add({{latest.last.enter, none<ThreadId>}, arrival.first.thread});
            const PathId barrier = timeline.path(arrival.first.step);
            if (trace_.region_of(barrier).construct != Construct::barrier) continue;
            // Until a task comes, the thread waits for the one that makes them, which is taken to be the last to come.
            for (StepIndex step = arrival.first.step; step < arrival.last.step; ++step) {
                const Call idle = timeline.call(step);
                if (timeline.path(step) != barrier || idle.leave - idle.enter < shortest_task_wait) continue;
                const bool is_known = last_to_come.thread != idle.thread && last_to_come.enter > idle.enter;
                propose(WaitKind::omp_barrier, idle,
                        is_known ? CallStart{last_to_come.thread, last_to_come.step, idle.leave}
                                 : CallStart{none<ThreadId>, no_step, idle.leave});
            }
            propose(WaitKind::omp_barrier, arrival.last, latest.last.start());
        }
    }

    void propose(WaitKind kind, const Call& call, const CallStart& cause) {
        if (cause.enter > call.enter) found_.add(kind, call, cause);
    }

    void finish() {
        noted_.drain([&](const Noted& noted) { rank_.thread(noted.thread).team_syncs.push_back(noted.sync); });
        for (Thread& thread : rank_.threads) thread.team_syncs.seal();
    }

private:
    const Trace& trace_;
    Rank& rank_;
    Matches& found_;
    std::vector<Timeline> timelines_;
    Sorter<Noted, decltype(&in_order)> noted_{in_order};
};

void add_team_dependencies(const Trace& trace, Rank& rank, Matches& found) {
    if (rank.team_events.empty()) return;
    ThreadRules rules(trace, rank, found);
    const TeamVisitor visitor{
        [&](const CallStart& fork, const Call& idle) { rules.fork(fork, idle); },
        [&](std::span<const Arrival> arrivals, const Arrival& latest) { rules.barrier(arrivals, latest); },
        [&](const CallStart& release, const Call& asking) { rules.propose(WaitKind::omp_lock, asking, release); },
        [&](const CallStart& end, const Call& waiting) { rules.propose(WaitKind::omp_task, waiting, end); }};
    rank.anomalies.add(incomplete_barriers, match_teams(trace, rank, visitor));
    rules.finish();
}

}  // namespace

Matcher openmp_matcher(const Trace& trace) {
    return [&trace](Rank& rank, Matches& found) { add_team_dependencies(trace, rank, found); };
}

}  // namespace analyzer
