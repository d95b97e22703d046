#include "kernelbridge/sample_bursts.hpp"

#include <algorithm>
#include <ctime>

namespace kernelbridge {

void SampleBursts::count(Bytes record) {
    constexpr unsigned kind_of_switch = PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    const auto header = load<perf_event_header>(record, 0);
    if (header.type == PERF_RECORD_SWITCH && (header.misc & kind_of_switch) == PERF_RECORD_MISC_SWITCH_OUT) ++sleeps_;
}

void SampleBursts::adapt(std::int64_t time) {
    // Code that follows a storm is seen late, so a program whose storms take turns with other work is left alone.
    constexpr std::int64_t window = 40'000'000, shortest_storm = 250'000'000, longest_between_sleeps = 200'000;
    if (time - window_begin_ >= window) {
        if (sleeps_ * longest_between_sleeps < time - window_begin_) last_calm_ = time;
        window_begin_ = time;
        sleeps_ = 0;
    }
    const bool is_storm = window_begin_ - last_calm_ >= shortest_storm;
    if (is_storm && !is_bursting_ && sampler_.stop()) {
        is_bursting_ = true;
        sampled_until_ = user_time();
    } else if (!is_storm && is_bursting_) {
        is_bursting_ = false;
        sampler_.restart();
    } else if (is_bursting_) {
        start_burst_if_due();
    }
}

void SampleBursts::start_burst_if_due() {
    constexpr std::int64_t samples_in_burst = 4, times_as_fast = 32, shortest_period = 100'000;
    if (user_time() - sampled_until_ < samples_in_burst * period_) return;
    sampled_until_ += samples_in_burst * period_;
    sampler_.take(samples_in_burst, std::max(period_ / times_as_fast, std::min(period_, shortest_period)));
}

/// Samples do not reach the kernel. The clock's number is made as pthread_getcpuclockid does.
std::int64_t SampleBursts::user_time() const {
    constexpr unsigned user_time_of_a_thread = 5;
    timespec time{};
    clock_gettime(static_cast<clockid_t>(~static_cast<unsigned>(thread_) << 3U | user_time_of_a_thread), &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace kernelbridge
