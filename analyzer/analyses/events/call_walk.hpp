// A thread's MPI calls, one after another, from the steps of its timeline.
#pragma once

#include "analyzer/model/timeline.hpp"

namespace analyzer {

/// How a call path stands to the MPI calls.
struct CallPart {
    PathId call = none<PathId>;  // whose own time this path is
    bool is_nested = false;      // it lies below the path of a call
};
using CallParts = IdVector<PathId, CallPart>;

CallParts call_parts(const Trace& trace);

/// One call, or a run of failed polls that was recorded as one.
struct WalkedCall {
    StepIndex step = 0;
    NodeId node{};
    PathId path{};
    Interval interval;
    Duration time = 0;           // inside the window, without the calls nested in it
    std::uint32_t calls = 1;     // that it stands for
    Duration between_calls = 0;  // which `time` still includes
    std::uint64_t poll = 0;      // in Thread::polls, if it stands for several
};

class CallWalk {
public:
    /// Begins no later than the first call that ends at `from` or after it. The thread must have steps.
    CallWalk(const Thread& thread, const CallParts& parts, Interval window, Time from = earliest_time,
             std::size_t buffer_size = store::block_size);

    /// In the order of their begins. False at the end.
    bool next(WalkedCall& call) {
        for (; next_ < timeline_.size(); ++next_) {
            const Step step = timeline_.step(next_);
            const PathId path = part_of(step).call;
            if (step.entered == 0 || path == none<PathId>) continue;
            const Interval interval{timeline_.begin_of(next_), timeline_.end_of(next_)};
            call = {next_++, step.node(), path, interval, interval.within(window_).length()};
            if (next_ < timeline_.size() && continues_a_call(timeline_.step(next_))) add_later_steps(call);
            if (next_poll_ < polls_.size()) add_polls(call);
            return true;
        }
        return false;
    }

private:
    CallPart part_of(Step step) const { return parts_[thread_.paths[step.node()]]; }
    bool continues_a_call(Step step) const {
        const CallPart part = part_of(step);
        return part.is_nested || (part.call != none<PathId> && step.entered == 0);
    }
    void add_later_steps(WalkedCall& call);
    void add_polls(WalkedCall& call);

    const Thread& thread_;
    const CallParts& parts_;
    Interval window_;
    Timeline timeline_;
    Cursor<Poll> polls_;
    StepIndex next_ = 0;
    std::uint64_t next_poll_ = 0;
};

}  // namespace analyzer
