// Pairs each receive with its send.
#pragma once

#include <cstdint>
#include <functional>

#include "analyzer/model/timeline.hpp"

namespace analyzer {

struct Message {
    enum class Kind : std::uint8_t {
        data,
        probed,         // `receive` is a probe that found the message, which comes again as data when it is received
        window_signal,  // from Win_post to Win_start and Win_complete, or from Win_complete to Win_wait
    };

    Kind kind;
    RankId sender;
    RankId receiver;
    CommId communicator;
    std::uint32_t tag;
    std::uint64_t bytes;
    CallStart send;  // starts the send
    Call send_done;  // completes the send; may not exist
    CallStart post;  // posts the receive
    Call receive;    // completes the receive
    Time sent;       // the send record: no later than the message left
    Time received;   // the receive record: no earlier than it arrived
    bool overtakes;  // the sender sent another before it, which a later receive takes
};

/// What no partner was found for, inside the trace's window if that is set.
struct Unmatched {
    std::uint64_t sends = 0;
    std::uint64_t receives = 0;
};

/// Messages match in order per communicator, sender, receiver and tag, and receives count in the order of their
/// posting. Matches are not stored but produced on demand, with the times that the trace had at construction. Build
/// another after `retime`.
class MessageMatching {
public:
    /// Collective. Tells each rank what was sent to it.
    explicit MessageMatching(const Trace& trace);

    /// Visits what `rank` received, in the order of posting. Threads may do so for different ranks at once.
    /// Then `left_over` hears of each send that no receive took, with its sender as the peer.
    Unmatched each_message(const Rank& rank, const std::function<void(const Message&)>& visit,
                           const std::function<void(const Transfer&)>& left_over = {}) const;

    /// A send, as its receiver learns of it.
    struct Envelope {
        Transfer transfer;
        Time start_enter;
        Time done_enter;
        Time done_leave;
    };

private:
    const Trace& trace_;
    Mail<Envelope> mail_;
};

}  // namespace analyzer
