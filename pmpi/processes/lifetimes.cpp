// Wrappers of the functions that end a program or start another.
#include <alloca.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstring>

#include "pmpi/core/guard.hpp"
#include "pmpi/core/worker_threads.hpp"
#include "pmpi/libc/interposition.hpp"
#include "pmpi/processes/environment.hpp"
#include "pmpi/processes/processes.hpp"

namespace pmpi {
namespace {

using libc::real;

bool is_runnable(const char* path, int folder = AT_FDCWD) {
    const int saved = errno;
    const bool runnable = faccessat(folder, path, X_OK, 0) == 0;
    errno = saved;
    return runnable;
}

/// Programs try exec on each folder of the PATH, so the journals are closed only for a call that is `likely` to work.
template <class Exec>
int replace_program(const char* path, bool likely, char* const* environment, Exec exec) {
    const bool ended = likely && end_program(path);
    const int result = exec(environment_for_next_program(environment));
    if (ended) begin_program_again();
    return result;
}

int wrapped_execve(const char* path, char* const* arguments, char* const* environment) {
    return replace_program(path, is_runnable(path), environment,
                           [&](char* const* next) { return real<wrapped_execve>(path, arguments, next); });
}

int wrapped_execvpe(const char* file, char* const* arguments, char* const* environment) {
    return replace_program(file, file != nullptr && (std::strchr(file, '/') == nullptr || is_runnable(file)),
                           environment,
                           [&](char* const* next) { return real<wrapped_execvpe>(file, arguments, next); });
}

int wrapped_fexecve(int file, char* const* arguments, char* const* environment) {
    return replace_program(nullptr, true, environment,
                           [&](char* const* next) { return real<wrapped_fexecve>(file, arguments, next); });
}

int wrapped_execveat(int folder, const char* path, char* const* arguments, char* const* environment, int flags) {
    return replace_program(
        (flags & AT_EMPTY_PATH) != 0 ? nullptr : path, (flags & AT_EMPTY_PATH) != 0 || is_runnable(path, folder),
        environment, [&](char* const* next) { return real<wrapped_execveat>(folder, path, arguments, next, flags); });
}

template <auto exec>
int exec_with_environ(const char* path, char* const* arguments) {
    return exec(path, arguments, environ);
}

/// For execl, execlp and execle. The list is on the stack, as it is in the C library.
template <auto exec, bool environment_follows>
int exec_with_list(const char* path, char* first, ...) {
    va_list rest;
    std::size_t count = 1;
    va_start(rest, first);
    for (const char* argument = first; argument != nullptr; argument = va_arg(rest, char*)) ++count;
    va_end(rest);
    auto** const arguments = static_cast<char**>(alloca(count * sizeof(char*)));
    arguments[0] = first;
    va_start(rest, first);
    for (std::size_t at = 1; at < count; ++at) arguments[at] = va_arg(rest, char*);
    char* const* const environment = environment_follows ? va_arg(rest, char* const*) : environ;
    va_end(rest);
    return exec(path, arguments, environment);
}

template <libc::Name name>
int wrapped_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                  const posix_spawnattr_t* attributes, char* const* arguments, char* const* environment) {
    return real<wrapped_spawn<name>>(child, path, actions, attributes, arguments,
                                     environment_for_next_program(environment));
}

template <libc::Name name>
void wrapped_exit(int status) {
    end_program();
    real<wrapped_exit<name>>(status);
}

/// Its parent leaves by the library's own _exit.
int wrapped_daemon(int keeps_folder, int keeps_descriptors) {
    const pid_t parent = getpid();
    const bool ended = end_program();
    const int result = real<wrapped_daemon>(keeps_folder, keeps_descriptors);
    if (ended && getpid() == parent) begin_program_again();
    return result;
}

/// The kernel refuses some changes of namespace to a process with several threads, so the recorder's end first. The
/// kernel counts a thread for a moment after it has been joined. None can start once children go to another pid
/// namespace.
template <class Change>
int change_namespaces(int kinds, Change change) {
    constexpr int new_time_namespace = 0x80, most_tries = 100, pause_us = 1000;
    constexpr int for_one_thread = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_THREAD | new_time_namespace;
    bool is_alone = false;
    if ((kinds & for_one_thread) == 0 || gettid() != getpid()) return change();
    const int saved = errno;
    // A thread of the recorder's passes for the program's until it has first run.
    for (int tries = 0; !is_alone && tries < most_tries; ++tries) {
        guarded([&] { is_alone = !program_has_other_threads(); });
        if (!is_alone) usleep(pause_us);
    }
    const bool ended = is_alone && end_program();
    errno = saved;
    if (!ended) return change();
    int result = change();
    for (int tries = 0; result != 0 && (errno == EINVAL || errno == EUSERS) && tries < most_tries; ++tries) {
        usleep(pause_us);
        errno = saved;
        result = change();
    }
    if (result != 0 || (kinds & CLONE_NEWPID) == 0) begin_program_again();
    return result;
}

int wrapped_unshare(int kinds) {
    return change_namespaces(kinds, [&] { return real<wrapped_unshare>(kinds); });
}

int wrapped_setns(int descriptor, int kinds) {
    return change_namespaces(kinds != 0 ? kinds : ~0, [&] { return real<wrapped_setns>(descriptor, kinds); });
}

}  // namespace

void interpose_on_lifetimes() {
    using libc::wrap;
    libc::interpose(
        {wrap<wrapped_execve>("execve"), wrap<wrapped_execvpe>("execvpe"), wrap<wrapped_fexecve>("fexecve"),
         wrap<wrapped_execveat>("execveat"), wrap<exec_with_environ<wrapped_execve>>("execv"),
         wrap<exec_with_environ<wrapped_execvpe>>("execvp"), wrap<exec_with_list<wrapped_execve, false>>("execl"),
         wrap<exec_with_list<wrapped_execve, true>>("execle"), wrap<exec_with_list<wrapped_execvpe, false>>("execlp"),
         wrap<wrapped_spawn<"posix_spawn">>("posix_spawn"), wrap<wrapped_spawn<"posix_spawnp">>("posix_spawnp"),
         wrap<wrapped_exit<"_exit">>("_exit"), wrap<wrapped_exit<"_Exit">>("_Exit"), wrap<wrapped_daemon>("daemon"),
         wrap<wrapped_unshare>("unshare"), wrap<wrapped_setns>("setns")});
}

}  // namespace pmpi
