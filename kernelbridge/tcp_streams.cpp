#include "kernelbridge/tcp_streams.hpp"

#include <dirent.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "kernelbridge/protocol.hpp"

namespace kernelbridge {
namespace {

constexpr std::size_t sent = 0;
constexpr std::size_t received = 1;
constexpr std::size_t most_held = 1 << 16;

struct TransferCall {
    std::int64_t number;
    std::size_t direction;
    std::size_t flags;  // which argument may hold MSG_PEEK; 0 if none
};

constexpr TransferCall transfer_calls[] = {
    {SYS_writev, sent, 0},  {SYS_readv, received, 0},   {SYS_sendto, sent, 0}, {SYS_recvfrom, received, 3},
    {SYS_sendmsg, sent, 0}, {SYS_recvmsg, received, 2}, {SYS_write, sent, 0},  {SYS_read, received, 0},
};

/// The bytes that the application has written to and read from a TCP socket.
std::optional<std::array<std::uint64_t, 2>> byte_counts(int fd) {
    const auto get = [fd](tcp_info& info) {
        socklen_t size = sizeof info;
        return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
               size > offsetof(tcp_info, tcpi_bytes_retrans);
    };
    // Bytes read are bytes received minus bytes unread. That holds only if nothing arrives between the two queries.
    for (int attempt = 0; attempt < 3; ++attempt) {
        tcp_info before{};
        tcp_info info{};
        int unread = 0;
        if (!get(before) || ioctl(fd, SIOCINQ, &unread) != 0 || !get(info)) break;
        if (before.tcpi_bytes_received != info.tcpi_bytes_received) continue;
        constexpr int close_wait = 8;  // the peer's FIN counts as a byte
        return {
            {info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes,
             info.tcpi_bytes_received - static_cast<std::uint64_t>(unread) - (info.tcpi_state == close_wait ? 1 : 0)}};
    }
    return std::nullopt;
}

/// Calls getsockname or getpeername. Empty if the socket has no such Internet address.
std::string endpoint(int fd, int (*get)(int, sockaddr*, socklen_t*)) {
    sockaddr_in6 six{};
    socklen_t size = sizeof six;
    if (get(fd, reinterpret_cast<sockaddr*>(&six), &size) != 0) return {};
    const auto four = load<sockaddr_in>(std::as_bytes(std::span(&six, 1)), 0);
    if (six.sin6_family == AF_INET6)
        return protocol::endpoint_text(std::as_bytes(std::span(&six.sin6_addr, 1)), ntohs(six.sin6_port));
    if (four.sin_family == AF_INET)
        return protocol::endpoint_text(std::as_bytes(std::span(&four.sin_addr, 1)), ntohs(four.sin_port));
    return {};
}

}  // namespace

std::vector<std::int64_t> tcp_system_calls() {
    std::vector<std::int64_t> numbers;
    for (const TransferCall& call : transfer_calls) numbers.push_back(call.number);
    numbers.push_back(SYS_close);
    return numbers;
}

TcpStreams::TcpStreams(Names& names) : names_(names) {
    const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir("/proc/self/fd"), closedir);
    while (const dirent* entry = directory ? readdir(directory.get()) : nullptr) {
        const int fd = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
        if (const auto counts = byte_counts(fd)) {
            for (const std::size_t direction : {sent, received})
                sockets_[fd].streams[direction].position = (*counts)[direction];
        }
    }
}

void TcpStreams::returned(const SystemCall& call) {
    const auto fd = static_cast<int>(call.arguments[0]);
    if (call.number == SYS_close) sockets_.erase(fd);
    if (call.result <= 0) return;
    const auto* kind = std::find_if(std::begin(transfer_calls), std::end(transfer_calls),
                                    [&](const TransferCall& candidate) { return candidate.number == call.number; });
    if (kind == std::end(transfer_calls) || (kind->flags != 0 && (call.arguments[kind->flags] & MSG_PEEK) != 0)) return;
    Socket& socket = sockets_[fd];
    if (socket.identity == Identity::other) return;
    Stream& stream = socket.streams[kind->direction];
    const auto bytes = static_cast<std::uint64_t>(call.result);
    if (stream.held.size() < most_held) stream.held.push_back({call.begin, call.end, stream.position, bytes});
    stream.position += bytes;
    stream.used = holds_transfers_ = true;
}

/// A lost record may have been a close, so each descriptor is identified again. Lost transfers show as a mismatch
/// with the socket's byte count.
void TcpStreams::records_lost() {
    for (auto& [fd, socket] : sockets_) socket.identity = Identity::unknown;
}

void TcpStreams::identify(int fd, Socket& socket) {
    int protocol = 0;
    socklen_t size = sizeof protocol;
    const bool is_tcp = getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 && protocol == IPPROTO_TCP;
    const std::string peer = is_tcp ? endpoint(fd, getpeername) : "";
    if (peer.empty()) {
        socket = {Identity::other, {}};
        return;
    }
    const std::string local = endpoint(fd, getsockname);
    socket.identity = Identity::tcp;
    socket.streams[sent].name = names_.intern(local + ">" + peer);
    socket.streams[received].name = names_.intern(peer + ">" + local);
}

void TcpStreams::settle(const std::function<bool()>& up_to_date, std::vector<Event>& events) {
    if (!std::exchange(holds_transfers_, false)) return;
    for (auto& [fd, socket] : sockets_) {
        if (socket.streams[sent].held.empty() && socket.streams[received].held.empty()) continue;
        if (socket.identity == Identity::unknown) identify(fd, socket);
        const auto counts = socket.identity == Identity::tcp ? byte_counts(fd) : std::nullopt;
        for (const std::size_t direction : {sent, received}) {
            Stream& stream = socket.streams[direction];
            if (counts && (*counts)[direction] == stream.position) {
                for (const Transfer& transfer : stream.held) {
                    events.push_back({transfer.end, direction == sent ? Kind::tcp_send : Kind::tcp_receive, stream.name,
                                      transfer.bytes, transfer.offset, time_between(transfer.begin, transfer.end)});
                }
                stream.held.clear();
            } else if (counts && up_to_date()) {
                stream.position = (*counts)[direction];
                stream.held.clear();
                socket.identity = Identity::unknown;
            }
            holds_transfers_ |= !stream.held.empty();
        }
    }
}

bool TcpStreams::sends_on(std::string_view stream) const {
    return std::any_of(sockets_.begin(), sockets_.end(), [&](const auto& entry) {
        const Stream& outgoing = entry.second.streams[sent];
        return entry.second.identity == Identity::tcp && outgoing.used && names_[outgoing.name] == stream;
    });
}

}  // namespace kernelbridge
