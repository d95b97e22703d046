#include "kernelbridge/daemon/prober.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <system_error>

#include "kernelbridge/daemon/access.hpp"
#include "kernelbridge/daemon/connection.hpp"
#include "kernelbridge/daemon/thread_sources.hpp"
#include "kernelbridge/protocol.hpp"
#include "kernelbridge/uprobes.hpp"
#include "probes/plan.hpp"
#include "support/text.hpp"
#ifdef MPIANALYZE_PROBES
#include "probes/code.hpp"
#endif

namespace kernelbridge::daemon {
namespace {

using protocol::Type;
using support::Descriptor;

constexpr int patience_ms = 5000;
constexpr unsigned longest_life_seconds = 120;

/// The child ends with its parent.
pid_t fork_dependant() {
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
    return child;
}

/// The kernel writes a trap wherever it is told, and keeps doing so after the thread has run a setuid program. In the
/// middle of an instruction, that would change what such a program does.
///
/// The file is the client's, so it is read by a process that has no capability and can make no system call.
bool are_instructions([[maybe_unused]] int file, [[maybe_unused]] std::span<const std::uint64_t> offsets) {
    const pid_t child = fork_dependant();
    if (child == 0) {
        bool all = false;
#ifdef MPIANALYZE_PROBES
        const support::Mapping mapping = support::map_file(file);
        closefrom(0);
        if (!mapping || cap_set_proc(cap_init()) != 0) _exit(1);
#ifndef MPIANALYZE_SANITIZED
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);  // not to be had under a container's own filter
#endif
        const probes::Code code(mapping.bytes());
        all = std::all_of(offsets.begin(), offsets.end(), [&](auto offset) { return code.is_safe_to_trap(offset); });
#endif
        syscall(SYS_exit, all ? 0 : 1);
    }
    int status = 1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void check_file(const Descriptor& file, std::span<const std::uint64_t> offsets) {
    struct stat status {};
    struct statfs system {};
    const int flags = fcntl(file.get(), F_GETFL);
    if (flags < 0 || (flags & (O_PATH | O_ACCMODE)) != O_RDONLY || fstat(file.get(), &status) != 0 ||
        !S_ISREG(status.st_mode) || fstatfs(file.get(), &system) != 0) {
        throw Refusal("the request has no file that is open for reading");
    }
    // The kernel reads the file under locks that the whole node needs.
    if (system.f_type == FUSE_SUPER_MAGIC) throw Refusal("the file is on a FUSE file system; copy it to another");
    if (!are_instructions(file.get(), offsets)) {
        throw Refusal("an offset is not the start of an instruction, in a function that the file's unwind table has");
    }
}

protocol::Message next_message(int client) {
    pollfd readable{client, POLLIN, 0};
    poll(&readable, 1, patience_ms);
    std::optional<protocol::Message> message = protocol::receive(client, true);
    if (!message || message->version != protocol::version) throw Refusal("the request is incomplete");
    return std::move(*message);
}

std::vector<Descriptor> place(int client, const ucred& peer) {
    protocol::Message message = next_message(client);
    Descriptor group;
    if (message.type == Type::group) {
        group = std::move(message.descriptor);
        message = next_message(client);
    }
    if (message.type != Type::place) throw Refusal("the request is malformed");
    std::vector<std::uint64_t> numbers;
    for (const std::string& word : support::split_list(message.body)) numbers.push_back(probes::number_of(word));
    if (numbers.size() < 2 || numbers.size() > UprobeRequest::most_offsets + 1 || numbers[0] > INT32_MAX ||
        std::count(numbers.begin(), numbers.end(), 0) > 0) {
        throw Refusal("the request is malformed");
    }
    const OwnThread thread(peer, static_cast<pid_t>(numbers[0]));
    const UprobeRequest request{thread.id(), message.descriptor.get(), std::span(numbers).subspan(1), group.get()};
    check_file(message.descriptor, request.offsets);
    thread.verify();
    try {
        std::vector<Descriptor> events = open_uprobes(request);
        for (const Descriptor& event : events) {
            if (ioctl(event.get(), PERF_EVENT_IOC_SET_FILTER, pass_everything) != 0) support::throw_errno("filter");
        }
        // The events were opened by number, which another thread may have had by then.
        thread.verify();
        return events;
    } catch (const std::system_error& failure) {
        const int error = failure.code().value();
        throw Refusal(error == EACCES || error == EPERM ? "it lacks CAP_SYS_ADMIN; it must be started as root"
                                                        : explain_uprobe_failure(error));
    }
}

/// A process for each request, so that no client's file or slowness holds up another's.
[[noreturn]] void serve_one(int client, const ucred& peer) {
    alarm(longest_life_seconds);
    try {
        bool sent = true;
        for (const Descriptor& event : place(client, peer))
            sent = sent && protocol::send(client, Type::source, {}, event.get());
        if (sent) protocol::send(client, Type::granted, {});
    } catch (const std::exception& refusal) {
        protocol::send(client, Type::refused, refusal.what());
    }
    _exit(0);
}

void serve_all(int channel, std::size_t most_per_user) {
    std::map<pid_t, uid_t> workers;
    for (;;) {
        pollfd readable{channel, POLLIN, 0};
        poll(&readable, 1, workers.empty() ? -1 : 100);
        for (pid_t ended = 0; (ended = waitpid(-1, nullptr, WNOHANG)) > 0;) workers.erase(ended);
        std::optional<protocol::Message> message = protocol::receive(channel, true);
        if (!message && errno != EAGAIN) return;
        ucred peer{};
        socklen_t size = sizeof peer;
        const Connection connection(message ? std::move(message->descriptor) : Descriptor());
        const int client = connection.get();
        if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) continue;

        const auto busy = std::count_if(workers.begin(), workers.end(), [&](auto& w) { return w.second == peer.uid; });
        const pid_t worker = static_cast<std::size_t>(busy) < most_per_user ? fork_dependant() : -1;
        if (worker == 0) {
            close(channel);
            serve_one(client, peer);
        }
        if (worker > 0) workers[worker] = peer.uid;
        if (worker < 0) protocol::send(client, Type::refused, "this user has too many requests for probes under way");
    }
}

}  // namespace

Prober::Prober(const Options& options, const std::function<void()>& drop_privileges) {
    constexpr int channel = STDERR_FILENO + 1;
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) support::throw_errno("cannot connect");
    channel_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    process_ = fork();
    if (process_ < 0) support::throw_errno("cannot fork");
    if (process_ > 0) return;
    try {
        dup2(theirs.get(), channel);
        closefrom(channel + 1);
        for (int fd = 0; fd <= STDERR_FILENO; ++fd) dup2(support::open_file("/dev/null", O_RDWR).get(), fd);
        prctl(PR_SET_NAME, "mpirecord-probe");
        std::signal(SIGCHLD, SIG_DFL);
        drop_privileges();
        serve_all(channel, options.max_threads);
    } catch (const std::exception&) {
        _exit(1);  // clients are told by the main process
    }
    _exit(0);
}

Prober::~Prober() {
    channel_ = {};
    if (process_ > 0) waitpid(process_, nullptr, 0);
}

void Prober::take_over(int client) const {
    if (!channel_) throw Refusal("it does not allow probes; the administrator can turn its 'probes' setting on");
    if (protocol::send(channel_.get(), Type::probes, {}, client)) return;
    throw Refusal(errno == EAGAIN ? "it is too busy"
                                  : "its process for probes has ended; ask the administrator to restart it");
}

}  // namespace kernelbridge::daemon
