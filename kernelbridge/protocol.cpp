#include "kernelbridge/protocol.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "support/own_descriptors.hpp"

namespace kernelbridge::protocol {
namespace {

struct Header {
    std::uint16_t version;
    Type type;
};

struct NoteHeader {
    std::int64_t end;
    std::uint64_t duration;
    std::uint64_t value;
    std::uint32_t kind;
    std::uint32_t text_size;
};
static_assert(sizeof(NoteHeader) == 32);

struct alignas(cmsghdr) Control {
    char bytes[CMSG_SPACE(sizeof(int))];
};

}  // namespace

std::string socket_path(std::string_view job) {
    return std::string(directory) + (job.empty() ? "/node" : "/job-" + std::string(job)) + ".sock";
}

unsigned socket_address(std::string_view path, sockaddr_un& address) {
    address = {};
    address.sun_family = AF_UNIX;
    if (path.empty() || path.size() >= sizeof address.sun_path) return 0;
    path.copy(address.sun_path, path.size());
    if (path[0] == '@') address.sun_path[0] = '\0';
    return static_cast<unsigned>(offsetof(sockaddr_un, sun_path) + path.size());
}

bool send(int socket, Type type, std::string_view body, int descriptor) {
    Header header{version, type};
    std::array<iovec, 2> parts{{{&header, sizeof header}, {const_cast<char*>(body.data()), body.size()}}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    Control control{};
    if (descriptor >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
        cmsghdr* rights = CMSG_FIRSTHDR(&message);
        rights->cmsg_len = CMSG_LEN(sizeof descriptor);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

std::optional<Message> receive(int socket, bool take_descriptor) {
    Header header{};
    std::string body(longest_body, '\0');
    std::array<iovec, 2> parts{{{&header, sizeof header}, {body.data(), body.size()}}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    Control control{};
    if (take_descriptor) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_LEN(sizeof(int));
    }
    ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    // If the peer closed with our request unread, this error comes once, before the messages that it had sent.
    if (size < 0 && errno == ECONNRESET) size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0) return std::nullopt;

    int descriptor = -1;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&message); rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
        std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    }
    support::Descriptor owned(support::move_aside(descriptor));
    if (static_cast<std::size_t>(size) < sizeof header || (message.msg_flags & MSG_TRUNC) != 0) {
        errno = EPROTO;
        return std::nullopt;
    }
    body.resize(static_cast<std::size_t>(size) - sizeof header);
    return Message{header.version, header.type, std::move(body), std::move(owned)};
}

void append(const Note& note, std::string& body) {
    const NoteHeader header{note.end, note.duration, note.value, static_cast<std::uint32_t>(note.kind),
                            static_cast<std::uint32_t>(note.text.size())};
    body.append(reinterpret_cast<const char*>(&header), sizeof header).append(note.text);
}

void for_each_note(std::string_view body, const std::function<void(const Note&)>& visit) {
    while (body.size() >= sizeof(NoteHeader)) {
        const auto header = load<NoteHeader>(std::as_bytes(std::span(body)), 0);
        body.remove_prefix(sizeof header);
        if (header.text_size > body.size()) return;
        // A newer daemon may know more kinds.
        const auto kind = static_cast<Kind>(header.kind);
        if (kind == Kind::lost || (kind >= Kind::retransmit && kind <= Kind::block_io)) {
            visit({kind, header.end, header.duration, header.value, body.substr(0, header.text_size)});
        }
        body.remove_prefix(header.text_size);
    }
}

std::string endpoint_text(Bytes address, std::uint16_t port) {
    const auto six = load<in6_addr>(address, 0);
    if (address.size() == sizeof six && IN6_IS_ADDR_V4MAPPED(&six)) address = address.last(sizeof(in_addr));
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (address.size() == sizeof(in_addr)) {
        inet_ntop(AF_INET, address.data(), text.data(), text.size());
        return text.data() + (":" + std::to_string(port));
    }
    inet_ntop(AF_INET6, &six, text.data(), text.size());
    return "[" + std::string(text.data()) + "]:" + std::to_string(port);
}

}  // namespace kernelbridge::protocol
