// The events that are handed to clients. Each is bound to one thread, and carries no kernel address.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernelbridge/classes.hpp"
#include "kernelbridge/daemon/tracepoints.hpp"

namespace kernelbridge::daemon {

/// An event takes one filter for good, so every event gets one before it is handed over. With a filter of its own, a
/// client could test the kernel's data, and the addresses of its symbols.
inline constexpr const char* pass_everything = "common_pid >= 0";

/// The tracepoints that these classes may open for a thread.
std::vector<std::string> thread_tracepoints(const Classes& classes);

class ThreadSources {
public:
    using Sources = std::vector<std::pair<Source, support::Descriptor>>;

    explicit ThreadSources(const Tracepoints& tracepoints) : tracepoints_(tracepoints) {}

    /// Appends disabled events for the classes, each interval's exit before its entry.
    /// If any fails it appends none, and returns cause and cure.
    std::string open(const Classes& classes, pid_t thread, Sources& sources);

private:
    void hold(const Tracepoint& tracepoint);

    const Tracepoints& tracepoints_;
    std::string softirq_filter_;

    /// Closing a tracepoint's last event takes tens of milliseconds. The daemon holds one of each, so no rank pays
    /// that.
    std::map<std::uint64_t, support::Descriptor> last_to_close_;
};

}  // namespace kernelbridge::daemon
