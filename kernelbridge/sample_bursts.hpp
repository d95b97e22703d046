#pragma once

#include <cstdint>

#include "kernelbridge/sampler.hpp"

namespace kernelbridge {

/// The kernel stops and starts a sampler's timer at each context switch, which takes microseconds in a virtual machine.
/// So a thread that keeps going to sleep many thousand times a second gets its samples in short bursts, and the timer
/// is off in between. It gets as many as it would have had.
class SampleBursts {
public:
    SampleBursts(Sampler& sampler, pid_t thread, std::int64_t period)
        : sampler_(sampler), thread_(thread), period_(period) {}

    /// Any record of the ring that has the thread's context switches.
    void count(Bytes record);
    /// After each reading of that ring.
    void adapt(std::int64_t time);

private:
    void start_burst_if_due();
    std::int64_t user_time() const;

    Sampler& sampler_;
    pid_t thread_;
    std::int64_t period_;
    std::int64_t window_begin_ = 0;
    std::int64_t sleeps_ = 0;  // in that window
    std::int64_t last_calm_ = 0;
    bool is_bursting_ = false;
    std::int64_t sampled_until_ = 0;  // in the thread's user time
};

}  // namespace kernelbridge
