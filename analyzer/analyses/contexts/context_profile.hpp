// The critical path and the ranks' work by calling context.
#pragma once

#include "analyzer/analyses/contexts/call_tree.hpp"
#include "analyzer/analyses/contexts/sample_sums.hpp"
#include "analyzer/analyses/kernel/kernel.hpp"
#include "analyzer/core/profile/summary.hpp"

namespace analyzer {

/// The nodes for time in which no code is known to run.
inline constexpr const char* preempted_state = "[preempted]";
inline constexpr const char* asleep_state = "[asleep]";
inline constexpr const char* kernel_state = "[kernel]";
inline constexpr const char* spinning_state = "[spinning]";
inline constexpr const char* unsampled_state = "[not sampled]";

/// Seconds outside MPI in which the program's code did not advance, summed over the threads that take part.
struct NotComputing {
    double preempted = 0;
    double asleep = 0;
    double in_kernel = 0;
    double spinning = 0;
};

/// Every moment of the critical path is in one piece. The time of MPI calls and the time off the CPU are measured, and
/// the rest is shared out as the samples are. Without samples it goes to the instrumented functions.
struct ContextProfile {
    struct Piece {
        FrameId node;
        PathId path;
        const SampleSum* samples;  // null for time that was measured
        double on_path;
    };
    /// What the tree leaves out of a node.
    struct Detail {
        const SourceLocation* code = nullptr;       // of its largest piece; null for a call or a state
        const SourceLocation* called_at = nullptr;  // likewise, in its caller
        /// By place in the node's function: the seconds on the path with callees, and in own code alone.
        std::map<const SourceLocation*, std::pair<double, double>> lines{};
    };

    CallTree tree;
    IdVector<FrameId, Detail> details{1};
    std::vector<Piece> pieces;
    CallTree::Times on_path;
    std::map<std::string, Duration> inclusive;  // on the path, for every function of any stack

    /// What the reports give shares of, and their long and short name for it.
    struct Whole {
        double length = 0;
        const char* name = "critical path";
        const char* short_name = "path";
    } whole;

    NotComputing not_computing;
    std::uint64_t samples = 0;
    std::uint64_t complete_samples = 0;

    /// The lines of the branch's function with their shares of its time, the busiest first.
    std::vector<std::pair<SourceLocation, double>> lines_of(const Branch& branch) const;
    /// Of its largest context, the innermost frame first, which has its busiest line.
    std::vector<SourceLocation> stack_of(const Branch& branch) const;
    /// "solve (solver.c:12)", or "solve in libsolver.so".
    std::string name_of(const Branch& branch) const;
    /// ", called from step", or nothing.
    std::string caller_text(const Branch& branch) const;
    /// Sentences on what it mostly does, each after a space.
    std::string underneath_text(const Branch& branch) const;

    /// Collective; the branches and the result are the leader's. The seconds that each rank is sampled in each.
    std::vector<IdVector<RankId, double>> time_by_rank(const Trace& trace, Interval run,
                                                       const std::vector<Branch>& branches) const;
};

/// Collective. The result is the leader's.
ContextProfile profile_contexts(Trace& trace, Symbols& symbols, const Profile& profile, const CriticalPath& path,
                                const SampleSums& samples, const KernelResult& kernel);

}  // namespace analyzer
