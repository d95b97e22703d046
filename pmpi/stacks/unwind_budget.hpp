#pragma once

#include <chrono>
#include <ctime>

#include "pmpi/core/guard.hpp"

namespace pmpi {

/// The time that one thread may spend on stacks that are new to it: some at the start, and then a share of all time.
class UnwindBudget {
public:
    bool is_spent() const { return spent_ > at_start + (read(CLOCK_MONOTONIC_COARSE) - begin_) / one_part_in; }

    /// Runs it under `guarded`. Only CPU time counts, so a thread does not lose stacks by sharing its core.
    template <class Work>
    void spend_on(Work work) {
        const std::chrono::nanoseconds before = read(CLOCK_THREAD_CPUTIME_ID);
        guarded(work);
        spent_ += read(CLOCK_THREAD_CPUTIME_ID) - before;
    }

private:
    static constexpr std::chrono::milliseconds at_start{250};
    static constexpr int one_part_in = 100;

    static std::chrono::nanoseconds read(clockid_t clock) {
        timespec time{};
        clock_gettime(clock, &time);
        return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    }

    std::chrono::nanoseconds begin_ = read(CLOCK_MONOTONIC_COARSE);
    std::chrono::nanoseconds spent_{};
};

}  // namespace pmpi
