// Names the code that makes ranks late. A context's excess is its time on the critical path less the mean rank's time
// in it, so the measure holds whether the same ranks are always late or they take turns.
#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/analyses/findings/finding.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_causes = 20;
/// Fewer samples than this name a function by chance.
constexpr int fewest_samples = 5;
/// A cause has at least this part of the excess of the largest.
constexpr double least_share_of_largest = 0.05;
/// Samples name a call path only if they cover this part of its time on the critical path, and its cause has this part
/// of its samples or of the waiting that it caused.
constexpr double least_share_of_path = 0.25;

struct SampledTimes {
    CallTree::Times on_path;
    CallTree::Times mean;
};

SampledTimes sampled_times(const Trace& trace, const ContextProfile& contexts) {
    SampledTimes times{CallTree::Times(contexts.tree.size()), CallTree::Times(contexts.tree.size())};
    for (const ContextProfile::Piece& piece : contexts.pieces) {
        if (!piece.samples || contexts.tree[piece.node].kind == CallTree::Kind::state) continue;
        times.on_path[piece.node] += seconds(piece.samples->on_path);
        times.mean[piece.node] += seconds(piece.samples->time) / static_cast<double>(trace.rank_count());
    }
    contexts.tree.add_callees(times.on_path);
    contexts.tree.add_callees(times.mean);
    return times;
}

std::vector<Branch> branches_with_excess(const CallTree& tree, const SampledTimes& times, double least) {
    CallTree::Times excess(tree.size());
    for (std::uint32_t id = 0; id < tree.size(); ++id)
        excess[FrameId{id}] = std::max(0.0, times.on_path[FrameId{id}] - times.mean[FrameId{id}]);
    tree.raise_callers(excess);
    std::vector<Branch> branches = choose_branches(tree, excess, times.mean);
    least = std::max(least, least_share_of_largest * excess[CallTree::root]);
    std::erase_if(branches, [&](const Branch& branch) { return branch.time < least; });
    branches.resize(std::min(branches.size(), most_causes));
    return branches;
}

/// Whether the path is code that has no name of its own: that before a call, or the rest of a thread or process that
/// others wait for.
bool needs_name(const Definitions& definitions, const CallPath& path) {
    return path.leads_to != none<RegionId> ||
           (definitions.has_blocking_calls && (path.region == thread_region || is_program(definitions, path.region)));
}

}  // namespace

SampledCauses find_sampled_causes(const Trace& trace, const Profile& profile, const CriticalPath& path,
                                  const ContextProfile& contexts) {
    const double least = fewest_samples * seconds(trace.definitions.sample_period_of(RankId{0}));
    const SampledTimes times = sampled_times(trace, contexts);
    std::vector<Branch> branches = branches_with_excess(contexts.tree, times, least / 2);
    // Code that is even may still be the place of a finding, such as serial code between parallel regions.
    const IdVector<FrameId, std::uint32_t> uneven = branch_of_nodes(contexts.tree, branches);
    for (Branch& even : choose_branches(contexts.tree, times.on_path, times.mean)) {
        const IdVector<FrameId, std::uint32_t> nodes = branch_of_nodes(contexts.tree, {even});
        bool overlaps = false;
        for (std::uint32_t id = 0; id < nodes.size(); ++id)
            overlaps = overlaps || (nodes[FrameId{id}] != no_branch && uneven[FrameId{id}] != no_branch);
        if (even.time < least || branches.size() == most_causes) break;
        if (!overlaps) branches.push_back({std::move(even.nodes), even.own_code_only, 0});
    }
    std::vector<IdVector<RankId, double>> by_rank = contexts.time_by_rank(trace, path.interval, branches);

    SampledCauses causes;
    for (std::size_t at = 0; at < branches.size(); ++at) {
        const Branch& branch = branches[at];
        causes.list.push_back({contexts.name_of(branch) + contexts.caller_text(branch), contexts.stack_of(branch),
                               std::move(by_rank[at])});
    }
    const IdVector<FrameId, std::uint32_t> owners = branch_of_nodes(contexts.tree, branches);
    std::map<PathId, std::map<std::uint32_t, double>> sampled;  // on the critical path, by branch
    for (const ContextProfile::Piece& piece : contexts.pieces) {
        if (!piece.samples) continue;
        sampled[piece.path][owners[piece.node]] += piece.on_path;
        if (owners[piece.node] != no_branch) causes.list[owners[piece.node]].on_path += piece.on_path;
    }
    IdVector<PathId, double> on_path(trace.paths.size());
    IdVector<PathId, double> waiting(trace.paths.size());
    for (const ProfileRow& row : profile.rows) {
        on_path[row.path] += seconds(row.on_path);
        waiting[row.path] += seconds(row.delay.total()) / static_cast<double>(trace.rank_count());
    }
    // Preemption stretches a path and the waiting for it, and is no code's doing.
    for (const ContextProfile::Piece& piece : contexts.pieces) {
        if (contexts.tree[piece.node].function != preempted_state || on_path[piece.path] <= 0) continue;
        waiting[piece.path] *= std::max(0.0, 1 - piece.on_path / on_path[piece.path]);
        on_path[piece.path] -= piece.on_path;
    }
    const IdVector<PathId, RegionId> parallel = parallel_regions(trace);
    for (const auto& [id, by_branch] : sampled) {
        if (!needs_name(trace.definitions, trace.paths[id]) || parallel[id] != none<RegionId>) continue;
        double all = 0;
        for (const auto& [branch, time] : by_branch) all += time;
        // An excess that explains the waiting comes first, and else the branch with the most time.
        std::pair<double, double> best{0, 0};
        for (const auto& [branch, time] : by_branch) {
            if (branch == no_branch || all < least_share_of_path * std::min(on_path[id], waiting[id] * 2)) continue;
            const double excess = std::min(time, branches[branch].time);
            const bool explains = waiting[id] > 0 && excess >= least_share_of_path * waiting[id];
            const std::pair score(explains ? excess : 0, time >= 2 * least_share_of_path * on_path[id] ? time : 0);
            if (score <= best) continue;
            best = score;
            causes.of_path[id] = branch;
        }
    }
    return causes;
}

}  // namespace analyzer
