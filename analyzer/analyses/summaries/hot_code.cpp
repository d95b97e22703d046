// The calling contexts of a summary.
#include <unordered_map>

#include "analyzer/analyses/summaries/summaries.hpp"

namespace analyzer {
namespace {

Duration mean_of(double sum, const JobSummary& job) {
    constexpr double longest = 1e9;
    return static_cast<Duration>(1e9 * std::min(longest, sum / job.divisor()));
}

/// The nodes in which samples and calls end.
struct Nodes {
    explicit Nodes(const ContextProfile& contexts) {
        for (const ContextProfile::Piece& piece : contexts.pieces) {
            if (piece.samples) of_samples[piece.samples->code.key()] = piece.node;
            if (contexts.tree[piece.node].kind == CallTree::Kind::call) of_calls[piece.path] = piece.node;
        }
    }

    /// Calls `visit(FrameId, seconds)` for each row of the rank's leading thread that has a node.
    template <class Visit>
    void each(const otf2writer::RankSummary& rank, const SummaryCode::OfRank& ids, Visit visit) const {
        const double period = sample_period_of(rank);
        for (std::size_t at = 0; at < rank.samples.size(); ++at) {
            const auto node = of_samples.find(ids.samples[at].key());
            if (node != of_samples.end() && rank.samples[at].leads != 0)
                visit(node->second, period * static_cast<double>(rank.samples[at].count));
        }
        for (std::size_t at = 0; at < rank.calls.size(); ++at) {
            const auto node = of_calls.find(ids.calls[at]);
            if (node != of_calls.end() && rank.calls[at].leads != 0)
                visit(node->second, static_cast<double>(rank.calls[at].time) / 1e9);
        }
    }

    std::unordered_map<std::uint64_t, FrameId> of_samples;
    std::unordered_map<PathId, FrameId> of_calls;
};

}  // namespace

SampleSums sum_summary_samples(const JobSummary& job, const SummaryCode& code) {
    const Trace& trace = code.trace;
    std::unordered_map<std::string_view, StringId> strings;
    for (StringId id{}; number(id) < trace.definitions.strings.size(); id = StringId{number(id) + 1})
        strings.emplace(trace.definitions.strings[id], id);

    std::map<std::pair<PathId, std::uint64_t>, std::pair<SampleSum, double>> sums;  // with the seconds that lead
    const auto sum_of = [&](PathId path, SampledCode sampled) -> auto& {
        return sums.try_emplace({path, sampled.key()}, SampleSum{path, sampled}, 0).first->second;
    };
    for (std::size_t at = 0; at < job.ranks.size(); ++at) {
        const otf2writer::RankSummary& rank = job.ranks[at];
        const double period = sample_period_of(rank);
        for (std::size_t row = 0; row < rank.samples.size(); ++row) {
            const otf2writer::RankSummary::Sample& sample = rank.samples[row];
            auto& [sum, leading] = sum_of(SummaryCode::root, code.ranks[at].samples[row]);
            sum.count += sample.count;
            sum.slices |= sample.slots;
            leading += sample.leads != 0 ? period * static_cast<double>(sample.count) : 0;
        }
        for (std::size_t row = 0; row < rank.calls.size(); ++row) {
            const PathId path = code.ranks[at].calls[row];
            if (rank.calls[row].samples == 0) continue;
            sum_of(path, {trace.paths[path].stack, strings.at(trace.region_of(path).name)}).first.count +=
                rank.calls[row].samples;
        }
    }
    SampleSums list;
    for (auto& [key, entry] : sums) {
        entry.first.time = entry.first.on_path = mean_of(entry.second, job);
        list.push_back(entry.first);
    }
    sort_descending(list, &SampleSum::on_path);
    return list;
}

ContextProfile profile_summary(const JobSummary& job, SummaryCode& code, Symbols& symbols, const JobTimes& times,
                               const SampleSums& samples) {
    std::map<PathId, double> by_path;
    double preempted = 0, asleep = 0;
    for (std::size_t at = 0; at < job.ranks.size(); ++at) {
        const otf2writer::RankSummary& rank = job.ranks[at];
        double computing = times.ranks[at].computing();
        for (std::size_t row = 0; row < rank.calls.size(); ++row) {
            const CallClass of = class_of(rank, rank.calls[row]);
            if (rank.calls[row].leads == 0 || of == CallClass::communication || of == CallClass::start_or_end) continue;
            // Processes mostly wait for each other, which their length leaves out.
            if (of == CallClass::blocking && !job.has_mpi) continue;
            const double time = static_cast<double>(rank.calls[row].time) / 1e9;
            by_path[code.ranks[at].calls[row]] += time;
            computing -= of == CallClass::files ? 0 : time;
        }
        by_path[SummaryCode::root] += std::max(0.0, computing);
        preempted += times.ranks[at].preempted;
        asleep += times.ranks[at].asleep;
    }
    Profile profile;
    for (const auto& [path, sum] : by_path) {
        const Duration time = mean_of(sum, job);
        profile.rows.push_back(
            {.rank = {}, .thread = {}, .path = path, .takes_part = true, .time = time, .on_path = time});
    }
    KernelResult kernel;
    for (const auto& [state, sum] :
         {std::pair(KernelState::preempted, preempted), std::pair(KernelState::blocked, asleep)})
        kernel.losses.push_back(
            {RankId{}, state, none<RegionId>, SummaryCode::root, mean_of(sum, job), mean_of(sum, job)});
    const auto knows_cpu_time = [](const otf2writer::RankSummary& rank) {
        return rank.head.lost == 0 && !rank.cpus.empty();
    };
    if (std::ranges::all_of(job.ranks, knows_cpu_time)) kernel.classes = {"sched"};

    ContextProfile contexts = profile_contexts(code.trace, symbols, profile, {}, samples, kernel);
    contexts.whole = {times.length, job.has_mpi ? "run" : "time", job.has_mpi ? "run" : "time"};
    NotComputing& lost = contexts.not_computing;
    for (double* time : {&lost.preempted, &lost.asleep, &lost.in_kernel, &lost.spinning}) *time *= job.divisor();
    return contexts;
}

std::vector<IdVector<RankId, double>> summed_time_by_rank(const JobSummary& job, const SummaryCode& code,
                                                          const ContextProfile& contexts,
                                                          const std::vector<Branch>& branches) {
    const IdVector<FrameId, std::uint32_t> owners = branch_of_nodes(contexts.tree, branches);
    std::vector<IdVector<RankId, double>> times(branches.size(), IdVector<RankId, double>(job.rank_count()));
    const Nodes nodes(contexts);
    for (std::size_t at = 0; at < job.ranks.size(); ++at) {
        nodes.each(job.ranks[at], code.ranks[at], [&](FrameId node, double time) {
            if (owners[node] != no_branch) times[owners[node]][static_cast<RankId>(job.ranks[at].head.rank)] += time;
        });
    }
    return times;
}

CallTree::Times sampled_time_of(const JobSummary& job, const SummaryCode& code, const ContextProfile& contexts,
                                std::size_t rank) {
    CallTree::Times times(contexts.tree.size());
    Nodes(contexts).each(job.ranks[rank], code.ranks[rank], [&](FrameId node, double time) {
        if (contexts.tree[node].kind != CallTree::Kind::state && contexts.tree[node].kind != CallTree::Kind::call)
            times[node] += time;
    });
    contexts.tree.add_callees(times);
    return times;
}

}  // namespace analyzer
