// What the recorder and mpirecordd say to each other, over one SOCK_SEQPACKET connection per thread.
//
//   recorder: watch                     daemon: (source | warning)* granted,  or  refused
//                                       daemon: notes, at any time
//   recorder: finish                    daemon: notes* finish
//
// Uprobes take a connection for each request:
//
//   recorder: probes group? place       daemon: source* granted,  or  refused
//
// So do the unprivileged events, where the kernel forbids users all of perf_event:
//
//   recorder: lend                      daemon: source,  or  refused
#pragma once

#include <sys/un.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "kernelbridge/event.hpp"
#include "kernelbridge/perf.hpp"
#include "support/file.hpp"

namespace kernelbridge::protocol {

inline constexpr std::uint16_t version = 1;
inline constexpr std::size_t longest_body = 16384;

/// Holds node.sock, or job-ID.sock for a daemon that serves one job.
inline constexpr std::string_view directory = "/run/mpirecordd";
std::string socket_path(std::string_view job);

/// A path that starts with '@' is abstract. Returns the address's length, or 0 if the path is too long.
unsigned socket_address(std::string_view path, sockaddr_un& address);

/// A private daemon finds its listening socket here.
inline constexpr int private_listener = 3;

enum class Type : std::uint16_t {
    watch,    // "THREAD CLASSES": the thread's id as its own process sees it
    finish,   // empty
    source,   // a Source, with the event's descriptor
    warning,  // a sentence
    granted,  // classes
    refused,  // a sentence; its number and meaning are the same in every version
    notes,    // notes, one after the other
    probes,   // empty
    group,    // with the descriptor of the counters that each hit is to read
    place,    // "THREAD OFFSET...", with the descriptor of the file; each `source` is then empty
    lend,     // a Loan; the `source` is empty
};

/// A software event of one of the client's threads, in user space. The fields are those of perf_event_attr.
struct Loan {
    std::uint64_t thread;  // as its own process sees it
    std::uint64_t config, sample_period, sample_type, sample_regs_user, sample_stack_user;
    std::uint64_t context_switch, watermark, wakeup;
};

/// The refusal of a message that is unexpected, or whose type is newer than the daemon.
inline constexpr const char* out_of_turn = "the request is out of turn";

struct Message {
    std::uint16_t version = 0;
    Type type = Type::refused;
    std::string body;
    support::Descriptor descriptor;
};

/// Never blocks and raises no signal. Returns false, with errno set, if nothing was sent.
bool send(int socket, Type type, std::string_view body, int descriptor = -1);

/// Never blocks. Without a message, errno is EAGAIN unless the connection is over.
/// Unless `take_descriptor`, the kernel closes any that come along.
std::optional<Message> receive(int socket, bool take_descriptor);

/// A fact about a thread that only system-wide events show.
struct Note {
    Kind kind = Kind::lost;
    std::int64_t end = 0;  // in the kernel's time
    std::uint64_t duration = 0;
    std::uint64_t value = 0;
    std::string_view text = {};
};

void append(const Note& note, std::string& body);

/// Stops at the first note that is cut short.
void for_each_note(std::string_view body, const std::function<void(const Note&)>& visit);

/// "ADDRESS:PORT", from 4 or 16 bytes in network order. An IPv4 address has one form, even if it is mapped to IPv6.
std::string endpoint_text(Bytes address, std::uint16_t port);

}  // namespace kernelbridge::protocol
