#pragma once

#include <pthread.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <list>
#include <mutex>
#include <utility>

#include "pmpi/core/clock.hpp"

namespace pmpi {

/// Keeps a plugin's threads from taking the rank's core. They start at the rank's priority, so that a timer is on time.
/// Once they have used more than their share, they get the lowest, which the kernel does not let them give back.
class CpuAllowance {
    struct Thread {
        pid_t id;
        clockid_t clock;
        std::uint64_t used;
    };

public:
    /// They may use 1 in this many nanoseconds, and save up to `burst`.
    static constexpr std::int64_t share = 20;
    static constexpr std::int64_t burst = 250'000'000;

    /// The calling thread is counted while this lives.
    class Member {
    public:
        explicit Member(CpuAllowance& allowance) : allowance_(allowance) {
            clockid_t clock{};
            pthread_getcpuclockid(pthread_self(), &clock);
            const std::lock_guard lock(allowance_.mutex_);
            entry_ = allowance_.threads_.insert(allowance_.threads_.end(), {gettid(), clock, 0});
        }

        Member(const Member&) = delete;
        Member& operator=(const Member&) = delete;

        ~Member() {
            const std::lock_guard lock(allowance_.mutex_);
            allowance_.threads_.erase(entry_);
        }

    private:
        CpuAllowance& allowance_;
        std::list<Thread>::iterator entry_;
    };

    /// To be called a few times a second.
    void enforce() {
        constexpr int lowest_priority = 19;
        const std::lock_guard lock(mutex_);
        const std::uint64_t now = read_clock();
        saved_ += static_cast<std::int64_t>(now - std::exchange(last_look_, now)) / share;
        saved_ = std::min(saved_, burst);
        for (Thread& thread : threads_) {
            const std::uint64_t used = read_clock(thread.clock);
            saved_ -= static_cast<std::int64_t>(used - std::exchange(thread.used, used));
        }
        if (saved_ >= 0) return;
        for (const Thread& thread : threads_) setpriority(PRIO_PROCESS, thread.id, lowest_priority);
    }

private:
    std::mutex mutex_;
    std::list<Thread> threads_;
    std::int64_t saved_ = burst;
    std::uint64_t last_look_ = 0;
};

}  // namespace pmpi
