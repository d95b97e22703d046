#include "kernelbridge/daemon_client.hpp"

#include <linux/capability.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "support/orphan.hpp"
#include "support/own_descriptors.hpp"
#include "support/text.hpp"

namespace kernelbridge {
namespace {

using protocol::Type;
using support::Descriptor;

constexpr std::int64_t millisecond = 1'000'000;
constexpr std::int64_t longest_start = 5000 * millisecond;
constexpr std::int64_t longest_finish = 2000 * millisecond;

/// Once a daemon has let one thread wait in vain, the process's other threads do not try.
std::atomic<bool> daemon_hangs = false;
constexpr const char* no_answer = "mpirecordd does not answer; ask the administrator to restart it";
constexpr const char* hung_up = "mpirecordd hung up; ask the administrator to restart it";

bool has_privilege() {
    constexpr int perfmon = 38;  // older headers lack CAP_PERFMON
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
    const std::uint64_t effective = sets[0].effective | std::uint64_t{sets[1].effective} << 32U;
    return (effective & (1ULL << perfmon | 1ULL << CAP_SYS_ADMIN)) != 0;
}

/// Calls `connect` or `bind` on a new socket.
Descriptor socket_at(const std::string& path, int (*place)(int, const sockaddr*, socklen_t)) {
    sockaddr_un address{};
    const unsigned length = protocol::socket_address(path, address);
    Descriptor result =
        support::open_aside([] { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); });
    if (result && place(result.get(), reinterpret_cast<const sockaddr*>(&address), length) == 0) return result;
    const int error = errno;
    result = {};
    errno = error;
    return result;
}

/// Ranks that one launcher started on this node come to the same name.
std::string private_socket_name(const Classes& classes) {
    struct stat pid_namespace {};
    stat("/proc/self/ns/pid", &pid_namespace);
    return "@mpirecordd-" + std::to_string(geteuid()) + "-" + std::to_string(pid_namespace.st_ino) + "-" +
           std::to_string(getppid()) + "-" + std::to_string(std::hash<std::string>()(classes.text()));
}

/// Returns nothing, with errno set, on failure.
Descriptor connect_to_private_daemon(const EventSettings& settings) {
    const Classes wanted = settings.classes.privileged();
    const std::string name = private_socket_name(wanted);
    for (const std::int64_t deadline = now() + longest_start; now() < deadline; poll(nullptr, 0, 1)) {
        if (const Descriptor listener = socket_at(name, bind); listener && listen(listener.get(), SOMAXCONN) == 0) {
            errno = support::spawn_orphan({settings.daemon_program, "--private", "--allow", wanted.text()},
                                          listener.get(), protocol::private_listener);
            if (errno != 0) return {};
        }
        Descriptor connection = socket_at(name, connect);
        if (!connection && errno != ECONNREFUSED && errno != EAGAIN) return {};
        if (!connection) continue;  // a sibling has bound the name, and does not listen yet

        // Anyone can take an abstract name.
        ucred peer{};
        socklen_t size = sizeof peer;
        if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
            return connection;
        break;
    }
    errno = EADDRINUSE;
    return {};
}

/// Without a message, errno is EAGAIN if the time ran out.
std::optional<protocol::Message> await_message(int socket, std::int64_t deadline) {
    for (;;) {
        const std::int64_t left = deadline - now();
        errno = EAGAIN;
        if (left <= 0) return std::nullopt;
        auto message = protocol::receive(socket, true);
        if (message || errno != EAGAIN) return message;
        pollfd readable{socket, POLLIN, 0};
        poll(&readable, 1, static_cast<int>(left / millisecond) + 1);
    }
}

}  // namespace

DaemonClient::Grant DaemonClient::watch(const EventSettings& settings, pid_t thread) {
    const Classes wanted = settings.classes.privileged();
    Grant grant;
    std::string failure = daemon_hangs ? no_answer : hung_up;
    // A private daemon that was idle may end just as we connect.
    for (int attempt = 0; attempt < 2 && failure == hung_up; ++attempt) {
        grant = {};
        failure = find_daemon(settings);
        if (failure.empty()) failure = negotiate(wanted, thread, grant);
    }
    if (failure.empty()) return grant;
    socket_ = {};
    return {{}, {}, {"no kernel events for " + wanted.text() + ": " + failure}};
}

std::string DaemonClient::find_daemon(const EventSettings& settings) {
    const auto failed = [](const std::string& what, const char* cure) {
        const int error = errno;
        return support::printable(what) + " (" + std::generic_category().message(error) + "); " + cure;
    };
    if (!settings.daemon_socket.empty()) {
        socket_ = socket_at(settings.daemon_socket, connect);
        return socket_
                   ? ""
                   : failed("no mpirecordd answers at " + settings.daemon_socket, "ask the administrator to start it");
    }
    if (has_privilege() && !settings.daemon_program.empty()) {
        socket_ = connect_to_private_daemon(settings);
        return socket_ ? ""
                       : failed("cannot start " + settings.daemon_program,
                                "it is built where libtracefs and libcap are installed");
    }
    const char* job = getenv("SLURM_JOB_ID");
    socket_ = job != nullptr ? socket_at(protocol::socket_path(job), connect) : Descriptor();
    if (!socket_) socket_ = socket_at(protocol::socket_path(""), connect);
    return socket_
               ? ""
               : "that needs privilege, and no mpirecordd runs on this node; use srun --mpirecord if the site has it, "
                 "ask the administrator to start mpirecordd, or run as root";
}

std::string DaemonClient::negotiate(const Classes& wanted, pid_t thread, Grant& grant) {
    // If this fails, the reason is among the answers.
    protocol::send(socket_.get(), Type::watch, std::to_string(thread) + " " + wanted.text());
    const std::int64_t deadline = now() + longest_start;
    while (auto message = await_message(socket_.get(), deadline)) {
        if (message->type == Type::refused) return "mpirecordd refuses: " + support::printable(message->body);
        if (message->type == Type::warning) grant.warnings.push_back(support::printable(message->body));
        if (message->type == Type::source) {
            if (!message->descriptor) return explain_failure(EMFILE);
            grant.sources.emplace_back(load<Source>(std::as_bytes(std::span(message->body)), 0),
                                       std::move(message->descriptor));
        }
        if (message->type == Type::granted) {
            grant.classes = Classes::parse(message->body, grant.warnings).privileged();
            if (grant.classes.empty()) socket_ = {};
            return {};
        }
    }
    if (errno != EAGAIN) return hung_up;
    daemon_hangs = true;
    return no_answer;
}

std::string DaemonClient::place_uprobes(const std::string& daemon_socket, const UprobeRequest& request,
                                        std::vector<Descriptor>& events) {
    // The kernel may be closing other probes, one at a time.
    constexpr std::int64_t longest_placing = 30'000 * millisecond;
    static std::atomic<std::int64_t> hangs_until = 0;
    if (now() < hangs_until) return no_answer;
    if (std::string failure = find_daemon({.daemon_socket = daemon_socket}); !failure.empty()) return failure;
    std::string body = std::to_string(request.thread);
    for (const std::uint64_t offset : request.offsets) body += " " + std::to_string(offset);
    // If these fail, the reason is among the answers.
    protocol::send(socket_.get(), Type::probes, {});
    if (request.group >= 0) protocol::send(socket_.get(), Type::group, {}, request.group);
    protocol::send(socket_.get(), Type::place, body, request.file);
    const std::int64_t deadline = now() + longest_placing;
    while (auto message = await_message(socket_.get(), deadline)) {
        if (message->type == Type::granted) return {};
        if (message->type == Type::refused) {
            return message->body == protocol::out_of_turn
                       ? "this mpirecordd is too old for probes; ask the administrator to update it"
                       : "mpirecordd refuses: " + support::printable(message->body);
        }
        if (!message->descriptor) return explain_failure(EMFILE);
        events.push_back(std::move(message->descriptor));
    }
    if (errno != EAGAIN) return hung_up;
    hangs_until = now() + 10 * longest_placing;
    return no_answer;
}

const std::string& DaemonClient::lender_socket(const std::string& path) {
    static const std::string& first = *new std::string(path);
    return first;
}

Descriptor DaemonClient::open_or_borrow(const perf_event_attr& wanted, pid_t thread) {
    Descriptor event = open_event(wanted, thread, -1);
    const int error = errno;
    if (event || (error != EACCES && error != EPERM) || daemon_hangs) return event;
    if (DaemonClient client; client.find_daemon({.daemon_socket = lender_socket()}).empty()) {
        const protocol::Loan loan{static_cast<std::uint64_t>(thread != 0 ? thread : gettid()),
                                  wanted.config,
                                  wanted.sample_period,
                                  wanted.sample_type,
                                  wanted.sample_regs_user,
                                  wanted.sample_stack_user,
                                  wanted.context_switch,
                                  wanted.watermark,
                                  wanted.wakeup_events};
        protocol::send(client.socket_.get(), Type::lend, {reinterpret_cast<const char*>(&loan), sizeof loan});
        auto answer = await_message(client.socket_.get(), now() + longest_start);
        if (!answer && errno == EAGAIN) daemon_hangs = true;
        if (answer && answer->type == Type::source) event = std::move(answer->descriptor);
    }
    errno = error;
    return event;
}

bool DaemonClient::collect(const Visitor& visit) {
    constexpr int most_messages = 256;
    for (int count = 0; socket_ && count < most_messages; ++count) {
        const auto message = protocol::receive(socket_.get(), false);
        if (!message && errno == EAGAIN) break;
        if (!message) {
            socket_ = {};
            return false;
        }
        if (message->type == Type::notes) protocol::for_each_note(message->body, visit);
    }
    return true;
}

bool DaemonClient::finish(const Visitor& visit) {
    if (!socket_) return true;
    if (daemon_hangs) collect(visit);
    const Descriptor socket = std::move(socket_);
    if (daemon_hangs) return false;
    protocol::send(socket.get(), Type::finish, {});
    const std::int64_t deadline = now() + longest_finish;
    while (const auto message = await_message(socket.get(), deadline)) {
        if (message->type == Type::notes) protocol::for_each_note(message->body, visit);
        if (message->type == Type::finish) return true;
    }
    if (errno == EAGAIN) daemon_hangs = true;
    return false;
}

}  // namespace kernelbridge
