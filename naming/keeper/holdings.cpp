#include "naming/keeper/holdings.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "naming/files.hpp"
#include "naming/keeper.hpp"

namespace naming {
namespace {

/// A whole software stack may be the user's own. What was built last is what will be built again.
constexpr std::size_t most_held = 256;
constexpr std::size_t most_linked = 16;

}  // namespace

void Holdings::follow(pid_t process) {
    std::multimap<std::uint64_t, std::string, std::greater<>> by_time;
    std::ifstream maps("/proc/" + std::to_string(process) + "/maps");
    for (std::string line; std::getline(maps, line);) {
        const std::size_t slash = line.find('/');
        if (slash == std::string::npos || line.find(" r-xp ") > slash) continue;
        std::string path = line.substr(slash);
        struct stat status {};
        if (is_system_file(path) || path.starts_with(left_out_) || !seen_.insert(path).second) continue;
        if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && is_users_own(path, status))
            by_time.emplace(modified_at(status), std::move(path));
    }
    for (const auto& [time, path] : by_time) {
        if (held_.size() == most_held) return;
        if (held_.size() < most_linked) {
            // It fails where the recording is on another file system.
            [[maybe_unused]] const int failed =
                linkat(AT_FDCWD, path.c_str(), links_.get(), held_name(path).c_str(), 0);
        }
        held_[path] = support::Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    }
}

std::vector<std::string> Holdings::other_paths(const std::string& path) const {
    const auto found = held_.find(path);
    if (found == held_.end()) return {};
    return {"/proc/self/fd/" + std::to_string(found->second.get())};
}

}  // namespace naming
