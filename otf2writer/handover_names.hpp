// What the recorder writes of waits outside MPI. docs/trace-format.md gives its meaning.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace otf2writer::names::handover {

/// Of the regions of blocking calls.
inline constexpr std::string_view source_file = "WAIT";

/// What a thread does to a channel. Each is an unsigned parameter whose value is the channel.
enum class Action : std::uint8_t {
    write,  // with the attribute BYTES
    read,   // the same; 0 at the end of the stream
    close,  // the writing end
    connect,
    accept,
    release,  // a lock, a condition variable, a semaphore or a barrier that others wait for
    lock,
    wake,  // from one of the other three
    create,
    begin,
    end,
    join,
    reap,  // the value is the child's pid, or 0 if that is not known
    ready  // a poll or the like returned for another reason than its timeout; the value is 0
};

inline constexpr std::array<std::string_view, 14> parameters{
    "wait:write", "wait:read",   "wait:close", "wait:connect", "wait:accept", "wait:release", "wait:lock",
    "wait:wake",  "wait:create", "wait:begin", "wait:end",     "wait:join",   "wait:reap",    "wait:ready"};
static_assert(parameters.size() == static_cast<std::size_t>(Action::ready) + 1);

/// A channel is a hash. Its lowest bits say what it is.
enum class Medium : std::uint8_t {
    memory,
    pipe,
    socket_pair,
    local_request,  // a Unix socket, from the side that connected
    local_reply,
    tcp_up,  // from the lower address and port to the higher
    tcp_down,
};
inline constexpr std::uint64_t medium_mask = 7;

constexpr Medium medium_of(std::uint64_t channel) {
    return static_cast<Medium>(channel & medium_mask);
}

constexpr bool is_tcp(std::uint64_t channel) {
    return medium_of(channel) >= Medium::tcp_up;
}

}  // namespace otf2writer::names::handover
