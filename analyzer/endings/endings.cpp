#include "analyzer/endings/endings.hpp"

#include <map>
#include <set>
#include <tuple>

#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

namespace names = otf2writer::names;

constexpr AnomalyKind ended_early{"ended_early", Severity::loss, "The recording ends before MPI_Finalize does:"};
constexpr AnomalyKind recorder_loss{"recorder_loss", Severity::loss, ""};
constexpr AnomalyKind recorder_warning{"recorder_warning", Severity::note, ""};
constexpr AnomalyKind excluded_calls{"excluded_calls", Severity::note, "Some MPI calls were not recorded, as asked:"};

constexpr std::size_t most_listed_ranks = 16;

struct LastCall {
    PathId path = none<PathId>;
    bool unfinished = false;
    bool initialized = false;
    bool finalized = false;
    bool recording = true;
};

/// An unfinished call on any thread says more than the first thread's last one.
LastCall last_call_of(const Trace& trace, const Rank& rank) {
    LastCall last;
    for (const Thread& thread : rank.threads) {
        last.initialized = last.initialized || thread.after_init != no_step;
        last.finalized = last.finalized || thread.finalize != no_step;
        if (thread.last_call == no_step) continue;
        const auto is_gap = [&](PathId path) { return trace.paths[path].region == unrecorded_region; };
        last.recording = last.recording && std::none_of(thread.paths.begin(), thread.paths.end(), is_gap);
        if (last.path != none<PathId> && (last.unfinished || !thread.last_call_unfinished)) continue;
        last.path = thread.path_of(thread.last_call);
        last.unfinished = thread.last_call_unfinished;
    }
    return last;
}

/// Other tools do not say how a rank ended, and some record neither MPI_Init nor MPI_Finalize.
std::string_view ending_of(const Definitions& definitions, RankId rank, const LastCall& last) {
    const std::string_view stated = definitions.property(rank, names::rank_property::ending);
    if (!stated.empty()) return stated;
    const bool cut_off = last.recording && (last.unfinished || (last.initialized && !last.finalized));
    return cut_off ? "unknown" : names::ending::finalized;
}

void pass_on_properties(const Definitions& definitions, Rank& rank) {
    for (const auto& [name, kind] : {std::pair(names::rank_property::loss, &recorder_loss),
                                     std::pair(names::rank_property::warning, &recorder_warning),
                                     std::pair(names::rank_property::excluded, &excluded_calls)}) {
        for (const std::string_view text : definitions.properties(rank.id, name))
            rank.anomalies.add(*kind, text.empty() ? 0 : 1, text);
    }
}

struct AwaitedRow {
    RankId rank;
    PathId path;
    Awaited awaited;
};

struct ArrivalRow {
    RankId rank;
    CommId communicator;
    std::uint64_t started;
    std::uint64_t first_unfinished;  // as an ordinal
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
            if (collective.done == no_step) row.first_unfinished = std::min(row.first_unfinished, row.started);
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

std::vector<Blockage> find_blockages(const Trace& trace, Symbols& symbols) {
    auto arrivals = count_arrivals(trace);
    const std::vector<AwaitedRow> rows =
        gather_rows<AwaitedRow>(trace, [](const Rank& rank, std::vector<AwaitedRow>& found) {
            for (const Thread& thread : rank.threads) {
                if (thread.last_call == no_step) continue;
                for (const Awaited& awaited : thread.awaited)
                    found.push_back({rank.id, thread.path_of(thread.last_call), awaited});
            }
        });
    std::vector<Blockage> blockages;
    std::map<std::pair<CommId, std::uint64_t>, std::vector<RankId>> absent;
    for (const auto& [rank, path, awaited] : rows) {
        const CommId communicator = awaited.communicator;
        Blockage blockage{rank,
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
            blockage.missing = place->second.size();
            blockage.waits_for.assign(place->second.begin(),
                                      place->second.begin() + std::min(most_listed_ranks, place->second.size()));
        }
        blockages.push_back(std::move(blockage));
    }
    return blockages;
}

/// A send and a receive that match were about to finish, and hold nobody up.
std::vector<bool> find_matching(const std::vector<Blockage>& blockages) {
    using Channel = std::tuple<RankId, std::string_view>;
    std::multimap<Channel, std::size_t> receives;
    for (std::size_t at = 0; at < blockages.size(); ++at) {
        if (blockages[at].operation == Awaited::Operation::receive)
            receives.emplace(Channel{blockages[at].rank, blockages[at].communicator}, at);
    }
    std::vector<bool> matching(blockages.size());
    for (std::size_t at = 0; at < blockages.size(); ++at) {
        const Blockage& send = blockages[at];
        if (send.operation != Awaited::Operation::send || send.waits_for.empty()) continue;
        const auto [first, end] = receives.equal_range({send.waits_for[0], send.communicator});
        for (auto candidate = first; candidate != end && !matching[at]; ++candidate) {
            const Blockage& receive = blockages[candidate->second];
            if (matching[candidate->second] || (receive.tag != send.tag && receive.tag != names::attribute::any))
                continue;
            if (receive.waits_for.empty() || receive.waits_for[0] == send.rank)
                matching[at] = matching[candidate->second] = true;
        }
    }
    return matching;
}

}  // namespace

std::vector<std::size_t> find_deadlock(const std::vector<Blockage>& blockages, std::size_t ranks) {
    struct Edge {
        std::size_t blockage;
        RankId to;
    };
    enum class Mark : std::uint8_t { unseen, on_stack, done };
    const std::vector<bool> matching = find_matching(blockages);
    Table<RankId, std::vector<Edge>> edges(ranks);
    for (std::size_t at = 0; at < blockages.size(); ++at) {
        if (matching[at]) continue;
        for (const RankId peer : blockages[at].waits_for) edges[blockages[at].rank].push_back({at, peer});
    }

    Table<RankId, Mark> marks(ranks, Mark::unseen);
    std::vector<std::pair<RankId, std::size_t>> stack;  // each with the number of its edges that were tried
    for (std::uint32_t start = 0; start < ranks; ++start) {
        if (marks[RankId{start}] == Mark::unseen) stack.emplace_back(RankId{start}, 0);
        while (!stack.empty()) {
            const RankId rank = stack.back().first;
            marks[rank] = Mark::on_stack;
            if (stack.back().second == edges[rank].size()) {
                marks[rank] = Mark::done;
                stack.pop_back();
                continue;
            }
            const RankId next = edges[rank][stack.back().second++].to;
            if (marks[next] == Mark::unseen) stack.emplace_back(next, 0);
            if (marks[next] != Mark::on_stack) continue;
            std::vector<std::size_t> cycle;
            for (const auto& [member, tried] : stack) {
                if (member == next || !cycle.empty()) cycle.push_back(edges[member][tried - 1].blockage);
            }
            return cycle;
        }
    }
    return {};
}

Endings examine_endings(Trace& trace, Symbols& symbols) {
    const std::vector<LastCall> last_calls = per_rank(trace, [&](Rank& rank) {
        const LastCall last = last_call_of(trace, rank);
        const std::string_view how = ending_of(trace.definitions, rank.id, last);
        if (how != names::ending::finalized)
            rank.anomalies.add(ended_early, 1, std::string(how == "unknown" ? "cause unknown" : how) + ".");
        pass_on_properties(trace.definitions, rank);
        return last;
    });
    Endings endings;
    endings.blockages = find_blockages(trace, symbols);
    if (!trace.team.leads()) return endings;
    endings.deadlock = find_deadlock(endings.blockages, trace.rank_count());

    std::map<std::tuple<std::string_view, bool, PathId>, std::size_t> places;
    bool all_finalized = true;
    for (std::uint32_t rank = 0; rank < last_calls.size(); ++rank) {
        LastCall last = last_calls[rank];
        const std::string_view how = ending_of(trace.definitions, RankId{rank}, last);
        if (how == names::ending::finalized) last = {};
        all_finalized = all_finalized && how == names::ending::finalized;
        const auto [place, is_new] = places.try_emplace({how, last.unfinished, last.path}, endings.groups.size());
        if (is_new)
            endings.groups.push_back(
                {{}, std::string(how), last.unfinished, last.path == none<PathId> ? "" : symbols.describe(last.path)});
        endings.groups[place->second].ranks.push_back(RankId{rank});
    }
    if (all_finalized) endings.groups.clear();
    return endings;
}

}  // namespace analyzer
