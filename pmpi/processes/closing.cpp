// Wrappers that let a program close or replace any descriptor, and spare the recorder's. To the program, those are not
// open.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "pmpi/core/guard.hpp"
#include "pmpi/core/signal_handlers.hpp"
#include "pmpi/libc/interposition.hpp"
#include "pmpi/libc/process.hpp"
#include "pmpi/processes/processes.hpp"
#include "support/own_descriptors.hpp"

namespace pmpi {
namespace {

using libc::real;
using support::DescriptorTurn;

/// The child of vfork has a table of descriptors of its own, in which the recorder has no use for any.
bool shares_descriptors() {
    return !libc::this_thread().has_vforked || !libc::is_vfork_child();
}

int wrapped_close(int fd) {
    if (support::is_own_descriptor(fd)) return errno = EBADF, -1;
    const DescriptorTurn turn(DescriptorTurn::program);
    return real<wrapped_close>(fd);
}

/// The program may have any number. If it is one of the recorder's, nothing more may be written to that.
void give_way_to(int fd) {
    if (!support::is_own_descriptor(fd) || !shares_descriptors()) return;
    const bool ended = end_program();
    if (!ended) mode = Mode::stopped;
    support::forget_own_descriptor(fd);
    if (ended) begin_program_again();
}

int wrapped_dup2(int from, int to) {
    give_way_to(to);
    const DescriptorTurn turn(DescriptorTurn::program);
    return real<wrapped_dup2>(from, to);
}

int wrapped_dup3(int from, int to, int flags) {
    give_way_to(to);
    const DescriptorTurn turn(DescriptorTurn::program);
    return real<wrapped_dup3>(from, to, flags);
}

/// Calls `close_run(first, last)` for each run of numbers between the recorder's, until one fails.
template <class CloseRun>
long close_around_own(unsigned first, unsigned last, CloseRun close_run) {
    const DescriptorTurn turn(DescriptorTurn::program);
    for (;;) {
        const int own = first <= last ? support::next_own_descriptor(first) : -1;
        if (own < 0 || static_cast<unsigned>(own) > last) return close_run(first, last);
        if (static_cast<unsigned>(own) > first && close_run(first, own - 1) != 0) return -1;
        if (static_cast<unsigned>(own) == last) return 0;
        first = own + 1;
    }
}

int wrapped_close_range(unsigned first, unsigned last, int flags) {
    const auto close_run = [&](unsigned from, unsigned to) { return real<wrapped_close_range>(from, to, flags); };
    return static_cast<int>(close_around_own(first, last, close_run));
}

void wrapped_closefrom(int first) {
    const int saved = errno;
    close_around_own(std::max(first, 0), UINT_MAX, [](unsigned from, unsigned to) {
        if (to == UINT_MAX) real<wrapped_closefrom>(static_cast<int>(from));
        for (; to != UINT_MAX && from <= to; ++from) real<wrapped_close>(static_cast<int>(from));
        return 0;
    });
    errno = saved;
}

/// Programs that are older than the library's close_range reach it in this way.
long wrapped_syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_close && support::is_own_descriptor(static_cast<int>(a))) return errno = EBADF, -1;
    if (number != SYS_close_range) return real<wrapped_syscall>(number, a, b, c, d, e, f);
    return close_around_own(a, b, [&](unsigned from, unsigned to) { return syscall(SYS_close_range, from, to, c); });
}

}  // namespace

void interpose_on_closing() {
    using libc::wrap;
    libc::interpose({wrap<wrapped_close>("close"), wrap<wrapped_dup2>("dup2"), wrap<wrapped_dup3>("dup3"),
                     wrap<wrapped_close_range>("close_range"), wrap<wrapped_closefrom>("closefrom"),
                     wrap<wrapped_syscall>("syscall")});
}

}  // namespace pmpi
