// Making child processes, and waiting for them.
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cstdio>
#include <tuple>

#include "pmpi/waits/handovers.hpp"

namespace pmpi::waits {
namespace {

pid_t fork_child() {
    const Ticks start = read_ticks();
    const pid_t child = libc::real<fork_child>();
    if (child > 0 && is_wanted(__builtin_return_address(0))) note(Action::fork, child, start);
    return child;
}

template <libc::Name name>
int spawn(pid_t* child, const char* program, const posix_spawn_file_actions_t* actions,
          const posix_spawnattr_t* attributes, char* const* words, char* const* environment) {
    const Ticks start = read_ticks();
    const int error = libc::real<spawn<name>>(child, program, actions, attributes, words, environment);
    if (error == 0 && child != nullptr && is_wanted(__builtin_return_address(0))) note(Action::fork, *child, start);
    return error;
}

/// `ended(result)` is the pid of the child that the call has reaped, 0 if that is not known, or else negative.
template <class Forward, class Ended>
int await_child(const WrappedFunction& function, const libc::Caller& caller, int options, Forward forward,
                Ended ended) {
    if (!is_wanted(caller.return_address)) return forward();
    if ((options & WNOHANG) != 0) {
        const int result = forward();
        if (const pid_t child = ended(result); child >= 0) note(Action::reap, child);
        return result;
    }
    libc::Call call(function, caller);
    const int result = forward();
    if (const pid_t child = ended(result); child >= 0) note(call, Action::reap, child);
    return result;
}

/// `place` is that of the options, or past the arguments.
template <libc::Name name, std::size_t place, class... Arguments>
pid_t reap(Arguments... arguments) {
    return await_child(
        blocking<name>, PMPI_CALLER, std::get<place>(std::tuple(arguments..., 0)),
        [&] { return libc::real<reap<name, place, Arguments...>>(arguments...); },
        [](pid_t child) { return child > 0 ? child : -1; });
}

int reap_by_id(idtype_t type, id_t id, siginfo_t* child, int options) {
    return await_child(
        blocking<"waitid">, PMPI_CALLER, options, [&] { return libc::real<reap_by_id>(type, id, child, options); },
        [&](int result) { return result == 0 && child != nullptr && child->si_pid > 0 ? child->si_pid : -1; });
}

template <libc::Name name, class Argument>
int reap_shell(Argument argument) {
    return await_child(
        blocking<name>, PMPI_CALLER, 0, [&] { return libc::real<reap_shell<name, Argument>>(argument); },
        [](int status) { return status == -1 ? -1 : 0; });
}

}  // namespace

void wrap_children() {
    libc::interpose({PMPI_WRAP(reap, "wait", 1, int*), PMPI_WRAP(reap, "waitpid", 2, pid_t, int*, int),
                     PMPI_WRAP(reap, "wait3", 1, int*, int, rusage*),
                     PMPI_WRAP(reap, "wait4", 2, pid_t, int*, int, rusage*), libc::wrap<reap_by_id>("waitid"),
                     PMPI_WRAP(reap_shell, "system", const char*), PMPI_WRAP(reap_shell, "pclose", std::FILE*)});
    if (!setup.has_all_processes) return;
    libc::interpose(
        {libc::wrap<fork_child>("fork"), PMPI_WRAP(spawn, "posix_spawn"), PMPI_WRAP(spawn, "posix_spawnp")});
}

}  // namespace pmpi::waits
