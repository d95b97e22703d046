#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <vector>

namespace pmpi {

/// Finds the process's threads that work, for they may never call the recorder: OpenMP workers, thread pools.
/// Libraries keep many threads that only sleep, and those are not worth a location.
class WorkerThreads {
public:
    struct Changes {
        std::vector<pid_t> working;  // each thread is here once, when it is first seen to use CPU time
        std::vector<pid_t> ended;    // of those
    };

    Changes look();

    /// Programs mostly start their threads together, and soon after MPI.
    bool expects_more() const { return eager_looks_ > 0; }

private:
    static constexpr int most_eager_looks = 12;

    struct Known {
        std::uint64_t cpu_time = 0;
        bool working = false;
    };

    std::map<pid_t, Known> known_;
    int eager_looks_ = most_eager_looks;
    bool first_look_ = true;
};

/// Whether the process has a thread that is neither its first nor the recorder's.
bool program_has_other_threads();

}  // namespace pmpi
