#include "analyzer/core/clocks/domains.hpp"

#include <map>

#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

/// Score-P measures offsets of some microseconds between ranks that do share a clock, and more on a busy node.
constexpr Duration largest_false_offset = 20'000'000;

bool offsets_disagree(const Definitions& definitions, const ThreadClocks& threads) {
    std::map<std::uint32_t, ThreadId> first_on_node;
    for (const RankDefinition& rank : definitions.ranks) {
        if (rank.threads == 0 || !threads.extents[rank.first_thread]) continue;
        const ThreadId first = first_on_node.try_emplace(rank.node, rank.first_thread).first->second;
        const Time time = threads.extents[rank.first_thread]->end;
        if (clocksync::distance(threads.recorded[first], threads.recorded[rank.first_thread], time, time) >
            largest_false_offset) {
            return true;
        }
    }
    return false;
}

}  // namespace

ThreadClocks::ThreadClocks(const Trace& trace)
    : extents(trace.definitions.threads.size()), recorded(trace.definitions.threads.size()) {
    Bytes mine;
    for (const Rank& rank : trace.ranks) {
        for (const Thread& thread : rank.threads) {
            pack(mine, thread.id);
            pack(mine, !thread.times.empty());
            pack(mine, thread.extent());
            pack_vector(mine, thread.clock_offsets);
        }
    }
    for (const Bytes& bytes : trace.team.transport().all_gather(mine)) {
        for (Unpacker unpacker(bytes); !unpacker.done();) {
            const auto thread = unpacker.value<ThreadId>();
            const bool has_events = unpacker.value<bool>();
            const auto extent = unpacker.value<Interval>();
            if (has_events) extents[thread] = extent;
            std::vector<ClockOffset> offsets;
            unpacker.append_vector(offsets);
            std::vector<TimeMap::Knot> knots;
            for (const ClockOffset& offset : offsets) {
                const Time time = std::clamp(offset.time, -clocksync::time_limit, clocksync::time_limit);
                knots.push_back(
                    {time, time + std::clamp(offset.offset, -clocksync::time_limit, clocksync::time_limit)});
            }
            recorded[thread] = TimeMap(knots);
        }
    }
}

Domains::Domains(const Definitions& definitions, const ThreadClocks& threads, bool split)
    : of_thread_(definitions.threads.size()) {
    split = split || offsets_disagree(definitions, threads);
    std::map<std::pair<std::string_view, std::size_t>, ClockId> known;
    std::map<std::uint32_t, int> domains_on_node;
    for (std::uint32_t r = 0; r < definitions.ranks.size(); ++r) {
        const RankDefinition& rank = definitions.ranks[RankId{r}];
        const std::string_view clock = definitions.property(RankId{r}, otf2writer::names::rank_property::clock);
        const std::size_t place = !clock.empty() ? 0 : split ? r : rank.node;
        const auto [entry, is_new] = known.try_emplace({clock, place}, static_cast<ClockId>(size()));
        if (is_new) {
            ranks_.emplace_back();
            recorded_.emplace_back();
            clocks_.emplace_back();
            has_events_.push_back(false);
            ++domains_on_node[rank.node];
        }
        guessed_ = guessed_ || (!is_new && clock.empty() && !definitions.from_mpirecord);
        ranks_[entry->second].push_back(RankId{r});
        for (std::uint32_t t = 0; t < rank.threads; ++t) {
            add_thread(static_cast<ThreadId>(number(rank.first_thread) + t), entry->second, threads);
        }
    }
    for (ClockId domain = 0; domain < size(); ++domain) {
        const std::uint32_t node = definitions.ranks[ranks_[domain].front()].node;
        const std::string name = node < definitions.nodes.size() ? definitions.nodes[node] : "";
        const std::string ranks = name_ranks(ranks_[domain]);
        names_.push_back(name.empty() ? ranks : domains_on_node[node] == 1 ? name : (name + ", ").append(ranks));
        const Time first = std::clamp(clocks_[domain].first, -clocksync::time_limit, clocksync::time_limit);
        clocks_[domain].fallback_shift = recorded_[domain].then(recorded_[0].inverse())(first) - first;
    }
}

void Domains::add_thread(ThreadId thread, ClockId domain, const ThreadClocks& threads) {
    of_thread_[thread] = domain;
    const std::optional<Interval>& extent = threads.extents[thread];
    if (!extent) return;
    clocksync::Clock& clock = clocks_[domain];
    if (!has_events_[domain]) {
        has_events_[domain] = true;
        recorded_[domain] = threads.recorded[thread];
        clock = {extent->begin, extent->end};
    }
    clock = {std::min(clock.first, extent->begin), std::max(clock.last, extent->end)};
}

}  // namespace analyzer
