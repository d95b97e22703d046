#include "analyzer/analyses/events/call_walk.hpp"

namespace analyzer {

CallParts call_parts(const Trace& trace) {
    CallParts parts;
    for (const CallPath& path : trace.paths) {
        const CallPart above = path.parent == none<PathId> ? CallPart{} : parts[path.parent];
        CallPart part{none<PathId>, above.is_nested || above.call != none<PathId>};
        if (trace.definitions.regions[path.region].is_call())
            part.call = path.leads_to == none<RegionId> ? parts.next_id() : path.parent;
        parts.add(part);
    }
    return parts;
}

CallWalk::CallWalk(const Thread& thread, const CallParts& parts, Interval window, Time from, std::size_t buffer_size)
    : thread_(thread),
      parts_(parts),
      window_(window),
      timeline_(thread, buffer_size),
      polls_(thread.polls, buffer_size) {
    if (from == earliest_time) return;
    next_ = timeline_.step_at(from - 1);
    while (next_ > 0 && continues_a_call(timeline_.step(next_))) --next_;
    next_poll_ = polls_.partition_point(0, [&](const Poll& poll) { return poll.step < next_; });
}

/// A call that others are nested in ends with the last step that returns to it. Those others have paths with later
/// numbers than its own, and the calls around it have earlier ones.
void CallWalk::add_later_steps(WalkedCall& call) {
    for (StepIndex at = call.step + 1; at < timeline_.size(); ++at) {
        const Step step = timeline_.step(at);
        const CallPart part = part_of(step);
        if (part.call > call.path && part.is_nested) continue;
        if (part.call != call.path || step.entered != 0) return;
        call.interval.end = timeline_.end_of(at);
        call.time += Interval{timeline_.begin_of(at), call.interval.end}.within(window_).length();
    }
}

void CallWalk::add_polls(WalkedCall& call) {
    while (next_poll_ < polls_.size() && polls_[next_poll_].step < call.step) ++next_poll_;
    if (next_poll_ == polls_.size() || polls_[next_poll_].step != call.step) return;
    const Poll& poll = polls_[next_poll_];
    call.calls = std::max<std::uint32_t>(1, poll.calls);
    call.between_calls = std::clamp<Duration>(poll.between_calls, 0, std::max<Duration>(0, call.interval.length()));
    call.poll = next_poll_;
}

}  // namespace analyzer
