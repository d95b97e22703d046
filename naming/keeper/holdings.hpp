#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/file.hpp"

namespace naming {

/// Keeps the user's own binaries within reach though they are deleted or replaced. A descriptor serves this process,
/// and a hard link in the recording serves the analyzer, should this process be killed.
class Holdings {
public:
    /// `links` is the open folder for the links. Files below `left_out` are not held.
    Holdings(support::Descriptor links, std::string left_out)
        : links_(std::move(links)), left_out_(std::move(left_out)) {}

    /// Holds those that a process has loaded by now.
    void follow(pid_t process);

    std::vector<std::string> other_paths(const std::string& path) const;

private:
    support::Descriptor links_;
    std::string left_out_;
    std::set<std::string> seen_;
    std::map<std::string, support::Descriptor> held_;
};

}  // namespace naming
