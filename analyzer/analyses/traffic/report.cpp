// The tables of messages.

#include "analyzer/analyses/catalogue/catalogue.hpp"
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

const Table<MessageRow> messages_table(
    "messages", "Each matched message.",
    {{"sender", &MessageRow::sender, Unit::id, "The sending rank"},
     {"receiver", &MessageRow::receiver, Unit::id, "The receiving rank"},
     {"communicator", &MessageRow::communicator, Unit::id, "A number for each communicator"},
     {"tag", &MessageRow::tag, Unit::id, "Its tag"},
     {"bytes", &MessageRow::bytes, Unit::bytes, "Its size"},
     {"send_enter", &MessageRow::send_enter, Unit::seconds, "When the send began"},
     {"post_enter", &MessageRow::post_enter, Unit::seconds, "When the receive was posted"},
     {"receive_enter", &MessageRow::receive_enter, Unit::seconds, "When the call that completed the receive began"},
     {"receive_leave", &MessageRow::receive_leave, Unit::seconds, "When that call ended"}});

void write_traffic(JsonWriter& json, const Traffic& traffic) {
    json.key("traffic").object([&] {
        json.abridged ? json.key("matrix").array([] {}) : json.key("matrix").rows(traffic_table, traffic.matrix);
        json.key("sizes").rows(message_sizes_table, traffic.sizes);
    });
}

void write_traffic(TableSink& sink, const Trace& trace, const Traffic& traffic) {
    sink.write(traffic_table, traffic.matrix);
    sink.write(message_sizes_table, traffic.sizes);
    const MessageMatching matching(trace);
    const Time start = trace.extent.begin;
    const auto messages = send_to_leader<MessageRow>(trace, [&](const Rank& rank, const auto& post) {
        matching.each_message(rank, [&](const Message& m) {
            if (m.kind != Message::Kind::data || !trace.window.contains(m.send.enter)) return;
            post({m.sender, m.receiver, m.communicator, m.tag, m.bytes, m.send.enter - start, m.post.enter - start,
                  m.receive.enter - start, m.receive.leave - start});
        });
    });
    sink.stream(messages_table, [&](const auto& add) { messages->each(0, add); });
}

}  // namespace

void add_traffic(Catalogue& all) {
    all.stages.add(measure_traffic);
    all.add_pattern(Cause::messages, find_tiny_messages);
    all.add_json(write_traffic);
    all.add_tables({&traffic_table, &message_sizes_table, &messages_table}, write_traffic);
}

}  // namespace analyzer
