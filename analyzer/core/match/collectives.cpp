#include "analyzer/core/match/collectives.hpp"

#include <array>
#include <tuple>

#include "analyzer/base/store/flat_map.hpp"

namespace analyzer {
namespace {

/// One rank's place in one communicator.
struct Participation {
    const Group* hosts = nullptr;  // null if the rank has nobody to meet there
    std::uint32_t position = 0;
    std::uint32_t next_ordinal = 0;
};

Participation participation_of(const Definitions& definitions, CommId id, RankId rank) {
    const Communicator& communicator = definitions.communicators[id];
    if (definitions.size_of(id) < 2 || !definitions.is_member(id, rank)) return {};
    const Group& first = definitions.groups[communicator.group];
    if (first.size() == 0) return {};
    if (const auto position = first.position(rank)) return {&first, *position};
    return {&first,
            static_cast<std::uint32_t>(first.size() + *definitions.groups[communicator.other_group].position(rank))};
}

/// A host takes several instances in a row, so that mail travels in batches; about as many as it sorts in its cache.
RankId host_of(const Group& hosts, CommId communicator, std::uint32_t ordinal) {
    const std::size_t in_a_row = std::max<std::size_t>(8, 4096 / hosts.size());
    return hosts.members()[(ordinal / in_a_row + number(communicator)) % hosts.size()];
}

void keep_later(const Member*& latest, const Member& member) {
    if (!latest || member.part.begin > latest->part.begin) latest = &member;
}

void each_latest_neighbour(const Instance& instance, const std::function<void(const Member&, const Member&)>& visit) {
    std::vector<const Member*> latest(instance.members.size());
    instance.each_neighbour([&](const Member& member, const Member& neighbour) {
        keep_later(latest[&member - instance.members.data()], neighbour);
    });
    for (std::size_t at = 0; at < latest.size(); ++at) {
        if (latest[at]) visit(instance.members[at], *latest[at]);
    }
}

}  // namespace

void Instance::each_neighbour(const std::function<void(const Member&, const Member&)>& visit) const {
    const auto sources_of = [&](const Member& member) {
        const auto found = trace.sources.find({member.part.communicator, member.rank});
        return found == trace.sources.end() ? std::span<const std::uint32_t>() : std::span(found->second);
    };
    for (const Member& member : members) {
        const Collective& part = member.part;
        for (const std::uint32_t position : sources_of(member)) {
            const auto source =
                std::ranges::partition_point(members, [&](const Member& other) { return other.position < position; });
            if (source == members.end() || source->position != position || position == member.position) continue;
            const Collective& sending = source->part;
            // A pair that may have nothing to exchange need not meet.
            const bool has_data = part.pattern == Pattern::neighbours && part.receives && sending.bytes_sent > 0;
            if (part.done != no_step && (has_data || sending.begin <= part.end)) visit(member, *source);

            if (sending.done == no_step || sending.bytes_sent <= always_eager || part.begin <= sending.waiting_from ||
                part.begin > sending.end)
                continue;
            const std::span<const std::uint32_t> its_sources = sources_of(*source);
            if (!std::ranges::binary_search(its_sources, member.position)) visit(*source, member);
        }
    }
}

void Instance::each_dependency(const std::function<void(const Member&, const Member&)>& visit) const {
    if (!pattern || pattern == Pattern::independent) return;
    if (is_among_neighbours(*pattern)) return each_latest_neighbour(*this, visit);
    const auto side = [&](const Member& member) { return first_group_size > 0 && member.position >= first_group_size; };

    // The last to begin, in each group, of those that the others need.
    std::array<const Member*, 2> latest{};
    for (const Member& member : members) {
        if (member.is_needed(*pattern) && pattern != Pattern::scan) keep_later(latest[side(member)], member);
    }
    for (const Member& member : members) {
        if (pattern == Pattern::scan) keep_later(latest[0], member);
        const Member* awaited = latest[first_group_size > 0 && !side(member)];
        if (!member.needs_others(*pattern) || member.part.done == no_step) continue;
        if (awaited && awaited != &member) visit(member, *awaited);
    }
}

CollectiveMatching::CollectiveMatching(const Trace& trace) : trace_(trace), mail_(trace.team, trace.rank_count()) {
    send_from_each_rank(trace, mail_, [&](const Rank& rank, auto& outbox) {
        FlatMap<std::uint64_t, Participation> participations;
        for (const Collective& part : rank.collectives) {
            if (part.communicator == none<CommId>) continue;
            Participation* own = participations.find(number(part.communicator));
            if (!own)
                own = &participations.find_or_add(number(part.communicator),
                                                  participation_of(trace.definitions, part.communicator, rank.id));
            if (!own->hosts) continue;
            const std::uint32_t ordinal = own->next_ordinal++;
            outbox.post(host_of(*own->hosts, part.communicator, ordinal),
                        {part, ordinal, own->position, rank.id, rank.thread_id(0)});
        }
    });
}

void CollectiveMatching::each_instance(const Rank& host, const std::function<void(const Instance&)>& visit) const {
    const auto in_order = [](const Member& a) { return std::tie(a.part.communicator, a.ordinal, a.position); };

    std::vector<Member> members;
    const auto finish_instance = [&] {
        if (members.empty()) return;
        const CommId id = members[0].part.communicator;
        const Communicator& communicator = trace_.definitions.communicators[id];
        Instance instance{members, 0, members.size() == trace_.definitions.size_of(id), true, trace_};
        if (communicator.other_group != none<GroupId>)
            instance.first_group_size = trace_.definitions.groups[communicator.group].size();

        for (const Member& member : members) {
            if (member.part.done == no_step) continue;
            if (instance.pattern && instance.pattern != member.part.pattern) instance.consistent = false;
            instance.pattern = member.part.pattern;
        }
        if (!instance.consistent) instance.pattern.reset();
        visit(instance);
        members.clear();
    };
    mail_.each_sorted(host.id, in_order, [&](const Member& member) {
        if (!members.empty() &&
            (members[0].part.communicator != member.part.communicator || members[0].ordinal != member.ordinal)) {
            finish_instance();
        }
        members.push_back(member);
    });
    finish_instance();
}

}  // namespace analyzer
