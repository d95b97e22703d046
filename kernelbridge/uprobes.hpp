// Traps in the code of one thread, through the uprobe PMU.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernelbridge/perf.hpp"
#include "probes/calls.hpp"

namespace kernelbridge {

struct UprobeRequest {
    /// Of one message to mpirecordd.
    static constexpr std::size_t most_offsets = 128;

    pid_t thread = 0;
    int file = -1;
    std::span<const std::uint64_t> offsets;
    int group = -1;  // `ProbeCounters::group`, if each hit is to read them
};

/// A disabled event for each offset, opened with this process's own privilege. Throws std::system_error.
std::vector<support::Descriptor> open_uprobes(const UprobeRequest& request);

/// The same, through mpirecordd if that privilege is lacking. Throws std::runtime_error, with cause and cure.
std::vector<support::Descriptor> get_uprobes(const UprobeRequest& request, const std::string& daemon_socket);

/// Cause and cure for the errno of `open_uprobes`.
std::string explain_uprobe_failure(int error);

/// How often an event of `open_uprobes` has been hit, whether or not its ring had room.
std::uint64_t count_hits(int event, bool in_group);

/// The counters that the kernel reads at a hit. PAPI cannot, since no code of ours runs then.
class ProbeCounters {
public:
    static constexpr std::array<std::string_view, std::tuple_size_v<probes::Counts>> names{
        "perf::TASK-CLOCK", "perf::PAGE-FAULTS", "perf::CYCLES", "perf::INSTRUCTIONS"};

    /// Has as many of them, from the first on, as the machine gives. Throws std::runtime_error if that is none.
    explicit ProbeCounters(pid_t thread);

    int group() const { return events_.front().get(); }
    std::size_t size() const { return events_.size(); }

private:
    std::vector<support::Descriptor> events_;
};

/// A uprobe that joins a running group stays idle until the thread's next switch, because the kernel reschedules only
/// the new event's own PMU. This has it reschedule the leader's, by adding another event there for a moment.
void wake_counter_group(pid_t thread);

/// Where one thread's hits arrive.
class HitRing {
public:
    /// Throws std::runtime_error.
    HitRing(pid_t thread, std::size_t size);

    int descriptor() const { return ring_.descriptor(); }
    /// Enables the event.
    bool attach(int event) const { return ring_.attach(event); }

    /// Whether the last `drain` may have missed hits, which the kernel tells only with a later one.
    bool was_full() const { return ring_.was_full(); }

    /// Visits the hits with the ids of their events, which `in_group` must know. Returns how many were dropped.
    std::uint64_t drain(const std::function<bool(std::uint64_t)>& in_group,
                        const std::function<void(std::uint64_t, const probes::Hit&)>& visit);

private:
    Ring ring_;
    std::int64_t time_offset_ = time_namespace_offset();
};

}  // namespace kernelbridge
