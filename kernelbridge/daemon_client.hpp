// The recorder's side of mpirecordd.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernelbridge/protocol.hpp"
#include "kernelbridge/source.hpp"
#include "kernelbridge/thread_events.hpp"
#include "kernelbridge/uprobes.hpp"

namespace kernelbridge {

/// One thread's connection. Every wait has a limit, so a daemon that hangs or dies costs only its classes.
///
/// A process that has the privilege itself starts a private daemon, which its sibling ranks share. System-wide
/// events are then opened once per node, and the slow closing of tracepoints is not the rank's.
class DaemonClient {
public:
    struct Grant {
        Classes classes;
        std::vector<std::pair<Source, support::Descriptor>> sources;
        std::vector<std::string> warnings;
    };
    using Visitor = std::function<void(const protocol::Note&)>;

    /// Asks for the privileged classes in `settings`, for a thread of this process.
    Grant watch(const EventSettings& settings, pid_t thread);

    /// Appends an event for each offset, and returns why it failed, or nothing. It uses up the connection.
    std::string place_uprobes(const std::string& daemon_socket, const UprobeRequest& request,
                              std::vector<support::Descriptor>& events);

    /// Opens a software event for a thread of this process, or borrows it from a daemon if the kernel refuses. Empty,
    /// with the kernel's errno, on failure.
    static support::Descriptor open_or_borrow(const perf_event_attr& attributes, pid_t thread);
    /// Where that looks for the daemon, if not in the usual places. Only the first call counts.
    static const std::string& lender_socket(const std::string& path = {});

    bool connected() const { return static_cast<bool>(socket_); }

    /// Visits the notes that have arrived. Returns false if the daemon has just gone.
    bool collect(const Visitor& visit);

    /// Visits all remaining notes, and hangs up. Returns false if the daemon did not deliver them.
    bool finish(const Visitor& visit);

private:
    /// These return why they failed, or nothing.
    std::string find_daemon(const EventSettings& settings);
    std::string negotiate(const Classes& wanted, pid_t thread, Grant& grant);

    support::Descriptor socket_;
};

}  // namespace kernelbridge
