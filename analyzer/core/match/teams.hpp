// Finds which threads of a rank met at each fork, barrier and lock.
#pragma once

#include <functional>
#include <span>

#include "analyzer/model/timeline.hpp"

namespace analyzer {

/// One thread's stay in a barrier. Between its steps there, it runs tasks.
struct Arrival {
    Call first;
    Call last;  // from its begin, the thread has nothing more to do
};

struct TeamVisitor {
    /// `idle` is the worker's last step before it began.
    std::function<void(const CallStart& fork, const Call& idle)> fork;
    /// The barrier opened at the begin of `latest.last`.
    std::function<void(std::span<const Arrival> arrivals, const Arrival& latest)> barrier;
    /// `asking` ended when its thread had the lock that another gave up at `release`.
    std::function<void(const CallStart& release, const Call& asking)> lock;
    /// `waiting` is a step in a taskwait, and `end` the last end of a task elsewhere during it, if there is one.
    std::function<void(const CallStart& end, const Call& waiting)> tasks;
};

/// Returns how many barriers lacked some of their team. The calls come in no particular order.
std::uint64_t match_teams(const Trace& trace, const Rank& rank, const TeamVisitor& visitor);

/// A thread that has no task to run for less than this is only looking for the next.
inline constexpr Duration shortest_task_wait = 20'000;

}  // namespace analyzer
