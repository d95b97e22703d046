#include "analyzer/analyses/contexts/context_profile.hpp"

#include <bit>
#include <cmath>
#include <numeric>
#include <set>

#include "analyzer/model/processes.hpp"
#include "analyzer/model/timeline.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

using Kind = CallTree::Kind;

constexpr AnomalyKind truncated_stacks{
    "truncated_stacks", Severity::note,
    "The stacks of some samples could not be followed to their start, so their callers lack that time."};

bool has_role(const SourceLocation* frame, Library::Role role) {
    return frame->library && frame->library->role == role;
}

Kind kind_of(const SourceLocation* frame) {
    if (frame->library) return has_role(frame, Library::Role::numerical) ? Kind::numerical : Kind::runtime;
    return frame->function.empty() ? Kind::nameless : Kind::program;
}

/// Running time that the samples do not cover, unless that is within their scatter.
double unsampled(double running, double sampled, double period) {
    constexpr double least_share = 0.03;
    constexpr int deviations = 2;
    const double rest = running - sampled;
    return rest > std::max(least_share * running, deviations * std::sqrt(sampled * period)) ? rest : 0;
}

/// The time that the rank's threads compute before and after the run.
double computing_outside(const Trace& trace, const Rank& rank, Interval run) {
    Duration sum = 0;
    for (const Thread& thread : rank.threads) {
        if (!thread.takes_part(trace.definitions)) continue;
        Timeline timeline(thread, 1024);
        for (const Interval outer : {Interval{trace.window.begin, run.begin}, Interval{run.end, trace.window.end}}) {
            timeline.each_piece(outer, [&](StepIndex step, Interval piece) {
                if (trace.region_of(timeline.path(step)).does == Does::compute) sum += piece.length();
            });
        }
    }
    return seconds(sum);
}

std::uint32_t gaps_in_kernel_records(const Trace& trace, const Rank& rank) {
    const ParameterId lost = trace.definitions.parameter(otf2writer::names::parameter::lost);
    std::uint32_t gaps = 0;
    for (const Thread& thread : rank.threads) {
        if (lost == none<ParameterId>) break;
        for (const Instant& instant : thread.instants) gaps += instant.parameter == lost ? 1 : 0;
    }
    return gaps;
}

class ContextBuilder {
public:
    ContextBuilder(const Trace& trace, Symbols& symbols, const KernelResult& kernel)
        : trace_(trace), symbols_(symbols), kernel_(kernel), rest_(trace.paths.size()) {}

    void add_measured(const Profile& profile) {
        for (const ProfileRow& row : profile.rows) {
            rest_[row.path] += seconds(row.on_path);
            if (row.takes_part && computes(row.path)) running_ += seconds(row.time - row.waiting);
        }
        for (const KernelLoss& loss : kernel_.losses) {
            const bool preempted = loss.state == KernelState::preempted;
            if (computes(loss.path) && (preempted || loss.state == KernelState::blocked)) {
                (preempted ? result_.not_computing.preempted : result_.not_computing.asleep) += seconds(loss.time);
                running_ -= seconds(loss.time);
            } else if (!preempted) {
                continue;
            }
            rest_[loss.path] -= seconds(loss.on_path);
            add(preempted ? CallStack{} : symbols_.instrumented_stack(loss.path),
                {{}, loss.path, nullptr, seconds(loss.on_path)}, preempted ? preempted_state : asleep_state);
        }
        for (PathId path{}; number(path) < rest_.size(); path = PathId{number(path) + 1}) {
            if (computes(path) || rest_[path] <= 0) continue;
            const Region& region = trace_.region_of(path);
            add(symbols_.stack(path), {{}, path, nullptr, std::exchange(rest_[path], 0)}, region.name,
                region.kind == RegionKind::artificial ? Kind::state : Kind::call);
        }
    }

    /// `outside` is the computing time before and after the run, which has no samples.
    void add_computing(const SampleSums& sums, double outside, bool some_are_lost) {
        std::vector<const SampleSum*> own;
        double on_path = 0;
        double sampled = 0;
        for (const SampleSum& sum : sums) {
            const CallStack stack = symbols_.stack(sum.code);
            result_.samples += sum.count;
            result_.complete_samples += stack.complete ? sum.count : 0;
            if (sum.time == 0 || !(computes(sum.path) || lies_between_polls(sum.path, stack))) continue;
            own.push_back(&sum);
            on_path += seconds(sum.on_path);
            sampled += seconds(sum.time);
        }
        if (own.empty()) return add_instrumented();

        const double period = seconds(trace_.definitions.sample_period_of(RankId{0}));
        const double running = std::max(0.0, std::accumulate(rest_.begin(), rest_.end(), 0.0));
        const double missing = on_path > 0 ? unsampled(running, on_path, period) : running;
        for (const SampleSum* sum : own)
            add_samples(*sum, on_path > 0 ? seconds(sum->on_path) * (running - missing) / on_path : 0);
        // Samples are taken in the program's code alone. What is neither sampled nor off the CPU is the kernel's.
        const bool knows_cpu_time = kernel_.has_class("sched") && !some_are_lost;
        add({}, {{}, none<PathId>, nullptr, missing}, knows_cpu_time ? kernel_state : unsampled_state);
        if (knows_cpu_time) result_.not_computing.in_kernel = unsampled(running_ - outside, sampled, period);
    }

    ContextProfile finish() {
        result_.on_path.resize(result_.tree.size());
        for (const ContextProfile::Piece& piece : result_.pieces) result_.on_path[piece.node] += piece.on_path;
        result_.tree.add_callees(result_.on_path);
        result_.whole.length = result_.on_path[CallTree::root];
        mark_phases();
        return std::move(result_);
    }

private:
    /// A phase has other work of its caller in the middle of its own, time and again.
    void mark_phases() {
        constexpr int fewest_turns = 3;
        CallTree& tree = result_.tree;
        IdVector<FrameId, std::uint64_t> slices(tree.size());
        for (const ContextProfile::Piece& piece : result_.pieces)
            slices[piece.node] |= piece.samples ? piece.samples->slices : 0;
        // The slices in which a node has samples in more than one of its parts.
        IdVector<FrameId, std::uint64_t> shared(tree.size());
        for (std::uint32_t id = tree.size(); --id > 0;) {
            const FrameId parent = tree[FrameId{id}].parent;
            shared[parent] |= slices[parent] & slices[FrameId{id}];
            slices[parent] |= slices[FrameId{id}];
        }
        for (FrameId node{1}; number(node) < tree.size(); node = FrameId{number(node) + 1}) {
            const std::uint64_t inner = slices[node] & slices[node] << 1 & slices[node] >> 1;
            const FrameId parent = tree[node].parent;
            if (parent != CallTree::root && std::popcount(inner & shared[parent]) >= fewest_turns)
                tree.mark_phase(node);
        }
    }

    bool computes(PathId path) const { return trace_.region_of(path).does == Does::compute; }

    /// One step stands for a run of failed polls and the work between them.
    bool lies_between_polls(PathId path, const CallStack& stack) const {
        const CallRole role = trace_.region_of(path).role;
        return (role == CallRole::test || role == CallRole::immediate_probe) && stack.complete &&
               std::ranges::none_of(stack.frames,
                                    [](const auto* frame) { return has_role(frame, Library::Role::mpi); });
    }

    void add_instrumented() {
        for (PathId path{}; number(path) < rest_.size(); path = PathId{number(path) + 1}) {
            if (rest_[path] <= 0) continue;
            const CallStack stack = symbols_.instrumented_stack(path);
            add(stack, {{}, path, nullptr, rest_[path]}, stack.frames.empty() ? unsampled_state : "");
        }
    }

    void add_samples(const SampleSum& sum, double on_path) {
        CallStack stack = symbols_.stack(sum.code);
        if (sum.code.stack == none<ContextId>) {
            const CallStack outer = symbols_.instrumented_stack(sum.path);
            stack.frames.insert(stack.frames.begin(), outer.frames.begin(), outer.frames.end());
        }
        const bool spins = !stack.frames.empty() && has_role(stack.frames.back(), Library::Role::openmp);
        if (spins) result_.not_computing.spinning += seconds(sum.time);
        add(spins ? CallStack{} : stack, {{}, sum.path, &sum, on_path},
            spins                  ? spinning_state
            : stack.frames.empty() ? unsampled_state
                                   : "");
    }

    /// `last` names what lies below the stack, if anything does.
    void add(const CallStack& stack, ContextProfile::Piece piece, const std::string& last, Kind kind = Kind::state) {
        if (piece.on_path <= 0 && !piece.samples) return;
        piece.node = add_frames(stack.frames, last.empty(), piece.on_path);
        if (!last.empty()) piece.node = node_for(piece.node, last, kind, nullptr);
        result_.pieces.push_back(piece);
        if (piece.on_path <= 0) return;
        std::set<std::string> functions;
        for (const SourceLocation* frame : stack.frames) functions.insert(frame->name());
        if (!last.empty()) functions.insert(last);
        for (const std::string& function : functions) result_.inclusive[function] += std::llround(piece.on_path * 1e9);
    }

    /// A runtime's frames count only below the last other one, and nameless code only where it begins a module. The
    /// running function gets its address as a name if no frame has a better one.
    FrameId add_frames(const std::vector<const SourceLocation*>& frames, bool is_running, double on_path) {
        std::size_t end_of_program = frames.size();
        while (end_of_program > 0 && kind_of(frames[end_of_program - 1]) == Kind::runtime) --end_of_program;
        const bool has_name =
            std::ranges::any_of(frames, [](const auto* one) { return kind_of(one) == Kind::program; });
        FrameId node = CallTree::root;
        caller_ = nullptr;
        for (std::size_t at = 0; at < (is_running ? frames.size() : end_of_program); ++at) {
            const SourceLocation* frame = frames[at];
            Kind kind = kind_of(frame);
            const bool is_last_of_program = at + 1 == end_of_program;
            const bool by_address = kind == Kind::nameless && !has_name && is_last_of_program;
            if (by_address) kind = Kind::program;
            if (kind == Kind::runtime && at < end_of_program) continue;
            if (!by_address && frame->function.empty() && caller_ && caller_->module == frame->module) continue;
            const FrameId outer =
                std::exchange(node, node_for(node, by_address ? frame->brief() : name_in_tree(*frame), kind, frame));
            // Of a function that calls itself, the innermost line has the time.
            if (outer == node && caller_) result_.details[node].lines[caller_].first -= on_path;
            auto& [with_callees, own] = result_.details[node].lines[frame];
            with_callees += on_path;
            own += is_last_of_program && is_running ? on_path : 0;
            caller_ = frame;
        }
        return node;
    }

    /// Each program of a command has a `main` of its own.
    std::string name_in_tree(const SourceLocation& frame) const {
        return frame.function == "main" && mpi_rank_count(trace_.definitions) < trace_.rank_count()
                   ? "main in " + frame.module_name()
                   : frame.name();
    }

    FrameId node_for(FrameId parent, const std::string& function, Kind kind, const SourceLocation* code) {
        const FrameId node = result_.tree.add(parent, function, kind);
        if (node == result_.details.next_id()) result_.details.add({code, caller_});
        return node;
    }

    const Trace& trace_;
    Symbols& symbols_;
    const KernelResult& kernel_;
    ContextProfile result_;
    IdVector<PathId, double> rest_;  // of the critical path, that is in no piece yet
    double running_ = 0;             // outside MPI, on all threads that take part
    const SourceLocation* caller_ = nullptr;
};

}  // namespace

ContextProfile profile_contexts(Trace& trace, Symbols& symbols, const Profile& profile, const CriticalPath& path,
                                const SampleSums& samples, const KernelResult& kernel) {
    const std::vector<double> outside = per_rank(trace, [&](const Rank& rank) {
        return trace.definitions.sample_parameter == none<ParameterId> ? 0
                                                                       : computing_outside(trace, rank, path.interval);
    });
    const std::vector<std::uint32_t> gaps =
        per_rank(trace, [&](const Rank& rank) { return gaps_in_kernel_records(trace, rank); });
    ContextBuilder builder(trace, symbols, kernel);
    builder.add_measured(profile);
    builder.add_computing(samples, std::accumulate(outside.begin(), outside.end(), 0.0), std::ranges::max(gaps) > 0);
    ContextProfile contexts = builder.finish();

    constexpr std::uint64_t tolerated_one_in = 100;
    std::uint64_t with_stack = 0;
    for (const SampleSum& sum : samples) with_stack += sum.code.stack == none<ContextId> ? 0 : sum.count;
    if (const std::uint64_t cut = with_stack - contexts.complete_samples; cut > with_stack / tolerated_one_in + 1)
        trace.anomalies.add(truncated_stacks, cut);
    return contexts;
}

std::vector<IdVector<RankId, double>> ContextProfile::time_by_rank(const Trace& trace, Interval run,
                                                                   const std::vector<Branch>& branches) const {
    const IdVector<FrameId, std::uint32_t> owners = branch_of_nodes(tree, branches);
    std::vector<GroupedSamples> grouped;
    for (const Piece& piece : pieces) {
        if (piece.samples && owners[piece.node] != no_branch)
            grouped.push_back({piece.path, piece.samples->code, owners[piece.node]});
    }
    return analyzer::time_by_rank(trace, run, std::move(grouped), branches.size());
}

}  // namespace analyzer
