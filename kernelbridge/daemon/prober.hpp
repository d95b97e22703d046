// The part of mpirecordd that opens uprobes. That takes CAP_SYS_ADMIN, so it is a process of its own, and the rest of
// the daemon does without.
#pragma once

#include <sys/types.h>

#include <functional>

#include "kernelbridge/daemon/options.hpp"
#include "support/file.hpp"

namespace kernelbridge::daemon {

class Prober {
public:
    /// Refuses every client.
    Prober() = default;
    /// Forks. The child calls `drop_privileges` before it hears anyone, and ends with this object.
    Prober(const Options& options, const std::function<void()>& drop_privileges);
    ~Prober();

    /// Passes on the connection of a client that has been admitted. Throws a Refusal.
    void take_over(int client) const;

private:
    pid_t process_ = 0;
    support::Descriptor channel_;
};

}  // namespace kernelbridge::daemon
