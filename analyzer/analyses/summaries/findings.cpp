// Puts the losses of a summary into words, and finds the code and the files behind them.
#include <fmt/core.h>

#include "analyzer/analyses/summaries/summaries.hpp"

namespace analyzer {
namespace {

class SummaryFinder {
public:
    SummaryFinder(const JobSummary& job, const SummaryCode& code, Symbols& symbols, const JobTimes& times,
                  const ContextProfile& contexts, std::optional<Finding> of_files)
        : job_(job),
          code_(code),
          symbols_(symbols),
          times_(times),
          contexts_(contexts),
          of_files_(std::move(of_files)) {}

    Finding explain(const Loss& loss) {
        Finding finding = loss.cause == Loss::preemption         ? preemption()
                          : loss.cause == Loss::files            ? file_io()
                          : loss.cause == Loss::imbalance        ? imbalance(loss.time)
                          : loss.cause == Loss::moving_imbalance ? moving_imbalance()
                                                                 : communication();
        finding.kind = times_.kind_of(loss);
        finding.gain = std::min(times_.length, loss.time + (finding.kind == "shared_core" ? finding.gain : 0));
        finding.cost = finding.gain * static_cast<double>(job_.rank_count());
        return finding;
    }

private:
    using RankSummary = otf2writer::RankSummary;

    const RankTimes& pace_setter() const { return times_.ranks[times_.pace_setter]; }
    std::string share(double time) const { return percent_text(time, times_.length); }

    /// Those with at least half as much as the most, above `floor`.
    template <class Measure>
    std::vector<RankId> ranks_with_most(Measure measure, double floor = 0) const {
        double most = floor;
        for (const RankTimes& rank : times_.ranks) most = std::max(most, measure(rank));
        std::vector<RankId> ranks;
        for (const RankTimes& rank : times_.ranks) {
            if (measure(rank) >= (most + floor) / 2) ranks.push_back(rank.rank);
        }
        return ranks;
    }

    void place_at(PathId path, Finding& finding) {
        finding.where = symbols_.describe(path);
        finding.source = symbols_.locate(path);
        const CallStack stack = symbols_.stack(path);
        for (const auto* frame : stack.frames) finding.stack.insert(finding.stack.begin(), *frame);
    }

    Finding preemption() const {
        const auto preempted = [](const RankTimes& rank) { return rank.preempted + rank.preempted_in_calls; };
        const RankTimes& worst = *std::ranges::max_element(times_.ranks, {}, preempted);
        Finding finding{
            .kind = "",
            .title = "Operating system noise",
            .ranks = ranks_with_most(preempted),
            .message = fmt::format("Rank {} was ready to run but had no core for {}, which is {} of the run.",
                                   number(worst.rank), time_text(preempted(worst)), share(preempted(worst))),
            .advice = "Look for other work on the node, or ask for nodes of your own (srun --exclusive)."};
        if (const CrowdedNode& node = times_.crowded; node.ranks > 0) {
            const bool by_threads = node.ranks <= node.cores;
            finding.title = by_threads ? "Threads share a core" : "Ranks share a core";
            finding.where =
                fmt::format("{} on {} of {}",
                            count_text(by_threads ? node.threads : node.ranks, by_threads ? "busy thread" : "rank"),
                            count_text(node.cores, "core"), node.name);
            finding.gain = contexts_.not_computing.spinning / job_.divisor();
            if (finding.gain > least_spinning * times_.length)
                finding.message +=
                    fmt::format(" The mean rank spins for another {} in the OpenMP runtime.", share(finding.gain));
            finding.advice =
                by_threads
                    ? fmt::format("Use {} a rank, for instance with OMP_NUM_THREADS={}, or give each rank more cores.",
                                  count_text(node.cores / node.ranks, "thread"), node.cores / node.ranks)
                    : "Start no more ranks than there are cores, and bind each to its own: mpirun "
                      "--bind-to core, or srun --cpu-bind=cores.";
            return finding;
        }
        std::map<std::string, Duration> rivals;
        for (const RankSummary& rank : job_.ranks) {
            for (const RankSummary::Named& rival : rank.rivals)
                rivals[std::string(rank.text(rival.name))] += static_cast<Duration>(rival.time);
        }
        const Shares largest = largest_first(rivals);
        finding.where =
            fmt::format("{} on {}", largest.empty() ? "other processes" : "above all " + largest[0].name, worst.node);
        return finding;
    }

    Finding file_io() {
        const std::optional<Finding>& explained = of_files_;
        Finding finding = explained.value_or(Finding{.kind = "",
                                                     .title = "File I/O",
                                                     .message = "",
                                                     .advice = "Read and write less, or use a faster file system."});
        finding.ranks = ranks_with_most([](const RankTimes& rank) { return rank.in_files; });
        if (!explained) {
            finding.message = fmt::format("Rank {} spends {} in calls on files.", number(pace_setter().rank),
                                          time_text(pace_setter().in_files));
            return finding;
        }
        place_at(std::exchange(finding.path, none<PathId>), finding);
        if (!explained->where.empty()) finding.where = explained->where;
        finding.source = explained->source;
        if (finding.variant.empty() && finding.ranks.size() == 1 && times_.ranks.size() > 1)
            finding.advice += " Or let each rank do its own part, with MPI-IO or a file of its own.";
        return finding;
    }

    /// The context in which the rank's samples exceed the mean rank's the most, if that explains enough.
    bool blame_samples(double cost, Finding& finding) const {
        const CallTree& tree = contexts_.tree;
        CallTree::Times mean(tree.size());
        for (const ContextProfile::Piece& piece : contexts_.pieces) {
            if (piece.samples && tree[piece.node].kind != CallTree::Kind::state)
                mean[piece.node] += seconds(piece.samples->time);
        }
        tree.add_callees(mean);
        CallTree::Times excess = sampled_time_of(job_, code_, contexts_, times_.hardest_worker);
        for (FrameId node{}; number(node) < tree.size(); node = FrameId{number(node) + 1})
            excess[node] = std::max(0.0, excess[node] - mean[node]);
        tree.raise_callers(excess);
        std::vector<Branch> branches = choose_branches(tree, excess, mean);
        const double period = sample_period_of(job_.ranks[times_.hardest_worker]);
        if (branches.empty() || branches[0].time < std::max(least_explained * cost, fewest_samples * period))
            return false;
        branches.resize(1);
        finding.where = contexts_.name_of(branches[0]) + contexts_.caller_text(branches[0]);
        finding.stack = contexts_.stack_of(branches[0]);
        finding.source = finding.stack[0];
        const IdVector<RankId, double> per_rank = summed_time_by_rank(job_, code_, contexts_, branches)[0];
        const RankTimes& worker = times_.ranks[times_.hardest_worker];
        double all = 0, longest_without = 0;
        for (const RankTimes& rank : times_.ranks) {
            all += per_rank[rank.rank];
            longest_without = std::max(longest_without, rank.work() - per_rank[rank.rank]);
        }
        finding.message = compared_text(per_rank[worker.rank], all, "there");
        finding.gain_if_removed = std::max(cost, std::min(per_rank[worker.rank], worker.work() - longest_without));
        return true;
    }

    /// Without samples, code is known by the call that it leads up to.
    void blame_lead_up(Finding& finding) {
        std::map<PathId, std::pair<double, double>> times;  // of the hardest worker, and of all
        for (std::size_t at = 0; at < job_.ranks.size(); ++at) {
            for (std::size_t row = 0; row < job_.ranks[at].calls.size(); ++row) {
                const RankSummary::Call& call = job_.ranks[at].calls[row];
                const auto add = [&](PathId path, std::uint64_t nanoseconds) {
                    const double time = call.leads != 0 ? static_cast<double>(nanoseconds) / 1e9 : 0;
                    times[path].first += at == times_.hardest_worker ? time : 0;
                    times[path].second += time;
                };
                add(code_.ranks[at].lead_ups[row], call.before);
                // A wait for a GPU or a thread counts as work.
                const CallClass kind = class_of(job_.ranks[at], call);
                if (kind == CallClass::blocking || kind == CallClass::gpu) add(code_.ranks[at].calls[row], call.time);
            }
        }
        const auto count = static_cast<double>(job_.ranks.size());
        const auto worst = std::ranges::max_element(
            times, {}, [&](const auto& one) { return one.second.first - one.second.second / count; });
        if (worst == times.end()) return;
        place_at(worst->first, finding);
        const bool is_call = code_.trace.paths[worst->first].leads_to == none<RegionId>;
        finding.message = compared_text(worst->second.first, worst->second.second,
                                        is_call ? "in that call" : "on the way to that call");
    }

    std::string compared_text(double own, double all, std::string_view place) const {
        const double others = (all - own) / static_cast<double>(std::max<std::size_t>(2, job_.ranks.size()) - 1);
        const char* who = job_.ranks.size() == 2 ? "other" : "others";
        return fmt::format("Rank {} spends {} {}, the {} {}{}. ", number(times_.ranks[times_.hardest_worker].rank),
                           time_text(own), place, who, others > 0 ? time_text(others) : "none",
                           others > 0 && job_.ranks.size() > 2 ? " on average" : "");
    }

    Finding imbalance(double cost) {
        Finding finding{.kind = "",
                        .variant = "static",
                        .title = "Load imbalance",
                        .ranks = ranks_with_most([](const RankTimes& rank) { return rank.work(); }, times_.mean_work),
                        .message = "",
                        .advice = "Share this work more evenly among the ranks, or make it faster."};
        if (!blame_samples(cost, finding)) blame_lead_up(finding);
        const RankTimes& worker = times_.ranks[times_.hardest_worker];
        finding.message += fmt::format("In all, rank {} works for {}, and the mean rank for {}.", number(worker.rank),
                                       time_text(worker.work()), time_text(times_.mean_work));
        return finding;
    }

    Finding moving_imbalance() const {
        return {.kind = "",
                .variant = "rotating",
                .title = "Load imbalance that moves",
                .message = fmt::format("In parts of the run that are {} long, some ranks work more than the rest, and "
                                       "they are not always the same ones.",
                                       time_text(times_.series[0].end)),
                .advice = "Balance the work as the run goes on. A trace shows which code is uneven at which time."};
    }

    Finding communication() {
        const RankSummary& rank = job_.ranks[times_.pace_setter];
        Finding finding{.kind = "",
                        .title = "Time in MPI",
                        .message = fmt::format("Even the rank that is the least in MPI, rank {}, spends {} there.",
                                               number(pace_setter().rank), time_text(pace_setter().communicating)),
                        .advice = "Record a short run as a trace, which tells whom these calls wait for, and why.",
                        .caveat = "A summary cannot tell how much of this is waiting for other ranks."};
        // The stacks of one place count together, as in the list of calls.
        std::map<std::string, std::pair<RankSummary::Call, PathId>> places;
        for (std::size_t at = 0; at < rank.calls.size(); ++at) {
            const RankSummary::Call& call = rank.calls[at];
            if (call.leads == 0 || class_of(rank, call) != CallClass::communication) continue;
            const PathId path = code_.ranks[times_.pace_setter].calls[at];
            const auto [place, is_new] = places.try_emplace(symbols_.describe(path), call, path);
            if (is_new) continue;
            RankSummary::Call& sum = place->second.first;
            sum.count += call.count;
            sum.time += call.time;
            sum.bytes += call.bytes;
        }
        if (places.empty()) return finding;
        const auto& [call, path] =
            std::ranges::max_element(places, {}, [](const auto& one) { return one.second.first.time; })->second;
        place_at(path, finding);
        const auto count = static_cast<double>(std::max<std::uint64_t>(1, call.count));
        const double time = static_cast<double>(call.time) / 1e9;
        finding.message += fmt::format(
            " {} of that is in this call, which it makes {}, for {} each{}.",
            percent_text(time, pace_setter().communicating), count_text(call.count, "time"), time_text(time / count),
            call.bytes == 0 ? "" : " and with " + size_text(static_cast<double>(call.bytes) / count));
        if (call.count < many_operations || time / count >= short_call) return finding;
        const std::string_view name = rank.text(call.name);
        const bool polls = name.starts_with("MPI_Test") || name == "MPI_Iprobe" || name == "MPI_Improbe";
        finding.advice = polls ? "Poll less often, or wait in a blocking call. Recording adds much to calls this short."
                               : "These calls are short and many. Make fewer of them, each with more data.";
        return finding;
    }

    /// Samples name the cause of an imbalance if there are this many, and they explain this part of it.
    static constexpr double fewest_samples = 5, least_explained = 0.25;
    static constexpr double least_spinning = 0.02;  // of the run
    static constexpr std::uint64_t many_operations = 500;
    static constexpr double short_call = 20e-6;

    const JobSummary& job_;
    const SummaryCode& code_;
    Symbols& symbols_;
    const JobTimes& times_;
    const ContextProfile& contexts_;
    std::optional<Finding> of_files_;
};

}  // namespace

Findings find_in_summary(const JobSummary& job, const SummaryCode& code, Symbols& symbols, const JobTimes& times,
                         const ContextProfile& contexts, const FileProfile& files, const SampleSums& samples) {
    constexpr double healthy_efficiency = 0.9, too_short_share = 0.02;
    Findings findings;
    if (!job.has_mpi) {
        findings.verdict = "A summary cannot tell which of these processes held up the others. A trace can.";
        return findings;
    }
    if (times.length <= too_short_share * times.duration) {
        findings.verdict = fmt::format("This run is too short to judge: {} lie between the start and the end of MPI.",
                                       time_text(times.length));
        return findings;
    }
    const std::optional<Finding> of_files = explain_summed_files(job, code, symbols, files, samples);
    SummaryFinder finder(job, code, symbols, times, contexts, of_files);
    for (const Loss& loss : times.notable_losses(of_files ? of_files->gain : 0))
        findings.list.push_back(finder.explain(loss));
    sort_descending(findings.list, &Finding::cost);
    if (job.ranks.size() < job.rank_count()) {
        const std::string known =
            fmt::format("The summary has only {} of the {} ranks", job.ranks.size(), job.rank_count());
        std::erase_if(findings.list, [](const Finding& one) { return one.kind == "communication"; });
        for (Finding& finding : findings.list) finding.caveat = known + ".";
        if (findings.list.empty()) findings.verdict = known + ", so it cannot tell what held the job up.";
        return findings;
    }
    if (!findings.list.empty()) return findings;
    const std::string working = percent_text(times.parallel, 1);
    findings.healthy = times.parallel >= healthy_efficiency;
    findings.verdict =
        findings.healthy
            ? fmt::format(
                  "This run is balanced: its ranks work outside MPI for {} of the time. To make it "
                  "faster, speed up the code where the time goes.",
                  working)
            : fmt::format("No single cause stands out, though the ranks work outside MPI for only {} of the time.",
                          working);
    return findings;
}

}  // namespace analyzer
