// The kernel's events for one thread.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernelbridge/classes.hpp"
#include "kernelbridge/event.hpp"
#include "kernelbridge/sampler.hpp"

namespace kernelbridge {

struct EventSettings {
    Classes classes = Classes::defaults();
    std::int64_t sample_period = 4'000'000;  // nanoseconds of CPU time; at least `shortest_sample_period`
    std::size_t ring_size = 0;               // bytes; 0 chooses by class
    std::string daemon_socket = {};          // where mpirecordd listens; empty for the usual places
    std::string daemon_program = {};         // mpirecordd, which a process that has the privilege starts for itself
};

inline constexpr std::int64_t shortest_sample_period = 20'000;

/// Any thread may open and use it, one at a time.
class ThreadEvents {
public:
    /// For a thread of this process, or with 0 for the calling one. What cannot be had becomes a warning.
    /// With `stacks`, samples come with copies of the stack, which each `read` hands to it.
    explicit ThreadEvents(const EventSettings& settings, pid_t thread = 0, StackReader* stacks = nullptr);
    ThreadEvents(ThreadEvents&&) noexcept;
    ThreadEvents& operator=(ThreadEvents&&) noexcept;
    ~ThreadEvents();

    /// The classes that are being recorded.
    const Classes& classes() const;

    /// Sentences with cause and cure, each returned once. There can be more after `read` and `finish`.
    std::vector<std::string> take_warnings();

    /// Polls readable once for each quarter of the ring that fills, and POLLHUP after the thread has ended.
    /// It is -1 if nothing is recorded.
    int descriptor() const;
    /// The same for the ring of samples with stacks.
    int sample_descriptor() const;
    /// Null unless samples have stacks.
    Sampler* sampler();

    /// When the thread left its CPU, if the class `sched` shows that it is off it now. Any thread may ask at any time
    /// before `finish`.
    std::optional<std::int64_t> stopped_since() const;

    /// Appends the events up to the time `until`. Over all calls, times never fall and intervals nest; an interval
    /// stays open while the thread is in it. An event that the kernel was still writing comes with the next call,
    /// and so may be a little older than this call's `until`.
    void read(std::int64_t until, std::vector<Event>& events);

    /// The last `read`: also collects what mpirecordd still holds, and closes open intervals at `until`.
    void finish(std::int64_t until, std::vector<Event>& events);

    /// Without the class `syscalls`, a `read` by another thread that finds this one asleep looks up in what. This is
    /// true while a few more such reads would be worth their cost: the thread sleeps much, and has had few.
    bool wants_a_look() const;

    /// The text of an event's `name`.
    std::string_view name(NameId id) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace kernelbridge
