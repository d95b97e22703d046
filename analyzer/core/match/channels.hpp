// Brings together all that threads did to one pipe, socket, lock or thread.
#pragma once

#include <functional>

#include "analyzer/model/handovers.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {

/// A handover, with what a matcher on another rank must know of it.
struct ChannelUse {
    Call call;  // an instant, if it was done outside a blocking call
    Call poll;  // may not exist
    std::uint64_t channel;
    std::uint32_t bytes;
    Action action;
    bool by_helper;
    bool by_mpi_rank;

    /// The call that waited for something that happened then.
    const Call& waiter_for(Time time) const { return poll.exists() && time <= poll.leave ? poll : call; }
};

/// `timeline` is that of the handover's thread.
ChannelUse use_of(const Handover& handover, Timeline& timeline);

/// A read cannot return a byte before the write that holds it has begun.
struct TcpPair {
    ThreadId sender;
    Time sent;
    ThreadId receiver;
    Time received;
};

/// Each channel has a host among the ranks, which gets all its uses, with the times that the trace had at construction.
/// A process that ends closes the pipes and sockets that it still has. Forks and children are left out.
class ChannelMatching {
public:
    /// Collective.
    explicit ChannelMatching(const Trace& trace);

    /// Visits one channel after another. What gives comes at its call's enter, and what takes at the leave, so each
    /// comes after all that it can depend on.
    void each_use(const Rank& host, const std::function<void(const ChannelUse&)>& visit) const;

    /// Pairs by the offsets of bytes alone, so the clocks need not be synchronized.
    void each_tcp_pair(const Rank& host, const std::function<void(const TcpPair&)>& visit) const;

private:
    Mail<ChannelUse> mail_;
};

}  // namespace analyzer
