// The table of what threads did to pipes, sockets, locks and children.
#include "analyzer/model/handovers.hpp"

#include "analyzer/analyses/catalogue/event_table.hpp"

namespace analyzer {
namespace {

struct HandoverRow {
    RankId rank;
    std::uint32_t thread;
    Time time;
    std::string_view action;
    std::string_view medium;
    std::uint64_t channel;
    std::uint64_t bytes;
};

const EventTable<HandoverRow> handovers_table(
    "handovers", "Each action on a pipe, a socket, a lock, a thread or a child, outside MPI.",
    {{"rank", &HandoverRow::rank, Unit::id, rank_meaning},
     {"thread", &HandoverRow::thread, Unit::id, thread_meaning},
     {"time", &HandoverRow::time, Unit::seconds, "When it was done; mostly the end of its call"},
     {"action", &HandoverRow::action, Unit::text, "Such as `wait:read`; the trace format lists them"},
     {"medium", &HandoverRow::medium, Unit::text, "`pipe`, `unix`, `tcp`, `memory` or `process`"},
     {"channel", &HandoverRow::channel, Unit::count, "Equal at both ends; for a child, its pid"},
     {"bytes", &HandoverRow::bytes, Unit::bytes, "That were written or read"}});

void write_handovers(TableSink& sink, const Trace& trace) {
    if (!trace.definitions.has_blocking_calls) return;
    write_events(sink, trace, handovers_table, [&trace](const Rank& rank, Lanes<HandoverRow>& lanes) {
        const Handovers* handovers = rank.parts.find<Handovers>();
        if (!handovers) return;
        lanes.add(handovers->all, [&trace, &rank](const Handover& one) {
            constexpr std::array<std::string_view, 4> media{"memory", "pipe", "unix", "tcp"};
            const bool is_of_child = one.action == Action::fork || one.action == Action::reap;
            // SQL's integers have a sign.
            return HandoverRow{rank.id,
                               one.thread,
                               one.time - trace.extent.begin,
                               otf2writer::names::handover::parameters[static_cast<std::size_t>(one.action)],
                               is_of_child ? "process" : media[static_cast<std::size_t>(medium_of(one.channel))],
                               one.channel & INT64_MAX,
                               one.bytes};
        });
    });
}

}  // namespace

void add_handovers(Catalogue& all) {
    all.add_query_tables({&handovers_table}, write_handovers);
}

}  // namespace analyzer
