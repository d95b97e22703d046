#include "analyzer/core/match/channels.hpp"

#include <array>
#include <optional>
#include <set>
#include <tuple>

namespace analyzer {
namespace {

/// The clocks of two nodes are taken to differ by less than this.
constexpr Duration most_clock_error = 1'000'000;

bool takes(Action action) {
    return action == Action::read || action == Action::accept || action == Action::lock || action == Action::wake ||
           action == Action::begin || action == Action::join || action == Action::ready;
}

void post_uses(const Trace& trace, const Rank& rank, Outbox<ChannelUse>& outbox) {
    if (!rank.parts.find<Handovers>()) return;
    const bool is_mpi = std::ranges::any_of(rank.threads, [](const Thread& one) { return one.last_call != no_step; });
    const auto post = [&](ChannelUse use) {
        use.by_helper = !rank.thread(use.call.thread).acts_for_rank(trace.definitions);
        use.by_mpi_rank = is_mpi;
        outbox.post((use.channel >> 32U) % trace.rank_count(), use);
    };
    std::vector<Timeline> timelines = timelines_of(rank);
    std::set<std::uint64_t> open;
    each_handover(rank, [&](const Handover& one) {
        if (one.action == Action::fork || one.action == Action::reap) return;
        if (one.action == Action::write || one.action == Action::connect) open.insert(one.channel);
        if (one.action == Action::close) open.erase(one.channel);
        if (one.action != Action::write || one.bytes > 0) post(use_of(one, timelines[one.thread]));
    });
    if (timelines[0].size() == 0) return;
    Call last = timelines[0].call(timelines[0].size() - 1);
    last.enter = last.leave;
    for (const std::uint64_t channel : open) post({last, {}, channel, 0, Action::close, false, false});
}

/// One direction of a connection whose uses come by their offsets.
struct ByteMark {
    std::uint64_t byte;  // the first of a write, or the last of a read
    bool is_read;
    Time time;
    ThreadId thread;

    bool operator<(const ByteMark& other) const {
        return std::tie(byte, is_read) < std::tie(other.byte, other.is_read);
    }
};

class TcpStream {
public:
    void add(const ChannelUse& use) {
        const bool is_read = use.action == Action::read;
        if (use.action == Action::connect || use.action == Action::accept) ++openings_[use.action == Action::accept];
        if (use.bytes == 0) return;
        const std::uint64_t first = std::exchange(moved_[is_read], moved_[is_read] + use.bytes);
        marks_.add(is_read ? ByteMark{first + use.bytes - 1, true, use.call.leave, use.call.thread}
                           : ByteMark{first, false, use.call.enter, use.call.thread});
    }

    /// The offsets are in doubt if the addresses served twice, or if more was read than written.
    void finish(const std::function<void(const TcpPair&)>& visit) {
        if (openings_[0] > 1 || openings_[1] > 1 || moved_[1] > moved_[0]) return;
        std::optional<ByteMark> unseen;
        marks_.drain([&](const ByteMark& mark) {
            if (!mark.is_read) {
                unseen = mark;
            } else if (const std::optional<ByteMark> write = std::exchange(unseen, std::nullopt)) {
                visit({write->thread, write->time, mark.thread, mark.time});
            }
        });
    }

private:
    Sorter<ByteMark> marks_;
    std::array<std::uint64_t, 2> moved_{};     // written and read
    std::array<std::uint64_t, 2> openings_{};  // connects and accepts
};

}  // namespace

ChannelUse use_of(const Handover& handover, Timeline& timeline) {
    const Call poll = timeline.call(handover.poll);
    Call call = timeline.call(handover.step);
    if (handover.action == Action::begin) {
        call.leave = handover.time;
    } else if (!handover.in_call) {
        call.enter = call.leave = handover.time;
    }
    return {call, poll, handover.channel, handover.bytes, handover.action, false, false};
}

ChannelMatching::ChannelMatching(const Trace& trace) : mail_(trace.team, trace.rank_count()) {
    send_from_each_rank(trace, mail_, [&](const Rank& rank, auto& outbox) { post_uses(trace, rank, outbox); });
}

void ChannelMatching::each_use(const Rank& host, const std::function<void(const ChannelUse&)>& visit) const {
    const auto in_order = [](const ChannelUse& use) {
        const Duration early = medium_of(use.channel) == Medium::tcp ? most_clock_error : 0;
        const bool is_late = takes(use.action);
        return std::tuple(use.channel, is_late ? use.call.leave : use.call.enter - early, is_late);
    };
    mail_.each_sorted(host.id, in_order, std::cref(visit));
}

void ChannelMatching::each_tcp_pair(const Rank& host, const std::function<void(const TcpPair&)>& visit) const {
    std::optional<TcpStream> stream;
    std::uint64_t channel = 0;
    each_use(host, [&](const ChannelUse& use) {
        if (medium_of(use.channel) != Medium::tcp) return;
        if (std::exchange(channel, use.channel) != use.channel) {
            if (stream) stream->finish(visit);
            stream.emplace();
        }
        stream->add(use);
    });
    if (stream) stream->finish(visit);
}

}  // namespace analyzer
