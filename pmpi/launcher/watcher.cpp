#include "pmpi/launcher/watcher.hpp"

#include <poll.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "pmpi/base/start_notice.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

/// Returns whether the notice came before the process ended. Without pidfd (before Linux 5.3) it looks ten times a
/// second.
bool wait_for_notice(int notices, int pidfd, pid_t process) {
    for (;;) {
        std::array<pollfd, 2> watched{{{notices, POLLIN, 0}, {pidfd, POLLIN, 0}}};
        poll(watched.data(), watched.size(), pidfd >= 0 ? -1 : 100);
        const bool ended = watched[1].revents != 0 || (pidfd < 0 && kill(process, 0) != 0);
        if (poll(watched.data(), 1, 0) > 0) return true;
        if (ended) return false;
    }
}

}  // namespace

void watch_for_missing_mpi(const std::string& program) {
    std::uint64_t random = 0;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random) return;
    const std::string name = "mpirecord-" + std::to_string(random);
    const sockaddr_un address = start_notice_address(name.c_str());
    const support::Descriptor notices(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (bind(notices.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return;
    const pid_t process = getpid();
    const support::Descriptor pidfd(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));

    // Forked twice, so that the program has no child that it did not start.
    const pid_t child = fork();
    if (child != 0) {
        if (child > 0) waitpid(child, nullptr, 0);
        setenv(start_notice_variable, name.c_str(), 1);
        return;
    }
    if (fork() != 0) _exit(0);
    constexpr int inherited_descriptors = 1024;
    for (int fd = 0; fd < inherited_descriptors; ++fd) {
        if (fd != STDERR_FILENO && fd != notices.get() && fd != pidfd.get()) close(fd);
    }
    if (!wait_for_notice(notices.get(), pidfd.get(), process)) {
        dprintf(STDERR_FILENO,
                "mpirecord: no trace: %s ended without calling MPI_Init on this node, or has MPI linked statically.\n",
                support::printable(program).c_str());
    }
    _exit(0);
}

}  // namespace pmpi
