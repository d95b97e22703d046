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
    write,  // with the attribute BYTES; 0 says only that the process has the writing end
    read,   // with BYTES; 0 at the end of the stream
    close,  // the writing end
    connect,
    accept,
    release,  // a lock, a condition variable, a semaphore or a barrier that others wait for
    lock,
    wake,  // from one of the other three
    create,
    begin,  // with the attribute AGE; the channel is 0 if the thread's creator is not known
    end,
    join,
    fork,  // the value of these two is the child's pid, or 0 if that is not known
    reap,
    ready  // a poll or the like returned before its timeout; the channel has something to read, or is 0
};

inline constexpr std::array<std::string_view, 15> parameters{
    "wait:write",  "wait:read",  "wait:close", "wait:connect", "wait:accept", "wait:release", "wait:lock", "wait:wake",
    "wait:create", "wait:begin", "wait:end",   "wait:join",    "wait:fork",   "wait:reap",    "wait:ready"};
static_assert(parameters.size() == static_cast<std::size_t>(Action::ready) + 1);

/// A channel is a hash that all its users arrive at, in any recording. Its two lowest bits say what it is.
enum class Medium : std::uint8_t { memory, pipe, unix_socket, tcp };
inline constexpr std::uint64_t medium_bits = 3;
/// The two directions of a socket differ in this bit.
inline constexpr std::uint64_t direction_bit = 4;

constexpr Medium medium_of(std::uint64_t channel) {
    return static_cast<Medium>(channel & medium_bits);
}

}  // namespace otf2writer::names::handover
