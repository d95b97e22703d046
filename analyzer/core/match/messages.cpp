#include "analyzer/core/match/messages.hpp"

#include "analyzer/base/store/flat_map.hpp"

namespace analyzer {
namespace {

using Envelope = MessageMatching::Envelope;

/// The sends to one rank. Each sender's are read in order, and those that are passed over are parked by channel.
/// Programs mostly receive in the order of sending, so few are parked at a time.
class Inbox {
public:
    explicit Inbox(std::span<const RawMail::Parcel> parcels) {
        for (const RawMail::Parcel& parcel : parcels) by_sender_.find_or_add(parcel.sender, by_sender_.size());
        constexpr std::size_t all_buffers = std::size_t{1} << 20;
        const std::size_t buffer_size = std::max<std::size_t>(256, all_buffers / (by_sender_.size() + 1));
        for (const RawMail::Parcel& parcel : parcels) {
            if (streams_.empty() || streams_.back().sender != parcel.sender) {
                streams_.push_back(
                    {Cursor<Envelope>(*parcel.column, buffer_size), parcel.sender, &parcel, &parcel, parcel.first});
            }
            ++streams_.back().end_parcel;
        }
    }

    /// The send that `receive` matches, or null. Unless the receive is a probe, the send is used up.
    const Envelope* match(const Transfer& receive, bool& overtakes) {
        const std::uint32_t* known = by_sender_.find(number(receive.peer));
        if (!known) return nullptr;
        Stream& stream = streams_[*known];
        const bool consume = receive.state != Transfer::probe;
        const WideKey wanted = channel(stream, receive);
        if (const Queue* queue = stream.parked > 0 ? queues_.find(wanted) : nullptr) {
            const std::uint64_t position = parked_[queue->first].position;
            if (consume) unpark(stream, wanted);
            overtakes = false;
            return &stream.cursor[position];
        }
        while (!stream.exhausted()) {
            const Envelope& envelope = stream.cursor[stream.position];
            const WideKey found = channel(stream, envelope.transfer);
            if (found == wanted) {
                if (consume) stream.advance();
                overtakes = stream.parked > 0;
                return &envelope;
            }
            park(stream, found);
            stream.advance();
        }
        return nullptr;
    }

    template <class Visit>
    void each_left_over(Visit visit) {
        queues_.each([&](const WideKey& key, const Queue& queue) {
            Stream& stream = streams_[*by_sender_.find(key.high)];
            for (std::uint32_t at = queue.first; at != nothing; at = parked_[at].next)
                visit(RankId{stream.sender}, stream.cursor[parked_[at].position]);
        });
        for (Stream& stream : streams_) {
            for (; !stream.exhausted(); stream.advance()) visit(RankId{stream.sender}, stream.cursor[stream.position]);
        }
    }

private:
    static constexpr std::uint32_t nothing = UINT32_MAX;

    struct Stream {
        Cursor<Envelope> cursor;
        std::uint32_t sender;
        const RawMail::Parcel* parcel;
        const RawMail::Parcel* end_parcel;
        std::uint64_t position;
        std::uint64_t parked = 0;

        bool exhausted() const { return parcel == end_parcel; }
        void advance() {
            if (++position != parcel->end) return;
            if (++parcel != end_parcel) position = parcel->first;
        }
    };
    struct Parked {
        std::uint64_t position;
        std::uint32_t next;
    };
    struct Queue {
        std::uint32_t first = nothing;
        std::uint32_t last = nothing;
    };

    static WideKey channel(const Stream& stream, const Transfer& transfer) {
        return {stream.sender, joined(number(transfer.communicator), transfer.tag)};
    }

    void park(Stream& stream, const WideKey& key) {
        if (free_ == nothing) {
            free_ = parked_.size();
            parked_.push_back({0, nothing});
        }
        const std::uint32_t at = std::exchange(free_, parked_[free_].next);
        parked_[at] = {stream.position, nothing};
        Queue& queue = queues_[key];
        (queue.first == nothing ? queue.first : parked_[queue.last].next) = at;
        queue.last = at;
        ++stream.parked;
    }

    void unpark(Stream& stream, const WideKey& key) {
        Queue& queue = *queues_.find(key);
        const std::uint32_t at = queue.first;
        queue.first = std::exchange(parked_[at].next, free_);
        free_ = at;
        if (Queue emptied; queue.first == nothing) queues_.take(key, emptied);
        --stream.parked;
    }

    FlatMap<std::uint64_t, std::uint32_t> by_sender_;
    std::vector<Stream> streams_;
    FlatMap<WideKey, Queue> queues_;
    std::deque<Parked> parked_;
    std::uint32_t free_ = nothing;
};

}  // namespace

MessageMatching::MessageMatching(const Trace& trace) : trace_(trace), mail_(trace.team, trace.rank_count()) {
    send_from_each_rank(trace, mail_, [&](const Rank& rank, auto& outbox) {
        std::vector<Timeline> timelines = timelines_of(rank);
        for (const Transfer& send : rank.sends) {
            if (send.state != Transfer::message) continue;
            const Time enter = timelines[send.start_thread].begin_of(send.start);
            const Call done = timelines[send.done_thread].call(send.done);
            outbox.post(send.peer, {send, enter, done.enter, done.leave});
        }
    });
}

Unmatched MessageMatching::each_message(const Rank& rank, const std::function<void(const Message&)>& visit,
                                        const std::function<void(const Transfer&)>& left_over) const {
    const Definitions& definitions = trace_.definitions;
    const auto is_data = [&](const Transfer& transfer) {
        return transfer.state == Transfer::message &&
               definitions.communicators[transfer.communicator].kind == Communicator::Kind::messages;
    };
    const auto counts = [&](const Transfer& transfer, Time time) {
        return is_data(transfer) && (trace_.window == trace_.extent || trace_.window.contains(time));
    };

    const std::vector<RawMail::Parcel> parcels = mail_.parcels(number(rank.id));
    Inbox inbox(parcels);
    std::vector<Timeline> timelines = timelines_of(rank);
    Unmatched unmatched;
    Message message{};
    message.receiver = rank.id;
    for (const Transfer& receive : rank.receives) {
        if (receive.state != Transfer::message && receive.state != Transfer::probe) continue;
        message.post = timelines[receive.start_thread].start(receive.start);
        message.receive = timelines[receive.done_thread].call(receive.done);
        const Envelope* envelope = inbox.match(receive, message.overtakes);
        if (!envelope) {
            unmatched.receives += counts(receive, message.receive.leave) ? 1 : 0;
            continue;
        }
        const Transfer& send = envelope->transfer;
        const std::uint32_t first_thread = number(definitions.ranks[receive.peer].first_thread);
        message.kind = is_data(receive)                   ? Message::Kind::data
                       : receive.state == Transfer::probe ? Message::Kind::probed
                                                          : Message::Kind::window_signal;
        message.sender = receive.peer;
        message.communicator = receive.communicator;
        message.tag = receive.tag;
        message.bytes = send.bytes;
        message.send = {static_cast<ThreadId>(first_thread + send.start_thread), send.start, envelope->start_enter};
        message.send_done = {static_cast<ThreadId>(first_thread + send.done_thread), send.done, envelope->done_enter,
                             envelope->done_leave};
        message.sent = envelope->start_enter + send.record_offset;
        message.received = std::max(message.receive.enter, message.receive.leave - receive.record_offset);
        visit(message);
    }
    inbox.each_left_over([&](RankId sender, const Envelope& envelope) {
        unmatched.sends += counts(envelope.transfer, envelope.start_enter) ? 1 : 0;
        Transfer send = envelope.transfer;
        send.peer = sender;
        if (left_over) left_over(send);
    });
    return unmatched;
}

}  // namespace analyzer
