// What the unfinished calls of a job were waiting for.
#include "analyzer/core/endings/endings.hpp"

#include <map>
#include <set>
#include <tuple>

#include "analyzer/core/match/messages.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_listed_ranks = 16;

struct AwaitedRow {
    RankId rank;
    ThreadId thread;
    PathId path;
    Awaited awaited;
    bool one_of_several;
};

struct ArrivalRow {
    RankId rank;
    CommId communicator;
    std::uint64_t started;
    std::uint64_t first_unfinished;  // as an ordinal
    bool among_neighbours = false;   // that one is
};

/// Collective. How far each rank got on the communicators whose collectives someone is waiting in.
std::map<CommId, std::map<RankId, ArrivalRow>> count_arrivals(const Trace& trace) {
    std::set<CommId> wanted;
    for (const Rank& rank : trace.ranks) {
        for (const Thread& thread : rank.threads) {
            for (const Awaited& awaited : thread.awaited) {
                if (awaited.operation == Awaited::Operation::collective && awaited.communicator != none<CommId>)
                    wanted.insert(awaited.communicator);
            }
        }
    }
    for (const CommId communicator : trace.team.all_gather(std::vector(wanted.begin(), wanted.end())))
        wanted.insert(communicator);
    std::map<CommId, std::map<RankId, ArrivalRow>> arrivals;
    if (wanted.empty()) return arrivals;
    const auto count = [&](const Rank& rank, std::vector<ArrivalRow>& rows) {
        std::map<CommId, ArrivalRow> counts;
        for (const Collective& collective : rank.collectives) {
            if (!wanted.contains(collective.communicator)) continue;
            ArrivalRow& row =
                counts.try_emplace(collective.communicator, ArrivalRow{rank.id, collective.communicator, 0, UINT64_MAX})
                    .first->second;
            if (collective.done == no_step && row.first_unfinished == UINT64_MAX) {
                row.first_unfinished = row.started;
                row.among_neighbours = is_among_neighbours(collective.pattern);
            }
            ++row.started;
        }
        for (const auto& [communicator, row] : counts) rows.push_back(row);
    };
    for (const ArrivalRow& row : gather_rows<ArrivalRow>(trace, count))
        arrivals[row.communicator].emplace(row.rank, row);
    return arrivals;
}

/// The members that have not started the collective with that ordinal.
std::vector<RankId> absentees(const Definitions& definitions, CommId id, std::uint64_t ordinal,
                              const std::map<RankId, ArrivalRow>& arrivals) {
    std::vector<RankId> absent;
    for (const GroupId group : {definitions.communicators[id].group, definitions.communicators[id].other_group}) {
        if (group == none<GroupId>) continue;
        for (const RankId member : definitions.groups[group].members()) {
            const auto found = arrivals.find(member);
            if (found == arrivals.end() || found->second.started <= ordinal) absent.push_back(member);
        }
    }
    std::sort(absent.begin(), absent.end());
    return absent;
}

/// Those of the absent members that are sources of `rank`.
std::vector<RankId> neighbours_among(const Trace& trace, CommId id, RankId rank, const std::vector<RankId>& absent) {
    const GroupId group = trace.definitions.communicators[id].group;
    const auto sources = trace.sources.find({id, rank});
    std::vector<RankId> found;
    if (group == none<GroupId> || sources == trace.sources.end()) return found;
    const std::vector<RankId>& members = trace.definitions.groups[group].members();
    for (const std::uint32_t position : sources->second) {
        if (position < members.size() && std::ranges::binary_search(absent, members[position]))
            found.push_back(members[position]);
    }
    std::sort(found.begin(), found.end());
    return found;
}

void wait_for(PendingOperation& blockage, const std::vector<RankId>& ranks) {
    blockage.missing = ranks.size();
    blockage.waits_for.assign(ranks.begin(), ranks.begin() + std::min(most_listed_ranks, ranks.size()));
}

/// `places` are blockages in one collective that all members have begun. Those that called different functions for it
/// wait for each other.
void find_mismatch(const Trace& trace, const std::vector<std::size_t>& places,
                   std::vector<PendingOperation>& blockages) {
    std::map<std::string_view, std::vector<std::size_t>> by_function;
    for (const std::size_t place : places) {
        const Region& call = trace.region_of(blockages[place].path);
        const std::string_view name = call.name;
        // A wait does not show which collective it is for.
        if (call.role != CallRole::wait)
            by_function[name.ends_with("_c") ? name.substr(0, name.size() - 2) : name].push_back(place);
    }
    for (const auto& [function, callers] : by_function) {
        std::vector<RankId> others;
        for (const auto& [other, its_callers] : by_function) {
            if (other == function) continue;
            for (const std::size_t place : its_callers) others.push_back(blockages[place].rank);
        }
        std::sort(others.begin(), others.end());
        for (const std::size_t place : callers) wait_for(blockages[place], others);
    }
}

/// The messages from one rank to another, on one communicator and with one tag.
struct Channel {
    RankId receiver;
    CommId communicator;
    RankId sender;
    std::uint32_t tag;

    auto key() const { return std::tie(receiver, communicator, sender, tag); }
    bool operator<(const Channel& other) const { return key() < other.key(); }
};

struct ChannelRow {
    Channel channel;
    bool received;  // while its sender was still waiting; otherwise it was sent and never received
};

/// A job may be stopped at any instant, also while a message is on its way. This tells such calls from stuck ones.
class Traffic {
public:
    /// Collective.
    explicit Traffic(const Trace& trace) {
        const std::vector<CallStart> unfinished = per_rank(trace, [](const Rank& rank) {
            const auto blocked =
                std::ranges::find_if(rank.threads, [](const Thread& thread) { return !thread.awaited.empty(); });
            return blocked == rank.threads.end() ? CallStart{} : CallStart{blocked->id, blocked->last_call};
        });
        if (std::ranges::none_of(unfinished, [](const CallStart& call) { return call.step != no_step; })) return;

        const MessageMatching matching(trace);
        const auto find_loose_ends = [&](const Rank& rank, std::vector<ChannelRow>& rows) {
            std::set<std::pair<Channel, bool>> found;
            const auto received = [&](const Message& message) {
                const CallStart& stuck = unfinished[number(message.sender)];
                const Call& done = message.send_done;
                if (message.kind != Message::Kind::data || stuck.step == no_step) return;
                if (!done.exists() || (done.thread == stuck.thread && done.step == stuck.step)) {
                    found.insert({{rank.id, message.communicator, message.sender, message.tag}, true});
                }
            };
            matching.each_message(rank, received, [&](const Transfer& send) {
                if (unfinished[number(rank.id)].step != no_step)
                    found.insert({{rank.id, send.communicator, send.peer, send.tag}, false});
            });
            for (const auto& [channel, was_received] : found) rows.push_back({channel, was_received});
        };
        for (const ChannelRow& row : gather_rows<ChannelRow>(trace, find_loose_ends))
            (row.received ? taken_ : offered_).insert(row.channel);
    }

    /// Must hear of all awaited sends before it is asked about receives, and be asked about those before sends.
    void offer(RankId sender, const Awaited& send) {
        const Channel channel{send.peer, send.communicator, sender, send.tag};
        if (!taken_.contains(channel)) offered_.insert(channel);
    }

    bool can_receive(RankId receiver, const Awaited& receive) {
        const bool any_sender = receive.peer == none<RankId>;
        for (auto channel =
                 offered_.lower_bound({receiver, receive.communicator, any_sender ? RankId{0} : receive.peer, 0});
             channel != offered_.end() && channel->receiver == receiver &&
             channel->communicator == receive.communicator && (any_sender || channel->sender == receive.peer);
             ++channel) {
            if (receive.tag != channel->tag && receive.tag != otf2writer::names::attribute::any) continue;
            taken_.insert(*channel);
            return true;
        }
        return false;
    }

    bool can_send(RankId sender, const Awaited& send) const {
        return taken_.contains({send.peer, send.communicator, sender, send.tag});
    }

private:
    std::set<Channel> offered_;
    std::set<Channel> taken_;
};

void add_awaited_rows(const Trace& trace, const Rank& rank, std::vector<AwaitedRow>& rows) {
    for (const Thread& thread : rank.threads) {
        if (thread.last_call == no_step || thread.awaited.empty()) continue;
        const PathId path = thread.path_of(thread.last_call);
        const std::string& call = trace.region_of(path).name;
        const bool any_will_do = (call == "MPI_Waitany" || call == "MPI_Waitsome") &&
                                 std::ranges::any_of(thread.awaited, [&](const Awaited& other) {
                                     return other.peer != thread.awaited[0].peer;
                                 });
        for (const Awaited& awaited : thread.awaited) rows.push_back({rank.id, thread.id, path, awaited, any_will_do});
    }
}

void mark_under_way(Traffic& traffic, const std::vector<AwaitedRow>& rows, std::vector<PendingOperation>& blockages) {
    using enum Awaited::Operation;
    for (const AwaitedRow& row : rows) {
        if (row.awaited.operation == send) traffic.offer(row.rank, row.awaited);
    }
    for (std::size_t at = 0; at < rows.size(); ++at) {
        if (rows[at].awaited.operation == receive)
            blockages[at].under_way = traffic.can_receive(rows[at].rank, rows[at].awaited);
    }
    for (std::size_t at = 0; at < rows.size(); ++at) {
        if (rows[at].awaited.operation == send)
            blockages[at].under_way = traffic.can_send(rows[at].rank, rows[at].awaited);
    }
}

}  // namespace

std::vector<PendingOperation> find_blockages(const Trace& trace, Symbols& symbols) {
    auto arrivals = count_arrivals(trace);
    Traffic traffic(trace);
    const std::vector<AwaitedRow> rows =
        gather_rows<AwaitedRow>(trace, [&](const Rank& rank, auto& found) { add_awaited_rows(trace, rank, found); });
    std::vector<PendingOperation> blockages;
    std::map<std::pair<CommId, std::uint64_t>, std::vector<RankId>> absent;
    std::map<std::pair<CommId, std::uint64_t>, std::vector<std::size_t>> begun_by_all;
    for (const auto& [rank, thread, path, awaited, one_of_several] : rows) {
        const CommId communicator = awaited.communicator;
        PendingOperation blockage{
            rank,
            symbols.describe(path),
            awaited.operation,
            {},
            0,
            awaited.tag,
            communicator == none<CommId> ? "" : trace.definitions.communicators[communicator].name};
        if (awaited.operation != Awaited::Operation::collective) {
            if (awaited.peer != none<RankId>) blockage.waits_for = {awaited.peer};
            blockage.missing = blockage.waits_for.size();
        } else if (const auto own = arrivals[communicator].find(rank);
                   own != arrivals[communicator].end() && own->second.first_unfinished != UINT64_MAX) {
            const std::uint64_t ordinal = own->second.first_unfinished;
            const auto [place, is_new] = absent.try_emplace({communicator, ordinal});
            if (is_new) place->second = absentees(trace.definitions, communicator, ordinal, arrivals[communicator]);
            if (own->second.among_neighbours) {
                wait_for(blockage, neighbours_among(trace, communicator, rank, place->second));
            } else {
                wait_for(blockage, place->second);
            }
            if (place->second.empty()) begun_by_all[place->first].push_back(blockages.size());
        }
        blockage.one_of_several = one_of_several;
        blockage.thread = thread;
        blockage.path = path;
        blockages.push_back(std::move(blockage));
    }
    for (const auto& [collective, places] : begun_by_all) find_mismatch(trace, places, blockages);
    mark_under_way(traffic, rows, blockages);
    return blockages;
}

}  // namespace analyzer
