// The recorder stamps events in ticks, which are cheap to read, and turns them into nanoseconds in batches.
#pragma once

#include <cstdint>
#include <ctime>
#include <string>

#include "otf2writer/merger.hpp"

namespace pmpi {

using Ticks = std::uint64_t;

inline std::uint64_t read_clock(clockid_t clock = CLOCK_MONOTONIC_RAW) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

/// Whether the kernel's own clock is the CPU's counter, which is then steady and the same on all cores.
extern const bool counter_is_trusted;

[[gnu::always_inline]] inline Ticks read_ticks() {
    if (counter_is_trusted) [[likely]] {
#if defined(__x86_64__)
        return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
        Ticks ticks = 0;
        asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
#endif
    }
    return read_clock();
}

/// The scale through this instant. Its slope is measured over the whole time since the recorder was loaded.
otf2writer::TickScale current_scale();

/// Equal in processes that read the same CLOCK_MONOTONIC_RAW.
std::string clock_identity();

std::string host_name();

}  // namespace pmpi
