#include "pmpi/launcher/supervisor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>

#include "support/own_descriptors.hpp"

namespace pmpi {
namespace {

constexpr std::chrono::milliseconds patience_with_orphans(500);
/// Slurm signals the processes of a step one by one.
constexpr timespec patience_with_signals{0, 20'000'000};

/// The terminal stops and continues this process along with the command.
sigset_t passed_signals() {
    sigset_t signals;
    sigfillset(&signals);
    for (const int own : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) sigdelset(&signals, own);
    return signals;
}

sigset_t only(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

/// An idle process in the command's group. A signal that it got too went to the whole group or job, so the command has
/// it already, and a second Ctrl-C often means something else than the first.
class Witness {
public:
    Witness() {
        std::array<int, 2> ends{};
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return;
        connection_ = support::Descriptor(ends[0]);
        const support::Descriptor theirs(ends[1]);
        process_ = fork();
        if (process_ != 0) return;
        connection_ = {};
        close(STDERR_FILENO);
        prctl(PR_SET_NAME, "signal-witness");
        for (char signal = 0; read(theirs.get(), &signal, 1) == 1;) {
            const sigset_t wanted = only(signal);
            const bool got = sigtimedwait(&wanted, nullptr, &patience_with_signals) == signal;
            send(theirs.get(), &got, 1, MSG_NOSIGNAL);
        }
        _exit(0);
    }
    Witness(const Witness&) = delete;
    Witness& operator=(const Witness&) = delete;
    ~Witness() {
        connection_ = {};
        if (process_ > 0) waitpid(process_, nullptr, 0);
    }

    bool got(char signal) const {
        bool got = false;
        return send(connection_.get(), &signal, 1, MSG_NOSIGNAL) == 1 && read(connection_.get(), &got, 1) == 1 && got;
    }

private:
    support::Descriptor connection_;
    pid_t process_ = -1;
};

/// The reader of a pipe is to see its end when the command closes it.
void let_go_of_descriptors() {
    int fd = STDERR_FILENO + 1;
    for (; support::next_own_descriptor(fd) >= 0; ++fd) {
        if (!support::is_own_descriptor(fd)) close(fd);
    }
    closefrom(fd);
    const int nothing = open("/dev/null", O_RDWR);
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO}) dup2(nothing, standard);
}

}  // namespace

Supervisor::Supervisor(const std::function<void()>& become_command) {
    const sigset_t signals = passed_signals();
    sigset_t mask;
    sigprocmask(SIG_BLOCK, &signals, &mask);
    const auto on_child = std::signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t supervisor = getpid();
    command_ = fork();
    if (command_ > 0) {
        let_go_of_descriptors();
        return;
    }
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    if (command_ < 0) support::throw_errno("cannot start a process");
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // the one signal that cannot be passed on
    if (getppid() != supervisor) raise(SIGKILL);
    become_command();
}

void Supervisor::wait() {
    const sigset_t signals = passed_signals();
    const Witness witness;
    for (;;) {
        siginfo_t signal{};
        if (sigwaitinfo(&signals, &signal) < 0) continue;
        if (signal.si_signo != SIGCHLD) {
            const bool has_it = witness.got(static_cast<char>(signal.si_signo)) && getpgid(command_) == getpgrp();
            if (!has_it && signal.si_pid != command_) kill(command_, signal.si_signo);
        }
        for (pid_t ended = 0; (ended = waitpid(-1, &status_, WNOHANG)) > 0;) {
            if (ended == command_) return;
        }
    }
}

bool Supervisor::wait_for_orphans() {
    constexpr timespec pause{0, 10'000'000};
    const sigset_t child_ended = only(SIGCHLD);
    const auto deadline = std::chrono::steady_clock::now() + patience_with_orphans;
    for (pid_t ended = 0; (ended = waitpid(-1, nullptr, WNOHANG)) >= 0;) {
        if (ended > 0) continue;
        if (std::chrono::steady_clock::now() > deadline) return false;
        sigtimedwait(&child_ended, nullptr, &pause);
    }
    return true;
}

void Supervisor::end_as_command() const {
    if (WIFSIGNALED(status_)) {
        const rlimit no_core{};
        setrlimit(RLIMIT_CORE, &no_core);
        const sigset_t fatal = only(WTERMSIG(status_));
        std::signal(WTERMSIG(status_), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
        raise(WTERMSIG(status_));
    }
    constexpr int shells_signal_base = 128;  // for process 1, which no such signal ends
    _exit(WIFSIGNALED(status_) ? shells_signal_base + WTERMSIG(status_) : WEXITSTATUS(status_));
}

}  // namespace pmpi
