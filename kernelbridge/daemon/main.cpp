// mpirecordd: starting, giving up privileges, and stopping.
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "kernelbridge/daemon/server.hpp"

namespace kernelbridge::daemon {
namespace {

using support::Descriptor;
using support::throw_errno;
using Mode = Options::Mode;

/// A running daemon holds a lock on this file, so the kernel knows its pid and no stale one can be signalled.
std::string lock_path(const Options& options) {
    return options.socket + ".lock";
}

Descriptor watch_process(pid_t process) {
    return Descriptor(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
}

pid_t lock_holder(const Descriptor& file) {
    flock lock{};
    lock.l_type = F_WRLCK;
    return fcntl(file.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

void stop(const Options& options) {
    const Descriptor file(open(lock_path(options).c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    if (!file && errno == ENOENT) return;
    if (!file) throw_errno("cannot open " + lock_path(options));
    for (const int signal : {SIGTERM, SIGKILL}) {
        const pid_t daemon = lock_holder(file);
        if (daemon <= 0) break;
        // The lock goes before the process has closed its tracepoints; the pidfd tells of its real end.
        const Descriptor process = watch_process(daemon);
        if (kill(daemon, signal) != 0 && errno != ESRCH) throw_errno("cannot stop process " + std::to_string(daemon));
        pollfd end{process.get(), POLLIN, 0};
        for (int tries = 0; tries < 500 && poll(&end, 1, 10) == 0 && (process || lock_holder(file) != 0); ++tries) {
        }
    }
    unlink(options.socket.c_str());
    unlink(lock_path(options).c_str());
}

Descriptor take_lock(const Options& options) {
    if (options.socket.starts_with(protocol::directory)) mkdir(std::string(protocol::directory).c_str(), 0755);
    Descriptor file = support::open_file(lock_path(options), O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
    flock lock{};
    lock.l_type = F_WRLCK;
    if (fcntl(file.get(), F_SETLK, &lock) != 0) throw std::runtime_error("another daemon serves " + options.socket);
    return file;
}

/// Anyone may connect, so that a caller who is refused can be told why.
Descriptor listen_at(const std::string& path) {
    sockaddr_un address{};
    const unsigned length = protocol::socket_address(path, address);
    if (length == 0) throw std::runtime_error("the socket's path is too long: " + path);
    struct stat old {};
    if (lstat(path.c_str(), &old) == 0 && S_ISSOCK(old.st_mode)) unlink(path.c_str());
    Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!listener || bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0 ||
        listen(listener.get(), SOMAXCONN) != 0) {
        throw_errno("cannot listen at " + path);
    }
    return listener;
}

/// Returns in the child only. The parent ends when the child writes to the pipe that is returned, or fails.
Descriptor detach() {
    int ends[2] = {};
    if (pipe2(ends, O_CLOEXEC) != 0) throw_errno("cannot detach");
    const Descriptor readable(ends[0]);
    Descriptor writable(ends[1]);
    const pid_t child = fork();
    if (child < 0) throw_errno("cannot detach");
    if (child == 0) return writable;
    writable = {};
    char ready = 0;
    _exit(read(readable.get(), &ready, 1) == 1 ? 0 : 1);
}

/// Lets go of the descriptors, CPUs and limits of whoever started us.
void leave_parent(int first_descriptor) {
    closefrom(first_descriptor);
    umask(0);
    cpu_set_t all;
    std::memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
        rlimit limit{};
        getrlimit(resource, &limit);
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

/// Keeps CAP_PERFMON alone. Before Linux 5.9 its work needs CAP_SYS_ADMIN and CAP_SYS_PTRACE. So do uprobes the
/// first, and any event under the stricter perf_event_paranoid of Debian and Ubuntu.
void drop_privileges(uid_t user, const std::vector<gid_t>& groups, bool keeps_sys_admin) {
    constexpr cap_value_t perfmon = 38;
    constexpr cap_value_t first_of_linux_5_9 = 40;
    std::vector<cap_value_t> kept = {perfmon};
    const std::unique_ptr<std::remove_pointer_t<cap_t>, int (*)(void*)> capabilities(cap_get_proc(), cap_free);
    const auto have = [&](cap_value_t capability) {
        cap_flag_value_t value = CAP_CLEAR;
        return cap_get_flag(capabilities.get(), capability, CAP_PERMITTED, &value) == 0 && value == CAP_SET;
    };
    if (cap_get_bound(first_of_linux_5_9) < 0 || !have(perfmon)) kept = {CAP_SYS_ADMIN, CAP_SYS_PTRACE};
    if (!have(kept.front())) throw std::runtime_error("it needs CAP_PERFMON; start it as root");
    if (keeps_sys_admin) kept.push_back(CAP_SYS_ADMIN);
    std::erase_if(kept, [&](cap_value_t capability) { return !have(capability); });

    if (geteuid() == 0 && have(CAP_SETUID) && have(CAP_SETGID)) {
        if (prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) != 0 || setgroups(groups.size(), groups.data()) != 0 ||
            setresuid(user, user, user) != 0) {
            throw_errno("cannot become user " + std::to_string(user));
        }
    }
    cap_clear(capabilities.get());
    for (const cap_flag_t set : {CAP_PERMITTED, CAP_EFFECTIVE}) {
        cap_set_flag(capabilities.get(), set, static_cast<int>(kept.size()), kept.data(), CAP_SET);
    }
    if (cap_set_proc(capabilities.get()) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0) {
        throw_errno("cannot give up privileges");
    }
}

std::vector<std::string> tracepoints_of(const Classes& classes) {
    std::vector<std::string> names = thread_tracepoints(classes);
    for (const ClassInfo& info : all_classes) {
        if (!classes.has(info.id)) continue;
        for (std::string& name : node_tracepoints(info.id)) names.push_back(std::move(name));
    }
    return names;
}

Descriptor ending_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

void serve(Options options) {
    const bool is_private = options.mode == Mode::private_daemon;
    leave_parent(protocol::private_listener + (is_private ? 1 : 0));
    Descriptor ready = options.mode == Mode::detach ? detach() : Descriptor();
    if (options.mode != Mode::foreground) setsid();
    if (is_private) {
        options.user = geteuid();
        options.show_names = true;
        options.max_threads = SIZE_MAX;
    }
    const Descriptor signals = ending_signals();
    const Descriptor companion = options.companion != 0 ? watch_process(options.companion) : Descriptor();
    const Descriptor lock = is_private ? Descriptor() : take_lock(options);
    Connection listener(is_private ? Descriptor(protocol::private_listener) : listen_at(options.socket));
    if (chdir("/") != 0) throw_errno("cannot change to /");
    const Tracepoints tracepoints(tracepoints_of(options.allowed));
    const std::vector<gid_t> groups = prepare_to_see_processes();
    const Prober prober = options.probes && !is_private
                              ? Prober(options, [&] { drop_privileges(options.run_as, groups, true); })
                              : Prober();
    drop_privileges(options.run_as, groups, options.lend);

    if (ready) {
        const Descriptor null = support::open_file("/dev/null", O_RDWR);
        for (int fd = 0; fd <= STDERR_FILENO; ++fd) dup2(null.get(), fd);
        if (write(ready.get(), "", 1) != 1) return;
        ready = {};
    }
    Server server(options, tracepoints, prober, listener.get());
    server.run({signals.get(), companion.get()});
    // Closing the tracepoints takes a second, in which nobody should wait for an answer.
    listener = {};
}

}  // namespace
}  // namespace kernelbridge::daemon

int main(int argc, char** argv) {
    using namespace kernelbridge::daemon;
    try {
        // Its arguments are the administrator's, and a setuid or setcap file would let anyone give them.
        if (getauxval(AT_SECURE) != 0) throw std::runtime_error("it must not be installed setuid or with capabilities");
        const Options options = parse_options(std::vector<std::string>(argv + 1, argv + argc));
        if (options.mode == Mode::help) return std::fputs(usage().c_str(), stdout) < 0 ? 1 : 0;
        options.mode == Mode::stop ? stop(options) : serve(options);
        return 0;
    } catch (const std::invalid_argument& error) {
        std::fprintf(stderr, "mpirecordd: %s (see --help)\n", error.what());
        return 2;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "mpirecordd: %s\n", error.what());
        return 1;
    }
}
