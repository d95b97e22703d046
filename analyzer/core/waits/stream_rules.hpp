// When the two ends of a pipe or socket wait for each other.
#pragma once

#include <deque>
#include <optional>

#include "analyzer/core/match/channels.hpp"
#include "analyzer/core/waits/dependency.hpp"

namespace analyzer {

/// Follows the bytes of one direction through the kernel's buffer. A read depends on the write of its first byte, and
/// a write that finds the buffer full on the read that makes room. Uses come as ChannelMatching::each_use gives them.
///
/// Some bytes may come from a process that was not recorded, or by a call that is not. A read therefore takes no more
/// than has been written by its end, which brings the two counts together again.
class StreamRules {
public:
    explicit StreamRules(Matches& found) : found_(found) {}

    void take(const ChannelUse& use);
    void finish();

private:
    struct Write {
        ChannelUse use;
        std::uint64_t end;     // the offset after its last byte
        std::uint64_t queued;  // how many others were unread at its enter
    };
    struct Read {
        CallStart call;
        std::uint64_t first;  // the offset of its first byte
    };

    void wake(const ChannelUse& poll);
    void read(const ChannelUse& use);
    void depend(const ChannelUse& waiter, const std::optional<ChannelUse>& cause);
    void retire_write();
    const Read* last_read_in(const Call& call) const;

    Matches& found_;
    std::deque<Write> unread_;
    std::deque<Read> reads_;  // the latest
    std::uint64_t written_ = 0;
    std::uint64_t read_ = 0;
    std::optional<ChannelUse> connected_;
    std::optional<ChannelUse> latest_;  // write or close
    std::optional<ChannelUse> closed_;
    bool is_served_ = false;  // its reader accepted the connection
};

}  // namespace analyzer
