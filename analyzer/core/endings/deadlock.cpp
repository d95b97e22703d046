#include "analyzer/core/endings/endings.hpp"

namespace analyzer {

std::vector<std::size_t> find_deadlock(const std::vector<PendingOperation>& blockages, std::size_t ranks) {
    struct Edge {
        std::size_t blockage;
        RankId to;
    };
    enum class Mark : std::uint8_t { unseen, on_stack, done };

    IdVector<RankId, std::vector<Edge>> edges(ranks);
    for (std::size_t at = 0; at < blockages.size(); ++at) {
        if (blockages[at].under_way || blockages[at].one_of_several) continue;
        for (const RankId peer : blockages[at].waits_for) edges[blockages[at].rank].push_back({at, peer});
    }

    IdVector<RankId, Mark> marks(ranks, Mark::unseen);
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

std::vector<RankId> find_deadlocked(const std::vector<PendingOperation>& blockages,
                                    const IdVector<RankId, FinalState>& states) {
    // A call that any of several ranks could end has no obstacle of its own: one active rank may be enough for it.
    IdVector<RankId, std::size_t> obstacles(states.size());
    IdVector<RankId, std::vector<RankId>> waiters(states.size());
    for (const PendingOperation& blockage : blockages) {
        if (!blockage.holds() || blockage.one_of_several || states[blockage.rank] != FinalState::blocked) continue;
        for (const RankId peer : blockage.waits_for) {
            if (states[peer] == FinalState::active) continue;
            ++obstacles[blockage.rank];
            waiters[peer].push_back(blockage.rank);
        }
    }
    const auto blocked_ranks = [&](const auto& wanted) {
        std::vector<RankId> ranks;
        for (RankId rank{}; number(rank) < states.size(); rank = RankId{number(rank) + 1}) {
            if (states[rank] == FinalState::blocked && wanted(obstacles[rank])) ranks.push_back(rank);
        }
        return ranks;
    };
    if (std::find(states.begin(), states.end(), FinalState::active) == states.end())
        return blocked_ranks([](std::size_t) { return true; });

    std::vector<RankId> released = blocked_ranks([](std::size_t count) { return count == 0; });
    for (std::size_t at = 0; at < released.size(); ++at) {
        for (const RankId waiter : waiters[released[at]]) {
            if (--obstacles[waiter] == 0) released.push_back(waiter);
        }
    }
    return blocked_ranks([](std::size_t count) { return count > 0; });
}

}  // namespace analyzer
