// What a pattern of the catalogue works with: the results, and an account of the lost time that is still unclaimed.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analyzer/analyses/findings/finding.hpp"
#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/core/profile/summary.hpp"

namespace analyzer {

/// A cause must account for this part of a loss to be called its main one.
inline constexpr double majority = 0.5;
/// A rank or thread works alone in some code if it has this many times the work of the others there.
inline constexpr int alone_factor = 20;

/// Code that is one thing to its author: a region, an MPI call site, a calling context that samples show, or else the
/// code that leads up to a call.
struct Place {
    PathId path;                      // one of its call paths
    std::vector<std::uint32_t> rows;  // in Profile::rows, in the order of the ranks
    const SampledCause* cause = nullptr;
};

/// The lost time that is charged to one row of the profile.
struct RowCost {
    Duration waiting = 0;  // of others: its delay cost
    Duration own = 0;      // its own time, without its waits
};

/// Lost time that a finding may claim.
struct Blame {
    std::vector<std::pair<std::uint32_t, RowCost>> parts{};  // by row
    double waiting = 0;                                      // seconds
    double own = 0;
    std::vector<RankId> ranks{};      // the few ranks that have nearly all of it, ascending
    PathId path = none<PathId>;       // of the largest part
    PathId late_call = none<PathId>;  // the MPI call that was reached late, if it is mostly one
    Occurrence worst{};
    std::optional<double> on_path{};  // where that is measured, and so is less than its rows have there

    double cost() const { return waiting + own; }
};

/// Who waited, where, and when for longest.
struct WaitingRanks {
    std::vector<RankId> ranks{};  // the few that have nearly all of the waiting, ascending
    PathId path = none<PathId>;   // the call with the most
    Occurrence worst{};
};

/// Time that something other than the program took from a rank while it was not waiting.
struct LostTime {
    RankId rank;
    PathId path;  // none if it is not known
    Duration time;
};

/// How the work of some rows is spread over the ranks, in seconds.
struct Load {
    IdVector<RankId, double> per_rank;
    double mean = 0;
    double most = 0;

    /// What the ranks would wait in all if they did this work and then met.
    double imbalance() const { return (most - mean) * static_cast<double>(per_rank.size()); }
    /// The mean of `ranks`, which ascend, and that of the others.
    std::pair<double, double> split(const std::vector<RankId>& ranks) const;
};

/// Patterns take turns, and each can claim only what the earlier ones left. Only the leader has a search.
class PatternSearch {
public:
    PatternSearch(const Trace& analyzed, Symbols& names, const Profile& rows, const Summary& sums,
                  const DelayCosts& costs, const SampledCauses& causes, Duration run);

    const Trace& trace;
    Symbols& symbols;
    const Profile& profile;
    const Summary& summary;
    const Duration length;  // of the critical path, less what was not recorded

    /// These two are reported whatever they cost: what stopped the job, and what could in a longer run.
    std::optional<Finding> failure;
    std::vector<Finding> risks;

    const ProfileRow& row(std::uint32_t index) const { return profile.rows[index]; }
    /// All zero if the row caused no waiting.
    const DelayDetail& detail(const ProfileRow& entry) const;
    /// The program's own code.
    const std::vector<Place>& code() const { return code_; }
    /// MPI call sites, without those that start and end MPI.
    const std::vector<Place>& calls() const { return calls_; }
    std::vector<std::uint32_t> rows_where(const std::function<bool(const ProfileRow&)>& wanted) const;

    /// What is unclaimed of `wanted(row)` in each of the rows.
    Blame weigh(std::span<const std::uint32_t> rows, const std::function<RowCost(const ProfileRow&)>& wanted) const;
    /// All unclaimed waiting that the rows caused.
    Blame waiting_caused(std::span<const std::uint32_t> rows) const;
    /// Only that of one kind.
    Blame waiting_caused(std::span<const std::uint32_t> rows, Duration DelayDetail::*kind) const;
    /// The lost time itself, and the waiting that it can have caused.
    Blame behind(std::span<const LostTime> losses) const;

    /// Of the time that `waited` picks from each row.
    WaitingRanks waiting_ranks(const std::function<Duration(const WaitRow&)>& waited) const;
    Load load(std::span<const std::uint32_t> rows) const;
    /// That of a calling context is all its time, whichever MPI calls follow it.
    Load load(const Place& place) const;
    /// Seconds by which the run would be shorter if the place took no time, until the busiest rank sets the pace.
    double gain_if_removed(const Place& place) const;
    /// The name of the path's cause, or else of the path.
    std::string describe(PathId path) const;
    /// The part of the waiting that the blame's rows caused which `part` picks, from 0 to 1.
    double share(const Blame& blame, const std::function<Duration(const ProfileRow&)>& part) const;
    /// Whether the culprits have more work in that place over the whole run, and not only now and then.
    bool is_overload(const Place& place, const Blame& blame) const;

    /// How many ranks run side by side, and so share a cost: those of MPI, or else one. Other processes come and go.
    std::size_t width() const { return width_; }
    /// Seconds that those ranks have together between MPI_Init and MPI_Finalize.
    double rank_time() const;
    /// The whole window, less the pauses of the recording on the critical path.
    Duration recorded_length() const;
    /// Whether that many seconds, summed over the ranks, are worth a finding.
    bool matters(double cost) const;

    /// Claims the blame and adds it to the finding's cost, unless the sum does not matter. The blame supplies the
    /// ranks, the path and the worst occurrence, and the path supplies `where`, `source` and `stack`, where they are
    /// not set.
    void report(Finding finding, const Blame& blame = {});

    /// The same for work that ranks wait for, with the gain of removing it.
    void report_work(Finding finding, const Place& place, const Blame& blame);

    bool has_reported(std::string_view kind) const {
        return std::ranges::any_of(findings_, [&](const Finding& one) { return one.kind == kind; });
    }

    std::vector<Finding> take_findings() { return std::move(findings_); }

private:
    void sum_up(Blame& blame) const;
    double gain_among_processes(const Blame& blame) const;
    const SampledCause* cause_of(PathId path) const;
    WideKey place_of(PathId path, std::map<std::string, std::uint32_t>& descriptions) const;

    const SampledCauses& causes_;
    std::size_t width_;
    std::vector<Place> code_;
    std::vector<Place> calls_;
    FlatMap<std::uint64_t, const DelayDetail*> details_;
    std::vector<RowCost> unclaimed_;  // by row
    std::vector<Finding> findings_;
};

/// "Rank 3 spends" or "Ranks 0-2 spend", from "spend".
std::string ranks_do(const std::vector<RankId>& ranks, std::string_view verb);

}  // namespace analyzer
