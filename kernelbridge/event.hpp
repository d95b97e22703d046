// What the kernel did to a thread.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

namespace kernelbridge {

using NameId = std::uint32_t;

/// The numbers travel between the recorder and mpirecordd: add to the end only.
enum class Kind : std::uint8_t {
    // `name` is KIND or KIND:DETAIL, such as "preempted", "blocked", "fault" or "syscall:fsync".
    enter,
    leave,

    // `value` is a code address in this process. A sample's `offset` is what its StackReader returned.
    sample,
    page_fault,
    major_fault,

    lost,  // `value` records were dropped
    cpu,   // the thread runs on CPU `value` from now on

    // The rest have a `name`, and tell of the `duration` nanoseconds that ended `age` nanoseconds before `time`.
    tracepoint,   // `name` is SYSTEM:EVENT
    tcp_send,     // `name` is "SENDER>RECEIVER"; `value` bytes from `offset` in that stream
    tcp_receive,  // the same
    retransmit,   // `name` is "SENDER>RECEIVER"
    ran_instead,  // the process `name` had CPU `value` while this thread was ready to run
    woken_by,     // `name` woke this thread, which then spent `duration` on the run queue
    block_io,     // a request of `value` bytes; `name` is "DEVICE OPERATION"
    blocked_in,   // another thread looked, and found this one asleep in the system call `name`
};

struct Event {
    std::int64_t time = 0;  // this process's CLOCK_MONOTONIC_RAW, in nanoseconds
    Kind kind = Kind::enter;
    NameId name = 0;
    std::uint64_t value = 0;
    std::uint64_t offset = 0;
    std::uint64_t duration = 0;
    std::uint64_t age = 0;
};

/// Zero if `to` is not the later one.
inline std::uint64_t time_between(std::int64_t from, std::int64_t to) {
    return to > from ? static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from) : 0;
}

/// Gives each text a small number, counting from 0, so that a reader can keep what it derives in a vector.
class Names {
public:
    /// Past this many, every new text becomes "other".
    static constexpr std::size_t limit = 16384;

    NameId intern(std::string_view text) {
        if (texts_.size() >= limit && !ids_.contains(text)) text = "other";
        if (const auto known = ids_.find(text); known != ids_.end()) return known->second;
        const auto id = static_cast<NameId>(texts_.size());
        ids_.emplace(texts_.emplace_back(text), id);
        return id;
    }

    std::string_view operator[](NameId id) const { return texts_[id]; }

private:
    std::deque<std::string> texts_;
    std::unordered_map<std::string_view, NameId> ids_;
};

}  // namespace kernelbridge
