// The tables of messages.

#include "analyzer/analyses/catalogue/event_table.hpp"
#include "analyzer/analyses/traffic/traffic.hpp"
#include "analyzer/core/match/messages.hpp"

namespace analyzer {
namespace {

const Table<Flow> traffic_table("traffic", "Each pair of ranks with messages from one to the other, received or not.",
                                {{"from", &Flow::sender, Unit::id, "The sending rank"},
                                 {"to", &Flow::receiver, Unit::id, "The receiving rank"},
                                 {"messages", &Flow::messages, Unit::count, "Point-to-point messages"},
                                 {"bytes", &Flow::bytes, Unit::bytes, "Their total size"}});

const Table<SizeClass> message_sizes_table(
    "message_sizes", "Each class of sizes that has messages: 0, 1, 2 to 3, 4 to 7 bytes and so on.",
    {{"min", &SizeClass::least, Unit::bytes, "The smallest size of the class"},
     {"max", &SizeClass::most, Unit::bytes, "The largest"},
     {"messages", &SizeClass::messages, Unit::count, "Point-to-point messages"},
     {"bytes", &SizeClass::bytes, Unit::bytes, "Their total size"}});

struct MessageRow {
    RankId sender;
    RankId receiver;
    CommId communicator;
    std::uint32_t tag;
    std::uint64_t bytes;
    Time send_enter, post_enter, receive_enter, receive_leave;
};

const EventTable<MessageRow> messages_table(
    "messages", "Each matched message.",
    {{"sender", &MessageRow::sender, Unit::id, "The sending rank"},
     {"receiver", &MessageRow::receiver, Unit::id, "The receiving rank"},
     {"communicator", &MessageRow::communicator, Unit::id, "A number for each communicator"},
     {"tag", &MessageRow::tag, Unit::id, "Its tag"},
     {"bytes", &MessageRow::bytes, Unit::bytes, "Its size"},
     {"send_enter", &MessageRow::send_enter, Unit::seconds, "When the send began"},
     {"post_enter", &MessageRow::post_enter, Unit::seconds, "When the receive was posted"},
     {"receive_enter", &MessageRow::receive_enter, Unit::seconds, "When the call that completed the receive began"},
     {"receive_leave", &MessageRow::receive_leave, Unit::seconds, "When that call ended"}},
    "receiver", "send_enter", "receive_leave");

void write_traffic(JsonWriter& json, const Traffic& traffic) {
    json.key("traffic").object([&] {
        json.abridged ? json.key("matrix").array([] {}) : json.key("matrix").rows(traffic_table, traffic.matrix);
        json.key("sizes").rows(message_sizes_table, traffic.sizes);
    });
}

void write_traffic(TableSink& sink, const Traffic& traffic) {
    sink.write(traffic_table, traffic.matrix);
    sink.write(message_sizes_table, traffic.sizes);
}

/// The trace keeps no matches, so those of a receiver are made when it is first read.
void write_messages(TableSink& sink, const Trace& trace) {
    const auto matching = std::make_shared<const MessageMatching>(trace);
    write_events(sink, trace, messages_table, [&trace, matching](const Rank& rank, Lanes<MessageRow>& lanes) {
        const Time start = trace.extent.begin;
        Column<MessageRow> rows;
        matching->each_message(rank, [&](const Message& m) {
            if (m.kind != Message::Kind::data || !trace.window.contains(m.send.enter)) return;
            rows.push_back({m.sender, m.receiver, m.communicator, m.tag, m.bytes, m.send.enter - start,
                            m.post.enter - start, m.receive.enter - start, m.receive.leave - start});
        });
        lanes.add(std::move(rows), std::identity());
    });
}

}  // namespace

void add_traffic(Catalogue& all) {
    all.stages.add(measure_traffic);
    all.add_pattern(Cause::messages, find_tiny_messages);
    all.add_json(write_traffic);
    all.add_tables({&traffic_table, &message_sizes_table}, write_traffic);
    all.add_tables({&messages_table}, write_messages);
}

}  // namespace analyzer
