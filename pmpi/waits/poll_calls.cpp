// Calls that wait for one of several things. The analyzer learns which from their result, and from what comes next.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <tuple>

#include "pmpi/waits/endpoints.hpp"
#include "pmpi/waits/handovers.hpp"

namespace pmpi::waits {
namespace {

constexpr std::size_t no_timeout = SIZE_MAX;

bool is_zero(int timeout) {
    return timeout == 0;
}
bool is_zero(const timeval* timeout) {
    return timeout != nullptr && timeout->tv_sec == 0 && timeout->tv_usec == 0;
}
bool is_zero(const timespec* timeout) {
    return timeout != nullptr && timeout->tv_sec == 0 && timeout->tv_nsec == 0;
}

std::uint64_t incoming_channel(int descriptor) {
    const Endpoint end = Endpoint::of(descriptor);
    return end.has_channel() ? end.incoming() : 0;
}

// After a call that has succeeded, each finds the first channel with something to read, or 0.

std::uint64_t readable_channel(pollfd* watched, nfds_t count, auto... /*rest*/) {
    std::uint64_t channel = 0;
    for (nfds_t at = 0; at < count && channel == 0; ++at) {
        if ((watched[at].revents & (POLLIN | POLLHUP)) != 0) channel = incoming_channel(watched[at].fd);
    }
    return channel;
}

std::uint64_t readable_channel(int count, fd_set* readable, auto... /*rest*/) {
    std::uint64_t channel = 0;
    for (int at = 0; readable != nullptr && at < std::min(count, FD_SETSIZE) && channel == 0; ++at) {
        if (FD_ISSET(at, readable)) channel = incoming_channel(at);
    }
    return channel;
}

/// epoll returns whatever the program has put in place of the descriptors.
std::uint64_t readable_channel(int /*epoll*/, epoll_event* /*events*/, auto... /*rest*/) {
    return 0;
}

std::uint64_t readable_channel(const sigset_t* /*mask*/) {
    return 0;
}

/// `timeout` is the place of that argument.
template <libc::Name name, std::size_t timeout, class... Arguments>
int wait_for_event(Arguments... arguments) {
    constexpr auto& real = libc::real<wait_for_event<name, timeout, Arguments...>>;
    if (here.active != nullptr) return real(arguments...);
    if constexpr (timeout != no_timeout) {
        if (is_zero(std::get<timeout>(std::tie(arguments...)))) return real(arguments...);
    }
    if (!is_wanted(__builtin_return_address(0))) return real(arguments...);
    libc::Call call(blocking<name>, PMPI_CALLER);
    const int result = real(arguments...);
    if (result > 0) note(call, Action::ready, readable_channel(arguments...));
    if (result < 0 && errno == EINTR) note(call, Action::ready, 0);
    return result;
}

/// No sample falls in a sleep, so only the call's stack can say whose it is.
template <libc::Name name, class Result, class... Arguments>
Result rest(Arguments... arguments) {
    constexpr auto& real = libc::real<rest<name, Result, Arguments...>>;
    if (!is_wanted_under_lock(__builtin_return_address(0))) return real(arguments...);
    const libc::Call call(blocking<name>, PMPI_CALLER);
    return real(arguments...);
}

}  // namespace

void wrap_polls() {
    using Mask = const sigset_t*;
    using Span = const timespec*;
    libc::interpose({PMPI_WRAP(wait_for_event, "poll", 2, pollfd*, nfds_t, int),
                     libc::wrap<wait_for_event<"poll", 2, pollfd*, nfds_t, int, std::size_t>>("__poll_chk"),
                     PMPI_WRAP(wait_for_event, "ppoll", 2, pollfd*, nfds_t, Span, Mask),
                     libc::wrap<wait_for_event<"ppoll", 2, pollfd*, nfds_t, Span, Mask, std::size_t>>("__ppoll_chk"),
                     PMPI_WRAP(wait_for_event, "select", 4, int, fd_set*, fd_set*, fd_set*, timeval*),
                     PMPI_WRAP(wait_for_event, "pselect", 4, int, fd_set*, fd_set*, fd_set*, Span, Mask),
                     PMPI_WRAP(wait_for_event, "epoll_wait", 3, int, epoll_event*, int, int),
                     PMPI_WRAP(wait_for_event, "epoll_pwait", 3, int, epoll_event*, int, int, Mask),
                     PMPI_WRAP(wait_for_event, "epoll_pwait2", 3, int, epoll_event*, int, Span, Mask),
                     PMPI_WRAP(wait_for_event, "sigsuspend", no_timeout, Mask)});
    // In a job of MPI alone, the code before each MPI call is one piece, and a sleep is a part of it.
    if (!setup.has_all_processes) return;
    libc::interpose({PMPI_WRAP(rest, "sleep", unsigned, unsigned), PMPI_WRAP(rest, "usleep", int, useconds_t),
                     PMPI_WRAP(rest, "nanosleep", int, Span, timespec*),
                     PMPI_WRAP(rest, "clock_nanosleep", int, clockid_t, int, Span, timespec*)});
}

}  // namespace pmpi::waits
