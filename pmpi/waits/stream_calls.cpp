// Reads and writes on pipes and sockets, and the opening and closing of connections.
#include <unistd.h>

#include <tuple>

#include "pmpi/libc/descriptors.hpp"
#include "pmpi/waits/endpoints.hpp"
#include "pmpi/waits/handovers.hpp"

namespace pmpi::waits {
namespace {

/// Whether a signal handler has interrupted a recorded call. A call of its own would cut that one's wait in two.
bool interrupts_a_call() {
    if (here.thread == nullptr) return false;
    const otf2writer::JournalImage& journal = here.thread->image();
    const otf2writer::Record& last = journal.ring[(journal.head - 1) % otf2writer::JournalImage::capacity];
    return journal.head > 0 && last.type == otf2writer::Type::enter && last.words[1] != otf2writer::no_id;
}

template <class Forward>
[[gnu::always_inline]] inline ssize_t move_bytes(const WrappedFunction& function, const libc::Caller& caller,
                                                 int descriptor, Action action, int flags, Forward forward) {
    // A rank's standard streams lead to its launcher, which is not recorded.
    if ((descriptor <= STDERR_FILENO && !setup.has_all_processes) || !is_wanted(caller.return_address) ||
        interrupts_a_call())
        return forward();
    const Endpoint end = Endpoint::of(descriptor);
    libc::Call call(function, caller);
    const ssize_t moved = forward();
    if (moved < 0 || !end.has_channel() || (flags & (MSG_OOB | MSG_ERRQUEUE)) != 0) return moved;
    if (action == Action::write) {
        note(call, action, end.outgoing(), moved);
    } else if ((flags & MSG_PEEK) != 0) {
        note(call, Action::ready, 0);
    } else if ((flags & MSG_WAITALL) != 0 && moved > 1) {
        // A read depends on its first byte, and this one on its last too.
        note(call, action, end.incoming(), moved - 1);
        note(call, action, end.incoming(), 1);
    } else {
        note(call, action, end.incoming(), moved);
    }
    return moved;
}

ssize_t transfer_on_channel(const libc::Transfer& transfer, libc::Forward forward) {
    return move_bytes(transfer.writes ? blocking<"write"> : blocking<"read">, transfer.caller, transfer.descriptor,
                      transfer.writes ? Action::write : Action::read, 0, forward);
}

/// `flags` is the place of that argument, after the descriptor.
template <libc::Name name, Action action, std::size_t flags, class... Arguments>
ssize_t transfer(int descriptor, Arguments... arguments) {
    constexpr auto& real = libc::real<transfer<name, action, flags, Arguments...>>;
    if (here.active != nullptr) return real(descriptor, arguments...);
    return move_bytes(blocking<name>, PMPI_CALLER, descriptor, action, std::get<flags>(std::tie(arguments...)),
                      [&] { return real(descriptor, arguments...); });
}

/// sendfile reads a file, and writes to its first descriptor.
template <libc::Name name>
ssize_t send_file(int to, int from, off_t* offset, std::size_t count) {
    const auto forward = [&] { return libc::real<send_file<name>>(to, from, offset, count); };
    if (!is_wanted(__builtin_return_address(0)) || !Endpoint::of(to).has_channel()) return forward();
    return move_bytes(blocking<"sendfile">, PMPI_CALLER, to, Action::write, 0, forward);
}

int connect_socket(int descriptor, const sockaddr* peer, socklen_t size) {
    if (!is_wanted(__builtin_return_address(0))) return libc::real<connect_socket>(descriptor, peer, size);
    libc::Call call(blocking<"connect">, PMPI_CALLER);
    const int result = libc::real<connect_socket>(descriptor, peer, size);
    if (result != 0 && errno != EINPROGRESS) return result;
    if (const Endpoint end = Endpoint::of(descriptor, peer); end.has_channel())
        note(call, Action::connect, end.outgoing());
    return result;
}

template <libc::Name name, class... Rest>
int accept_socket(int listener, Rest... rest) {
    constexpr auto& real = libc::real<accept_socket<name, Rest...>>;
    if (!is_wanted(__builtin_return_address(0))) return real(listener, rest...);
    libc::Call call(blocking<name>, PMPI_CALLER);
    const int descriptor = real(listener, rest...);
    if (descriptor < 0) return descriptor;
    libc::remember(descriptor, libc::OpenDescriptor::Kind::socket, nullptr);
    if (const Endpoint end = Endpoint::of(descriptor); end.has_channel()) note(call, Action::accept, end.incoming());
    return descriptor;
}

int shut_down(int descriptor, int how) {
    if (how != SHUT_RD && is_wanted(__builtin_return_address(0))) {
        if (const Endpoint end = Endpoint::of(descriptor); end.has_channel()) note(Action::close, end.outgoing());
    }
    return libc::real<shut_down>(descriptor, how);
}

void note_closing(int /*descriptor*/, libc::OpenDescriptor& closing) noexcept {
    const Endpoint end(reinterpret_cast<std::uint64_t>(closing.state.load(std::memory_order_relaxed)));
    if (end.may_write() && is_wanted(nullptr)) note(Action::close, end.outgoing());
}

/// Whoever reads what the process prints waits for its end, even if it never prints.
void note_standard_streams() {
    for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
        if (const Endpoint end = Endpoint::of(descriptor); end.may_write() && here.thread != nullptr)
            append(*here.thread, read_ticks(), Action::write, end.outgoing());
    }
}

}  // namespace

void wrap_streams() {
    libc::hooks.channel = transfer_on_channel;
    libc::hooks.channel_closing = note_closing;
    if (setup.has_all_processes) note_standard_streams();
    using std::size_t;
    constexpr Action in = Action::read, out = Action::write;
    libc::interpose(
        {PMPI_WRAP(transfer, "send", out, 2, const void*, size_t, int),
         PMPI_WRAP(transfer, "sendto", out, 2, const void*, size_t, int, const sockaddr*, socklen_t),
         PMPI_WRAP(transfer, "sendmsg", out, 1, const msghdr*, int),
         PMPI_WRAP(transfer, "recv", in, 2, void*, size_t, int),
         libc::wrap<transfer<"recv", in, 3, void*, size_t, size_t, int>>("__recv_chk"),
         PMPI_WRAP(transfer, "recvfrom", in, 2, void*, size_t, int, sockaddr*, socklen_t*),
         libc::wrap<transfer<"recvfrom", in, 3, void*, size_t, size_t, int, sockaddr*, socklen_t*>>("__recvfrom_chk"),
         PMPI_WRAP(transfer, "recvmsg", in, 1, msghdr*, int), PMPI_WRAP(send_file, "sendfile"),
         PMPI_WRAP(send_file, "sendfile64"), libc::wrap<connect_socket>("connect"),
         PMPI_WRAP(accept_socket, "accept", sockaddr*, socklen_t*),
         PMPI_WRAP(accept_socket, "accept4", sockaddr*, socklen_t*, int), libc::wrap<shut_down>("shutdown")});
}

}  // namespace pmpi::waits
