// How busy the GPUs were, and what the host did while they were not. A rank's streams count as one device.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/core/path/critical_path.hpp"

namespace analyzer {

struct RankDevice {
    bool is_used = false;
    Duration busy = 0;  // with a kernel or a copy, inside the window
    // These two are inside the critical path's interval.
    Duration busy_in_run = 0;
    Duration computing_in_run = 0;
    std::uint64_t launches = 0;  // as in DeviceWork
    std::uint64_t synced_launches = 0;
};

/// The kernels or the copies of one name that a rank launched from one call path.
struct LaunchRow {
    RankId rank;
    PathId path;    // on the stream
    PathId launch;  // none if it is not known
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    Duration time = 0;
    Duration alone = 0;  // of copies: inside the run, while no kernel ran
    Interval longest{};
};

/// Time after the first kernel in which the device had nothing to do, and the thread that launched its next work was
/// in one call path. Waiting for other ranks is left out.
struct StarvationRow {
    ThreadId thread;
    PathId path;
    Duration time = 0;
    Interval longest{};
};

/// The samples in that time.
struct StarvationSamples {
    PathId path;
    SampledCode code;
    std::uint64_t count = 0;
};

struct DeviceUse {
    IdVector<RankId, RankDevice> ranks;  // empty for a trace without streams
    std::vector<LaunchRow> launches;
    std::vector<StarvationRow> starvation;
    std::vector<StarvationSamples> samples;

    /// Over the ranks that use a device:  parallel = load_balance * copies * orchestration
    struct Efficiency {
        double parallel = 1;       // mean time in kernels / length of the run
        double load_balance = 1;   // mean / largest time in kernels
        double copies = 1;         // largest time in kernels / largest busy time
        double orchestration = 1;  // largest busy time / length of the run
    } efficiency;
};

/// Collective. The rows are the leader's.
DeviceUse measure_device_use(const Trace& trace, const CriticalPath& path);

}  // namespace analyzer
