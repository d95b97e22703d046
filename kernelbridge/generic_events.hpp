// The events that perf_event names in the same way on every CPU, so that counting them needs no table of the CPU.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kernelbridge {

struct GenericEvent {
    std::uint32_t type = 0;  // as in perf_event_attr
    std::uint64_t config = 0;
    std::string description;

    /// The scheduler raises it in kernel mode, so a counter of user mode would stay at 0.
    bool occurs_in_kernel() const;
};

/// Takes libpfm's names, such as perf::TASK-CLOCK, with or without their prefix and in any letter case, and the
/// presets of PAPI that mean the same as a generic event. A name with modifiers, such as ":u", is not found, unless
/// its event occurs in the kernel.
std::optional<GenericEvent> find_generic_event(std::string_view name);

}  // namespace kernelbridge
