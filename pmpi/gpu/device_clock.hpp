#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>

namespace pmpi::gpu {

/// Maps a device's clock to the host's, from device times that are known to lie between two times of the host. The
/// offset moves only as far as each such pair demands. So it follows a drift, and stays 0 where the clocks are one.
class DeviceClock {
public:
    /// What to add to the device's times near `device_time`, modulo 2^64.
    std::uint64_t offset(std::uint64_t device_time, std::uint64_t before, std::uint64_t after) {
        const std::lock_guard lock(mutex_);
        const auto least = static_cast<std::int64_t>(before - device_time);
        const auto most = std::max(least, static_cast<std::int64_t>(after - device_time));
        // A call may block for long after the device has seen it, so the first guess is its begin.
        offset_ = !is_known_ && offset_ > most ? least : std::clamp(offset_, least, most);
        is_known_ = true;
        return static_cast<std::uint64_t>(offset_);
    }

private:
    std::mutex mutex_;
    std::int64_t offset_ = 0;
    bool is_known_ = false;
};

}  // namespace pmpi::gpu
