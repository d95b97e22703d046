// Decides what a client may see. Everything here comes from the kernel, never from the client's word.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <cstdint>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.hpp"

namespace kernelbridge::daemon {

/// Its message goes to the client.
class Refusal : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A thread of the client's own process. It holds the thread's directory in /proc, which no later thread with the
/// same id can take over.
class OwnThread {
public:
    /// `id` is the thread's id in the client's PID namespace. Throws a Refusal.
    OwnThread(const ucred& client, pid_t id);

    /// The id in our namespace.
    pid_t id() const { return id_; }

    enum class State : std::uint8_t { unchanged, ended, changed_credentials };
    State state() const;

    /// Throws a Refusal unless the thread still lives, with the credentials that it had at first.
    void verify() const;

private:
    support::Descriptor directory_;
    pid_t id_ = 0;
    uid_t user_;
    std::vector<std::string> credentials_;
};

/// Lets this process go on seeing other users' processes after it has left root, where /proc is mounted with hidepid.
/// Returns the supplementary groups that it needs for that.
std::vector<gid_t> prepare_to_see_processes();

/// Whether the process descends from a slurmstepd of that job, or is in its control group. `job` is ID or ID.STEP,
/// and any step of the job will do.
bool is_in_job(pid_t process, std::string_view job);

/// The control group of the Slurm step that the text of /proc/PID/cgroup lies in; empty if there is none.
std::string step_group(std::string_view control_groups);
/// The control group part of that, on the text of /proc/PID/cgroup.
bool names_job(std::string_view control_groups, std::string_view job_id);

/// The TCP connections that the client's user has in its network namespace, each as "LOCAL>PEER".
std::set<std::string> tcp_streams_of(const ucred& client);

/// What /proc tells of a process that a client's thread met.
struct ProcessInfo {
    bool found = false;
    bool is_kernel_thread = false;
    uid_t owner = 0;
    std::string name;
};
ProcessInfo look_up(pid_t process);

}  // namespace kernelbridge::daemon
