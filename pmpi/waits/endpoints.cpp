#include "pmpi/waits/endpoints.hpp"

#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstring>

#include "pmpi/libc/descriptors.hpp"
#include "pmpi/waits/handovers.hpp"
#include "support/own_descriptors.hpp"

namespace pmpi::waits {
namespace {

/// These two have no channel. The first is looked at again at its next use.
constexpr std::uint64_t not_connected = 0, never_matched = Endpoint::only_reads;

std::uint64_t directed(std::uint64_t channel, bool is_forward) {
    return is_forward ? channel : channel | otf2writer::names::handover::direction_bit;
}

/// An IPv4 address is taken as IPv6 maps it, since one end may see it so.
struct Address {
    std::array<std::uint64_t, 2> host{};
    std::uint64_t port = 0;
    bool is_loopback = false;

    auto operator<=>(const Address&) const = default;
};

Address address_of(const sockaddr* name) {
    constexpr std::size_t mapped_at = 12;
    in6_addr host{};
    Address address;
    if (name->sa_family == AF_INET6) {
        host = reinterpret_cast<const sockaddr_in6*>(name)->sin6_addr;
        address.port = reinterpret_cast<const sockaddr_in6*>(name)->sin6_port;
    } else {
        host.s6_addr[mapped_at - 2] = host.s6_addr[mapped_at - 1] = 0xff;
        std::memcpy(host.s6_addr + mapped_at, &reinterpret_cast<const sockaddr_in*>(name)->sin_addr, sizeof(in_addr));
        address.port = reinterpret_cast<const sockaddr_in*>(name)->sin_port;
    }
    std::memcpy(address.host.data(), &host, sizeof host);
    address.is_loopback =
        IN6_IS_ADDR_LOOPBACK(&host) || (IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr[mapped_at] == IN_LOOPBACKNET);
    return address;
}

std::uint64_t tcp_channel(const Address& own, const Address& peer) {
    std::uint64_t hash = own.is_loopback || peer.is_loopback ? setup.network : 0;
    for (const Address& end : {std::min(own, peer), std::max(own, peer)})
        hash = mix(mix(mix(hash, end.host[0]), end.host[1]), end.port);
    return directed(channel_of(Medium::tcp, hash), own < peer);
}

/// 0 if the peer is closed or not yet accepted, or if the kernel does not tell.
std::uint32_t peer_inode(std::uint32_t inode) {
    const NoCancellation uninterrupted;
    const support::Descriptor kernel =
        support::open_aside([] { return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG); });
    struct {
        nlmsghdr header;
        unix_diag_req body;
    } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
              {AF_UNIX, 0, 0, UINT32_MAX, inode, UDIAG_SHOW_PEER, {UINT32_MAX, UINT32_MAX}}};
    struct {
        nlmsghdr header;
        unix_diag_msg body;
        nlattr first;
        std::uint32_t inode;
    } answer{};
    const bool is_known = send(kernel.get(), &request, sizeof request, 0) > 0 &&
                          recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                          answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.first.nla_type == UNIX_DIAG_PEER;
    return is_known ? answer.inode : 0;
}

/// A connection is named after the socket that connected, since the other does not exist until it is accepted. A pair
/// is named after the lower of its inodes.
std::uint64_t unix_channel(std::uint32_t inode, bool has_name, bool peer_has_name) {
    const std::uint32_t peer = peer_has_name ? inode : peer_inode(inode);
    if (peer == 0) return never_matched;
    const std::uint32_t first = has_name ? peer : std::min(inode, peer);
    return directed(channel_of(Medium::unix_socket, mix(setup.node, first)), first == inode);
}

std::uint64_t socket_channel(int descriptor, std::uint32_t inode, const sockaddr* intended) {
    // Of a Unix socket's name, only the length is needed.
    sockaddr_in6 own{}, peer{};
    socklen_t own_size = sizeof own, peer_size = sizeof peer;
    if (getsockname(descriptor, reinterpret_cast<sockaddr*>(&own), &own_size) != 0) return never_matched;
    const bool is_connected = getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &peer_size) == 0;
    if (own.sin6_family == AF_UNIX) {
        return is_connected ? unix_channel(inode, own_size > sizeof(sa_family_t), peer_size > sizeof(sa_family_t))
                            : never_matched;
    }
    int type = 0;
    socklen_t size = sizeof type;
    getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size);
    if ((own.sin6_family != AF_INET && own.sin6_family != AF_INET6) || type != SOCK_STREAM) return never_matched;
    if (!is_connected && intended == nullptr) return not_connected;
    return tcp_channel(address_of(reinterpret_cast<sockaddr*>(&own)),
                       address_of(is_connected ? reinterpret_cast<sockaddr*>(&peer) : intended));
}

[[gnu::noinline]] std::uint64_t identify(int descriptor, const sockaddr* peer) {
    struct stat status {};
    if (fstat(descriptor, &status) != 0) return not_connected;
    if (S_ISSOCK(status.st_mode)) return socket_channel(descriptor, status.st_ino, peer);
    if (!S_ISFIFO(status.st_mode)) return never_matched;
    const bool only_reads = (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY;
    return channel_of(Medium::pipe, mix(mix(setup.node, status.st_dev), status.st_ino)) |
           (only_reads ? Endpoint::only_reads : 0);
}

}  // namespace

Endpoint Endpoint::of(int descriptor, const sockaddr* peer) noexcept {
    using Kind = libc::OpenDescriptor::Kind;
    if (const Kind kind = libc::kind_of(descriptor); kind != Kind::pipe && kind != Kind::socket)
        return Endpoint(never_matched);
    std::atomic<void*>& state = libc::descriptor(descriptor)->state;
    auto word = reinterpret_cast<std::uint64_t>(state.load(std::memory_order_relaxed));
    if (word == not_connected || peer != nullptr) [[unlikely]] {
        const int saved = errno;
        word = identify(descriptor, peer);
        state.store(reinterpret_cast<void*>(word), std::memory_order_relaxed);
        errno = saved;
    }
    return Endpoint(word);
}

}  // namespace pmpi::waits
