// Reading where a thread was at what time.
#pragma once

#include <vector>

#include "analyzer/model/trace.hpp"

namespace analyzer {

/// The enter of a call.
struct CallStart {
    ThreadId thread = none<ThreadId>;
    StepIndex step = no_step;
    Time enter = 0;
};

struct Call {
    ThreadId thread = none<ThreadId>;
    StepIndex step = no_step;
    Time enter = 0;
    Time leave = 0;

    bool exists() const { return step != no_step; }
    CallStart start() const { return {thread, step, enter}; }
};

/// A cursor on one thread's steps. It is fastest when each question is near the last.
class Timeline {
public:
    explicit Timeline(const Thread& thread, std::size_t buffer_size = store::block_size)
        : thread_(&thread), times_(thread.times, buffer_size), steps_(thread.steps, buffer_size) {}

    StepIndex size() const { return steps_.size(); }
    Time begin_of(StepIndex step) { return times_[step]; }
    Time end_of(StepIndex step) { return times_[step + 1]; }
    Step step(StepIndex step) { return steps_[step]; }
    NodeId node(StepIndex step) { return steps_[step].node(); }
    PathId path(StepIndex step) { return thread_->paths[node(step)]; }
    CallStart start(StepIndex step) { return {thread_->id, step, begin_of(step)}; }
    Call call(StepIndex step) {
        return step == no_step ? Call{} : Call{thread_->id, step, begin_of(step), end_of(step)};
    }

    /// The step that holds `time`, or else the nearest. There must be one.
    StepIndex step_at(Time time) {
        hint_ = times_.partition_point(hint_, [&](Time begin) { return begin <= time; });
        return std::clamp<std::uint64_t>(hint_, 1, size()) - 1;
    }

    /// Calls `visit(StepIndex, Interval)` with the part of each step that lies in `interval` and has some length.
    template <class Visit>
    void each_piece(Interval interval, Visit visit) {
        if (size() == 0) return;
        for (StepIndex at = step_at(interval.begin); at < size() && begin_of(at) < interval.end; ++at) {
            const Interval piece = Interval{begin_of(at), end_of(at)}.within(interval);
            if (!piece.empty()) visit(at, piece);
        }
    }

private:
    const Thread* thread_;
    Cursor<Time> times_;
    Cursor<Step> steps_;
    std::uint64_t hint_ = 0;
};

/// A timeline for each of Rank::threads.
inline std::vector<Timeline> timelines_of(const Rank& rank) {
    std::vector<Timeline> timelines;
    timelines.reserve(rank.threads.size());
    for (const Thread& thread : rank.threads)
        timelines.emplace_back(thread, std::max<std::size_t>(1024, store::block_size / rank.threads.size()));
    return timelines;
}

/// It does not exist if the rank never entered MPI_Finalize.
Call finalize_call(const Rank& rank);

struct LatestFinalize {
    CallStart call;     // its step is no_step if no rank got there
    bool by_all_ranks;  // every rank entered MPI_Finalize
};

/// Collective.
LatestFinalize latest_finalize(const Trace& trace);

}  // namespace analyzer
