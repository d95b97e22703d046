#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <list>
#include <mutex>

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
        explicit Member(CpuAllowance& allowance);
        Member(const Member&) = delete;
        Member& operator=(const Member&) = delete;
        ~Member();

    private:
        CpuAllowance& allowance_;
        std::list<Thread>::iterator entry_;
    };

    /// To be called a few times a second.
    void enforce();

private:
    std::mutex mutex_;
    std::list<Thread> threads_;
    std::int64_t saved_ = burst;
    std::uint64_t last_look_ = 0;
};

}  // namespace pmpi
