#include "kernelbridge/daemon/connection.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <exception>
#include <thread>

namespace kernelbridge::daemon {
namespace {

/// A pending signal ends every interruptible wait in `close`, such as a socket's lingering. So a timer signals this
/// thread until it is done, and a client cannot make such threads pile up.
void close_impatiently(int socket) {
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

}  // namespace

Connection::~Connection() {
    if (!socket_) return;
    const int socket = socket_.release();
    try {
        std::thread(close_impatiently, socket).detach();
    } catch (const std::exception&) {
        close_impatiently(socket);
    }
}

Connection::Next Connection::peek() const {
    msghdr message{};
    // With no room for descriptors, the kernel installs none and reports that it has left some out.
    if (recvmsg(get(), &message, MSG_PEEK | MSG_DONTWAIT) < 0) return Next::nothing_yet;
    return (message.msg_flags & MSG_CTRUNC) != 0 ? Next::with_descriptors : Next::plain;
}

}  // namespace kernelbridge::daemon
