#include "support/orphan.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstring>
#include <string_view>

namespace support {
namespace {

struct Spawn {
    std::vector<char*> arguments;
    std::vector<char*> environment;
    posix_spawn_file_actions_t actions;
    int error;
};

}  // namespace

int spawn_orphan(std::vector<std::string> arguments, int descriptor, int number) {
    Spawn spawn{};
    for (std::string& argument : arguments) spawn.arguments.push_back(argument.data());
    spawn.arguments.push_back(nullptr);
    for (char** variable = environ; *variable != nullptr; ++variable) {
        if (std::string_view(*variable).starts_with("LD_LIBRARY_PATH=")) spawn.environment.push_back(*variable);
    }
    spawn.environment.push_back(nullptr);
    posix_spawn_file_actions_init(&spawn.actions);
    posix_spawn_file_actions_adddup2(&spawn.actions, descriptor, number);
    for (int fd = 0; fd <= STDERR_FILENO; ++fd)
        posix_spawn_file_actions_addopen(&spawn.actions, fd, "/dev/null", O_RDWR, 0);

    // An intermediate child spawns the program and exits. It is cloned without an exit signal, so no SIGCHLD comes.
    const auto go_between = [](void* data) {
        auto& job = *static_cast<Spawn*>(data);
        pid_t child = 0;
        job.error =
            posix_spawn(&child, job.arguments[0], &job.actions, nullptr, job.arguments.data(), job.environment.data());
        return 0;
    };
    std::vector<std::max_align_t> stack(4096);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t child = clone(go_between, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, &spawn);
    if (child < 0) spawn.error = errno;
    if (child > 0) waitpid(child, nullptr, __WALL);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    posix_spawn_file_actions_destroy(&spawn.actions);
    return spawn.error;
}

bool adopts_orphans() {
    int is_subreaper = 0;
    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper != 0);
}

void leave_parent(int kept) {
    closefrom(kept + 1);
    setpgid(0, 0);  // launchers kill a rank's group; a new session would get a full share of the CPU
    [[maybe_unused]] const int failed = chdir("/");
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    cpu_set_t any;
    std::memset(&any, UCHAR_MAX, sizeof any);
    sched_setaffinity(0, sizeof any, &any);
}

}  // namespace support
