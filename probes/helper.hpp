// Runs mpirecord-probe-helper, which keeps symbol tables, DWARF and the disassembler out of the user's process.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "probes/plan.hpp"
#include "probes/spec.hpp"
#include "support/file.hpp"

namespace probes {

class Helper {
public:
    /// `prefix` is the installed tree.
    explicit Helper(const std::string& prefix) : program_(prefix + "/lib/mpirecord/mpirecord-probe-helper") {}

    /// Cause and cure if it is not installed; otherwise empty.
    std::string absence() const;

    /// The first file is the program.
    Resolution plan(const Spec& spec, const std::vector<std::string>& files) const;
    /// The names of the matching functions, in the result's `notes`.
    Resolution list(const std::string& pattern, const std::vector<std::string>& files) const;

    /// The kernel takes some 45 ms to close each uprobe, one at a time on the node. This leaves that to the helper, so
    /// that it does not hold up the end of the job.
    void close_elsewhere(std::vector<support::Descriptor> events) const;

    /// Makes `plan` and `list` give up, now and from now on. Any thread may call this.
    void cancel() { cancelled_ = true; }

private:
    Resolution run(std::vector<std::string> arguments, const std::vector<std::string>& files) const;

    std::string program_;
    std::atomic<bool> cancelled_ = false;
};

/// The helper finds its connection here.
inline constexpr int helper_connection = 3;

}  // namespace probes
