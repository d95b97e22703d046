// The tables of ranks and of what each started: sends, receives and collectives, whether or not they were matched.
#include <array>

#include "analyzer/analyses/catalogue/event_table.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

constexpr const char* starting_path_meaning = "The call path of the call that started it, as in `call_paths`";
constexpr const char* communicator_meaning = "A number for each communicator, as in `messages`";

struct RankRow {
    RankId rank;
    std::string_view node;
    std::uint32_t threads;
};

const Table<RankRow> ranks_table("ranks", "Each rank.",
                                 {{"rank", &RankRow::rank, Unit::id, rank_meaning},
                                  {"node", &RankRow::node, Unit::text, "The name of its node"},
                                  {"threads", &RankRow::threads, Unit::count, "Its recorded threads"}});

void write_ranks(TableSink& sink, const Trace& trace) {
    const Definitions& definitions = trace.definitions;
    std::vector<RankRow> rows;
    for (const RankDefinition& rank : definitions.ranks)
        rows.push_back({static_cast<RankId>(rows.size()), definitions.nodes[rank.node], 0});
    for (const ThreadDefinition& thread : definitions.threads)
        rows[number(thread.rank)].threads += thread.runs_on_cpu ? 1 : 0;
    sink.write(ranks_table, rows);
}

/// The calls that operations start and end in. It keeps the buffers of one rank at a time.
class OperationCalls {
public:
    struct Calls {
        PathId path;
        Time begin;
        std::optional<Time> end;
    };

    explicit OperationCalls(const Trace& trace) : start_(trace.extent.begin) {}

    template <class Operation>
    Calls of(const Rank& rank, const Operation& operation) {
        if (std::exchange(rank_, &rank) != &rank) timelines_ = timelines_of(rank);
        Timeline& first = timelines_[operation.start_thread];
        Calls calls{first.path(operation.start), first.begin_of(operation.start) - start_, {}};
        if (operation.done != no_step) calls.end = timelines_[operation.done_thread].end_of(operation.done) - start_;
        return calls;
    }

private:
    Time start_;
    const Rank* rank_ = nullptr;
    std::vector<Timeline> timelines_;
};

struct TransferRow {
    RankId rank;
    std::uint32_t thread;
    std::string_view kind;
    PathId path;
    RankId peer;
    CommId communicator;
    std::uint32_t tag;
    std::uint64_t bytes;
    Time begin;
    std::optional<Time> end;
};

const EventTable<TransferRow> transfers_table(
    "transfers", "Each end of a point-to-point message, with or without the other.",
    {{"rank", &TransferRow::rank, Unit::id, rank_meaning},
     {"thread", &TransferRow::thread, Unit::id, thread_meaning},
     {"kind", &TransferRow::kind, Unit::text, "`send` or `receive`"},
     {"path", &TransferRow::path, Unit::id, starting_path_meaning},
     {"peer", &TransferRow::peer, Unit::id, "The rank at the other end"},
     {"communicator", &TransferRow::communicator, Unit::id, communicator_meaning},
     {"tag", &TransferRow::tag, Unit::id, "Its tag"},
     {"bytes", &TransferRow::bytes, Unit::bytes, "Its size"},
     {"begin", &TransferRow::begin, Unit::seconds, "When the call that started it began"},
     {"end", &TransferRow::end, Unit::seconds, "When the call that completed it ended, if one did"}});

void write_transfers(TableSink& sink, const Trace& trace) {
    const auto calls = std::make_shared<OperationCalls>(trace);
    write_events(sink, trace, transfers_table, [&trace, calls](const Rank& rank, Lanes<TransferRow>& lanes) {
        const auto as = [&](std::string_view kind) {
            return [&trace, &rank, calls, kind](const Transfer& one) -> std::optional<TransferRow> {
                if (one.state != Transfer::message ||
                    trace.definitions.communicators[one.communicator].kind != Communicator::Kind::messages)
                    return std::nullopt;
                const auto [path, begin, end] = calls->of(rank, one);
                return TransferRow{rank.id,  static_cast<std::uint32_t>(one.start_thread),
                                   kind,     path,
                                   one.peer, one.communicator,
                                   one.tag,  one.bytes,
                                   begin,    end};
            };
        };
        lanes.add(rank.sends, as("send"));
        lanes.add(rank.receives, as("receive"));
    });
}

struct CollectiveRow {
    RankId rank;
    std::uint32_t thread;
    std::string_view kind;
    PathId path;
    CommId communicator;
    RankId root;
    std::uint64_t bytes;
    Time begin;
    std::optional<Time> end;
};

const EventTable<CollectiveRow> collectives_table(
    "collectives", "Each rank's part in a collective operation.",
    {{"rank", &CollectiveRow::rank, Unit::id, rank_meaning},
     {"thread", &CollectiveRow::thread, Unit::id, thread_meaning},
     {"kind", &CollectiveRow::kind, Unit::text,
      "`barrier`, `all_to_all`, `one_to_all`, `all_to_one`, `scan`, `neighbours` or `other`"},
     {"path", &CollectiveRow::path, Unit::id, starting_path_meaning},
     {"communicator", &CollectiveRow::communicator, Unit::id, communicator_meaning},
     {"root", &CollectiveRow::root, Unit::id, "The rank of its root"},
     {"bytes", &CollectiveRow::bytes, Unit::bytes, "What this rank sent"},
     {"begin", &CollectiveRow::begin, Unit::seconds, "When the call that started it began"},
     {"end", &CollectiveRow::end, Unit::seconds, "When the call that completed it ended, if one did"}});

std::string_view kind_of_collective(Pattern pattern) {
    switch (pattern) {
    case Pattern::barrier: return "barrier";
    case Pattern::all_to_all:
    case Pattern::sparse: return "all_to_all";
    case Pattern::one_to_all: return "one_to_all";
    case Pattern::all_to_one: return "all_to_one";
    case Pattern::scan: return "scan";
    default: return is_among_neighbours(pattern) ? "neighbours" : "other";
    }
}

void write_collectives(TableSink& sink, const Trace& trace) {
    const auto calls = std::make_shared<OperationCalls>(trace);
    write_events(sink, trace, collectives_table, [calls](const Rank& rank, Lanes<CollectiveRow>& lanes) {
        lanes.add(rank.collectives, [&rank, calls](const Collective& one) {
            const auto [path, begin, end] = calls->of(rank, one);
            return CollectiveRow{rank.id,
                                 one.start_thread,
                                 kind_of_collective(one.pattern),
                                 path,
                                 one.communicator,
                                 one.root,
                                 one.bytes_sent,
                                 begin,
                                 end};
        });
    });
}

}  // namespace

void add_operation_tables(Catalogue& all) {
    all.add_query_tables({&ranks_table}, write_ranks);
    all.add_query_tables({&transfers_table}, write_transfers);
    all.add_query_tables({&collectives_table}, write_collectives);
}

}  // namespace analyzer
