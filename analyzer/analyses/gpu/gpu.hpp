// The kernels and copies of GPUs, added up by name.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/core/profile/devices.hpp"

namespace analyzer {

struct DeviceTotal {
    std::string name;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    Duration time = 0;
    Duration on_path = 0;
};

/// The lists have the longest first. They are the leader's.
struct DeviceTotals {
    std::vector<DeviceTotal> kernels;
    std::vector<DeviceTotal> copies;  // by direction
    DeviceTotal all_kernels;
    DeviceTotal all_copies;
};

/// A finding on GPUs costs at least this part of the run.
inline constexpr double least_device_share = 0.05;

void find_slow_kernels(PatternSearch& search, const DeviceUse& use, const DeviceTotals& totals);
void find_lone_copies(PatternSearch& search, const DeviceUse& use, const DeviceTotals& totals);
void find_starvation(PatternSearch& search, const DeviceUse& use);
void find_launch_overhead(PatternSearch& search, const DeviceUse& use, const DeviceTotals& totals);

}  // namespace analyzer
