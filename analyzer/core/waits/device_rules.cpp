// When the host waits for a GPU, and what a stream waits for.
#include "analyzer/core/waits/dependency.hpp"
#include "analyzer/model/devices.hpp"

namespace analyzer {
namespace {

void add_device_dependencies(const Trace& trace, const Rank& rank, const DeviceWork& work, Matches& found) {
    using Kind = DeviceLink::Kind;
    std::vector<Timeline> timelines = timelines_of(rank);
    for (const DeviceLink& link : work.links) {
        Timeline& waiter = timelines[link.to.thread];
        const Call to = waiter.call(link.to.step);
        Timeline& giver = timelines[link.from.thread];
        if (giver.size() == 0) continue;
        const Call from = giver.call(link.kind == Kind::unseen_launch ? giver.step_at(to.enter) : link.from.step);
        if (link.kind == Kind::wait) {
            found.link(WaitKind::gpu_wait, to, {from.thread, from.step, std::min(from.leave, to.leave)});
            continue;
        }
        // What is left of the pause before an operation, once all that it needs is there, is the latency of its start.
        const StepIndex pause = link.to.step - 1;
        if (trace.region_of(waiter.path(pause)).does == Does::on_device) continue;
        const Time ready = link.kind == Kind::blocking_launch ? from.enter : from.leave;
        found.start(waiter.start(pause), {from.thread, from.step, std::min(ready, to.enter)});
    }
}

}  // namespace

Matcher device_matcher(const Trace& trace) {
    return [&trace](Rank& rank, Matches& found) {
        if (const DeviceWork* work = rank.parts.find<DeviceWork>()) add_device_dependencies(trace, rank, *work, found);
    };
}

}  // namespace analyzer
