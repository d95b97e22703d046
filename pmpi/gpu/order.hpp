// Which launches a GPU's queues and events stand for, as the host sees them.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace pmpi::gpu {

/// The number of a launch. Later launches have higher ones.
using Launch = std::uint64_t;
using Launches = std::vector<Launch>;
/// The driver's own for a queue, a stream, an event or a context.
using Handle = const void*;

struct Queue {
    Handle handle;
    Handle context = nullptr;
    bool in_order = true;
};

/// Markers, barriers and events take no time on a device. So they are resolved here, and a trace has only dependencies
/// between launches. Not thread-safe.
class Order {
public:
    /// Returns what the new work follows. `event` stands for it from now on, unless that is null.
    Launches launch(const Queue& queue, Launch number, std::span<const Handle> after, Handle event);
    /// `event` comes to stand for `after`, or without any for all work of the queue. Later work of the queue follows it
    /// if the queue is in order, or if it `is_barrier`.
    void mark(const Queue& queue, std::span<const Handle> after, Handle event, bool is_barrier);

    Launches of_events(std::span<const Handle> events) const;
    /// These two are for a call that has waited for all that they return.
    Launches finish_queue(Handle queue);
    Launches finish_context(Handle context);

    void forget_queue(Handle queue) { queues_.erase(queue); }

private:
    /// Past this, a set loses its oldest.
    static constexpr std::size_t most_launches = 256;
    /// At least this many of the latest events are remembered, since nothing says when the driver frees one.
    static constexpr std::size_t remembered_events = 1 << 15;

    struct State {
        Handle context = nullptr;
        Launches fence;     // what new work follows
        Launches unfenced;  // launched since, out of order
    };

    static void add(Launches& to, const Launches& more);
    void set_event(Handle event, Launches launches);

    std::unordered_map<Handle, State> queues_;
    std::unordered_map<Handle, Launches> events_;
    std::unordered_map<Handle, Launches> older_events_;
};

}  // namespace pmpi::gpu
