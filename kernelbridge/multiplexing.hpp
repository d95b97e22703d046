// Estimates the total of an event that shares a hardware counter with others.
#pragma once

#include <cstdint>

namespace kernelbridge {

/// perf_event says how long an event was enabled, and for how much of that it had a counter. Scaling the whole count by
/// that ratio gives totals that can fall, and mixes the phases of a run. So each increase is scaled by itself, and time
/// without a counter goes on at the last rate.
class Multiplexed {
public:
    std::int64_t total(std::uint64_t count, std::uint64_t enabled, std::uint64_t running) {
        if (running > running_) rate_ = static_cast<double>(count - count_) / static_cast<double>(running - running_);
        const std::uint64_t unseen =
            enabled - enabled_ > running - running_ ? enabled - enabled_ - (running - running_) : 0;
        estimated_ += rate_ * static_cast<double>(unseen);
        count_ = count;
        enabled_ = enabled;
        running_ = running;
        return static_cast<std::int64_t>(count) + static_cast<std::int64_t>(estimated_);
    }

private:
    std::uint64_t count_ = 0;
    std::uint64_t enabled_ = 0;
    std::uint64_t running_ = 0;
    double rate_ = 0;
    double estimated_ = 0;
};

}  // namespace kernelbridge
