// What the kernel was doing to a thread at each moment.
#pragma once

#include <functional>
#include <string_view>

#include "analyzer/model/timeline.hpp"

namespace analyzer {

/// Of nested kernel regions the innermost counts, so the states never overlap.
enum class KernelState : std::uint8_t {
    running,
    preempted,  // ready to run, and kept off the CPU
    blocked,
    page_faults,
    interrupts,
    syscalls,
};
inline constexpr std::size_t kernel_state_count = static_cast<std::size_t>(KernelState::syscalls) + 1;

/// Its name in the JSON.
std::string_view key_of(KernelState state);

struct KernelPiece {
    Interval interval;
    KernelState state;
    RegionId detail;  // the system call or interrupt; if blocked, the system call or fault that blocked; or none
    bool begins;      // it is the first piece of its region
};

/// The kernel's part of a trace's definitions.
class KernelVocabulary {
public:
    explicit KernelVocabulary(const Definitions& definitions);

    /// `running` for a region that is not one of ours.
    KernelState state_of(RegionId region) const { return states_[region]; }

    ParameterId page_fault, major_fault, cpu, tracepoint, retransmit, ran_instead, woken_by, block_io, blocked_in;
    AttributeId duration, age, bytes;

private:
    IdVector<RegionId, KernelState> states_;
};

/// An instant, with the interval that it tells of if it is a kernel note.
struct KernelNote {
    Instant instant;
    Interval interval;
    std::uint64_t bytes;
};

/// Visits the instants whose parameter is `wanted`, in the order in which they were written.
void each_kernel_note(const KernelVocabulary& vocabulary, const Thread& thread,
                      const std::function<bool(ParameterId)>& wanted,
                      const std::function<void(const KernelNote&)>& visit);

/// Visits the times when the thread was not just running, in order. The end of a blocked region, from the wake-up
/// on, is time on the run queue and counts as preempted.
void each_kernel_piece(const KernelVocabulary& vocabulary, const Thread& thread,
                       const std::function<void(const KernelPiece&)>& visit);

}  // namespace analyzer
