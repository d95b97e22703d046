// Calls that wait without saying for what. The analyzer learns that from what the thread does next.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <tuple>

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
    if (result > 0 || (result < 0 && errno == EINTR)) note(call, Action::ready, 0);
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
