#include "pmpi/core/worker_threads.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <string>
#include <utility>

#include "support/own_descriptors.hpp"

namespace pmpi {
namespace {

/// CPU time between two looks. An MPI library's own threads stay well below it.
constexpr std::uint64_t least_work = 2'000'000;

/// Nothing if this process has no such thread. The clock's number is what pthread_getcpuclockid makes.
std::optional<std::uint64_t> cpu_time(pid_t thread) {
    constexpr unsigned scheduler_time_of_a_thread = 6;
    const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | scheduler_time_of_a_thread);
    timespec time{};
    if (clock_gettime(clock, &time) != 0) return std::nullopt;
    return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<std::uint64_t>(time.tv_nsec);
}

/// The recorder names its own threads, and those that a plugin starts from one inherit the name.
bool is_ours(pid_t thread) {
    constexpr std::string_view ours = "mpirecord";
    const std::string path = "/proc/self/task/" + std::to_string(thread) + "/comm";
    const support::Descriptor file = support::open_aside([&] { return open(path.c_str(), O_RDONLY | O_CLOEXEC); });
    std::array<char, ours.size()> name{};
    return read(file.get(), name.data(), name.size()) > 0 && std::string_view(name.data(), name.size()) == ours;
}

std::vector<pid_t> all_threads() {
    const support::Descriptor tasks = support::open_aside([] { return open("/proc/self/task", O_RDONLY | O_CLOEXEC); });
    std::vector<pid_t> threads;
    alignas(dirent64) std::array<char, 4096> entries{};
    for (ssize_t size = 0; (size = getdents64(tasks.get(), entries.data(), entries.size())) > 0;) {
        for (ssize_t at = 0; at < size; at += reinterpret_cast<const dirent64*>(&entries[at])->d_reclen) {
            const char* name = &entries[at + offsetof(dirent64, d_name)];
            if (const auto thread = static_cast<pid_t>(std::strtol(name, nullptr, 10)); thread > 0)
                threads.push_back(thread);
        }
    }
    return threads;
}

}  // namespace

bool program_has_other_threads() {
    return std::ranges::any_of(all_threads(), [](pid_t thread) { return thread != getpid() && !is_ours(thread); });
}

WorkerThreads::Changes WorkerThreads::look() {
    Changes changes;
    for (const pid_t thread : all_threads()) known_[thread];
    for (auto next = known_.begin(); next != known_.end();) {
        auto& [thread, known] = *next;
        const std::optional<std::uint64_t> now = cpu_time(thread);
        if (!now) {
            if (known.working) changes.ended.push_back(thread);
            next = known_.erase(next);
            continue;
        }
        const std::uint64_t used = *now - std::exchange(known.cpu_time, *now);
        if (!known.working && !first_look_ && used >= least_work && !is_ours(thread)) {
            known.working = true;
            changes.working.push_back(thread);
        }
        ++next;
    }
    first_look_ = false;
    eager_looks_ = changes.working.empty() ? std::max(eager_looks_ - 1, 0) : most_eager_looks;
    return changes;
}

}  // namespace pmpi
