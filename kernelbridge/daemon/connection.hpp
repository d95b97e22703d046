// Sockets that untrusted clients write to.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <ctime>
#include <exception>
#include <thread>
#include <utility>

#include "support/file.hpp"

namespace kernelbridge::daemon {

/// Owns a client's socket, or the listener, and closes it on another thread.
///
/// Closing a socket also closes the descriptors in its unread messages, and the client chooses how long that takes: a
/// TCP socket with SO_LINGER can take for ever.
class Connection {
public:
    Connection() = default;
    explicit Connection(support::Descriptor socket) : socket_(std::move(socket)) {}
    Connection(Connection&&) = default;
    Connection& operator=(Connection other) noexcept {
        std::swap(socket_, other.socket_);
        return *this;
    }

    ~Connection() {
        if (!socket_) return;
        const int socket = socket_.release();
        try {
            std::thread(close_impatiently, socket).detach();
        } catch (const std::exception&) {
            close_impatiently(socket);
        }
    }

    int get() const { return socket_.get(); }
    explicit operator bool() const { return static_cast<bool>(socket_); }

    /// What the next message is, found without taking it. One with descriptors must stay unread, because the thread
    /// that reads it has to close them.
    enum class Next : std::uint8_t { nothing_yet, plain, with_descriptors };

    Next peek() const {
        msghdr message{};
        // With no room for descriptors, the kernel installs none and reports that it has left some out.
        if (recvmsg(get(), &message, MSG_PEEK | MSG_DONTWAIT) < 0) return Next::nothing_yet;
        return (message.msg_flags & MSG_CTRUNC) != 0 ? Next::with_descriptors : Next::plain;
    }

private:
    /// A pending signal ends every interruptible wait in `close`, such as a socket's lingering. So a timer signals this
    /// thread until it is done, and a client cannot make such threads pile up.
    static void close_impatiently(int socket) {
        struct sigaction ignore {};
        ignore.sa_handler = [](int) {};
        sigaction(SIGURG, &ignore, nullptr);
        sigevent event{};
        event.sigev_notify = SIGEV_THREAD_ID;
        event.sigev_signo = SIGURG;
        event._sigev_un._tid = gettid();
        constexpr timespec millisecond{0, 1'000'000};
        constexpr itimerspec repeatedly{millisecond, millisecond};
        timer_t timer{};
        const bool has_timer = timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
        if (has_timer) timer_settime(timer, 0, &repeatedly, nullptr);
        close(socket);
        if (has_timer) timer_delete(timer);
    }

    support::Descriptor socket_;
};

}  // namespace kernelbridge::daemon
