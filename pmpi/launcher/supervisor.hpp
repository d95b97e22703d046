#pragma once

#include <sys/types.h>

#include <functional>

namespace pmpi {

/// Runs a command as a child, so that there is somebody to finish the trace, and stands in for it meanwhile: signals
/// are passed on, and this process ends in the same way.
class Supervisor {
public:
    /// `become_command` runs in the child, and does not return. Throws std::system_error.
    explicit Supervisor(const std::function<void()>& become_command);

    pid_t command() const { return command_; }
    /// Returns when the command has ended.
    void wait();
    /// Gives the processes that the command left behind a moment to end. Returns whether all have.
    static bool wait_for_orphans();
    [[noreturn]] void end_as_command() const;

private:
    pid_t command_ = 0;
    int status_ = 0;
};

}  // namespace pmpi
