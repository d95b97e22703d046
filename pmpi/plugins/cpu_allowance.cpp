#include "pmpi/plugins/cpu_allowance.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "pmpi/core/clock.hpp"

namespace pmpi {

CpuAllowance::Member::Member(CpuAllowance& allowance) : allowance_(allowance) {
    clockid_t clock{};
    pthread_getcpuclockid(pthread_self(), &clock);
    const std::lock_guard lock(allowance_.mutex_);
    entry_ = allowance_.threads_.insert(allowance_.threads_.end(), {gettid(), clock, 0});
}

CpuAllowance::Member::~Member() {
    const std::lock_guard lock(allowance_.mutex_);
    allowance_.threads_.erase(entry_);
}

void CpuAllowance::enforce() {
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

}  // namespace pmpi
