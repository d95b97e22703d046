// The system-wide events. Their descriptors and records never leave the daemon.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernelbridge/classes.hpp"
#include "kernelbridge/daemon/attribution.hpp"
#include "kernelbridge/daemon/tracepoints.hpp"

namespace kernelbridge::daemon {

/// The tracepoints that a class needs on every CPU.
std::vector<std::string> node_tracepoints(Class id);

/// One ring per CPU. A class is opened when a client first asks for it.
class NodeEvents {
public:
    struct Batch {
        std::vector<NodeEvent> events;                                  // in time order
        std::vector<std::pair<std::int64_t, std::string>> retransmits;  // time and "SENDER>RECEIVER"
        std::uint64_t lost = 0;
    };

    explicit NodeEvents(const Tracepoints& tracepoints) : tracepoints_(tracepoints) {}

    /// Returns cause and cure if that fails.
    std::string open(Class id);

    /// Has the kernel drop the wake-ups and migrations of all other threads; without a list, of none.
    void follow(const std::optional<std::vector<GlobalId>>& threads);

    std::vector<int> descriptors() const;

    /// The events up to `until`, in the kernel's time.
    Batch read(std::int64_t until);

private:
    struct Opened {
        const Tracepoint* tracepoint = nullptr;
        std::vector<Field> fields;
        std::vector<support::Descriptor> events;
    };

    bool open_rings();
    bool open_everywhere(Opened& opened, const std::string& filter);
    void decode(int cpu, Bytes record, Batch& batch);

    const Tracepoints& tracepoints_;
    std::map<int, Ring> rings_;
    std::map<std::size_t, Opened> opened_;  // by place in the table of tracepoints
    std::string filter_;
    std::vector<NodeEvent> early_;
};

}  // namespace kernelbridge::daemon
