// The running kernel's tracepoints.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernelbridge/source.hpp"

namespace kernelbridge::daemon {

struct Tracepoint {
    std::uint64_t id = 0;
    std::map<std::string, Field> fields;

    Field field(const std::string& name) const {
        const auto found = fields.find(name);
        return found != fields.end() ? found->second : Field{};
    }
};

/// Read once, while the daemon still has its privileges and before any client has spoken.
class Tracepoints {
public:
    /// Takes names as SYSTEM:EVENT. If tracefs is not mounted, the process moves to a mount namespace of its own
    /// and mounts it there.
    explicit Tracepoints(const std::vector<std::string>& names);

    /// Null if the kernel lacks it.
    const Tracepoint* find(const std::string& name) const;

    /// Cause and cure for one that `find` does not have.
    std::string explain_absence(const std::string& name) const;

private:
    std::map<std::string, Tracepoint> known_;
    std::string problem_;
};

}  // namespace kernelbridge::daemon
