#include "pmpi/gpu/order.hpp"

#include <algorithm>
#include <utility>

namespace pmpi::gpu {

void Order::add(Launches& to, const Launches& more) {
    to.insert(to.end(), more.begin(), more.end());
    std::sort(to.begin(), to.end());
    to.erase(std::unique(to.begin(), to.end()), to.end());
    if (to.size() > most_launches) to.erase(to.begin(), to.end() - most_launches);
}

void Order::set_event(Handle event, Launches launches) {
    if (event == nullptr) return;
    if (events_.size() == remembered_events) older_events_ = std::exchange(events_, {});
    events_[event] = std::move(launches);
}

Launches Order::of_events(std::span<const Handle> events) const {
    Launches all;
    for (const Handle event : events) {
        if (const auto found = events_.find(event); found != events_.end()) {
            add(all, found->second);
        } else if (const auto older = older_events_.find(event); older != older_events_.end()) {
            add(all, older->second);
        }
    }
    return all;
}

Launches Order::launch(const Queue& queue, Launch number, std::span<const Handle> after, Handle event) {
    State& state = queues_[queue.handle];
    state.context = queue.context;
    Launches follows = of_events(after);
    add(follows, state.fence);
    if (queue.in_order) {
        state.fence = {number};
    } else {
        add(state.unfenced, {number});
    }
    set_event(event, {number});
    return follows;
}

void Order::mark(const Queue& queue, std::span<const Handle> after, Handle event, bool is_barrier) {
    State& state = queues_[queue.handle];
    state.context = queue.context;
    Launches marked = after.empty() ? state.unfenced : of_events(after);
    add(marked, state.fence);
    if (queue.in_order || is_barrier) state.fence = marked;
    if (is_barrier && after.empty()) state.unfenced.clear();
    set_event(event, std::move(marked));
}

Launches Order::finish_queue(Handle queue) {
    const auto found = queues_.find(queue);
    if (found == queues_.end()) return {};
    Launches all = std::exchange(found->second.unfenced, {});
    add(all, found->second.fence);
    return all;
}

Launches Order::finish_context(Handle context) {
    Launches all;
    std::erase_if(queues_, [&](const auto& queue) {
        if (queue.second.context == context) add(all, queue.second.fence);
        return queue.second.context == context;
    });
    return all;
}

}  // namespace pmpi::gpu
