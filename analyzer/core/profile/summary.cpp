#include "analyzer/core/profile/summary.hpp"

#include <map>

#include "analyzer/base/store/flat_map.hpp"

namespace analyzer {
namespace {

/// Takes rows in the order of their ranks.
class PathTotals {
public:
    explicit PathTotals(std::size_t ranks) : sum_{IdVector<RankId, Duration>(ranks)} {}

    void add(RankId rank, PathId path, Duration time) {
        if (time == 0) return;
        sum_.per_rank[rank] += time;
        const std::size_t place = places_.find_or_add(number(path), totals_.size());
        if (place == totals_.size()) totals_.push_back({path, 0, rank, 0});
        PathTotal& total = totals_[place];
        total.time += time;
        if (time > total.leading_time) {
            total.leading_rank = rank;
            total.leading_time = time;
        }
    }

    void finish(Sum& sum, std::vector<PathTotal>& per_path) {
        sort_descending(totals_, &PathTotal::time);
        sum = std::move(sum_);
        per_path = std::move(totals_);
    }

private:
    Sum sum_;
    FlatMap<std::uint64_t, std::size_t> places_;
    std::vector<PathTotal> totals_;
};

using Named = std::map<std::string, Duration>;

Shares by_region(const Trace& trace, const std::vector<PathTotal>& totals) {
    Named named;
    for (const PathTotal& total : totals) named[trace.region_of(total.path).name] += total.time;
    return largest_first(named);
}

Shares by_call_site(const std::vector<PathTotal>& totals, Symbols& symbols) {
    Named named;
    for (const PathTotal& total : totals) {
        if (const std::string call = symbols.call_site(total.path, true); !call.empty()) named[call] += total.time;
    }
    return largest_first(named);
}

Shares by_function(const Trace& trace, const std::vector<SampleRow>& samples, Symbols& symbols) {
    Named named;
    for (const SampleRow& row : samples) {
        named[row.call == none<RegionId> ? symbols.function_at(row.address)
                                         : trace.definitions.regions[row.call].name] += row.time;
    }
    return largest_first(named);
}

struct RegionTotal {
    std::uint64_t visits = 0;
    Duration time = 0;
    Duration work = 0;           // without waiting, of the threads that take part
    Duration work_of_ranks = 0;  // the same, with the mean thread for each team
};

IdVector<RegionId, RegionTotal> total_by_region(const Trace& trace, const Profile& profile) {
    IdVector<RegionId, RegionTotal> totals(trace.definitions.regions.size());
    for (const ProfileRow& row : profile.rows) {
        RegionTotal& total = totals[trace.paths[row.path].region];
        total.visits += row.visits;
        total.time += row.time;
        if (trace.region_of(row.path).does == Does::on_device) total.work_of_ranks += row.time;
        if (!row.takes_part) continue;
        total.work += row.time - row.waiting;
        total.work_of_ranks += (row.time - row.waiting) / row.team_size;
    }
    return totals;
}

void summarize_regions(const Trace& trace, const Profile& profile, Summary& summary) {
    const IdVector<RegionId, RegionTotal> totals = total_by_region(trace, profile);
    std::map<std::string, CallTotal> calls;
    Named work;
    for (std::uint32_t id = 0; id < totals.size(); ++id) {
        const Region& region = trace.definitions.regions[RegionId{id}];
        const RegionTotal& total = totals[RegionId{id}];
        if (total.visits == 0 && total.time == 0) continue;
        work[region.name] += total.work_of_ranks;
        if (region.does == Does::idle) continue;
        const bool is_frame =
            region.does == Does::start_or_end || region.does == Does::unknown || region.does == Does::record;
        (is_frame                       ? summary.starting_and_ending
         : region.does == Does::file_io ? summary.file_io
         : region.is_call()             ? summary.communicating
                                        : summary.computing) += seconds(total.work);
        if (!region.is_call() || region.kind == RegionKind::file_call) continue;
        CallTotal& call = calls.try_emplace(region.name, CallTotal{region.name, 0, 0}).first->second;
        call.count += total.visits;
        call.time += total.time;
    }
    for (auto& [name, call] : calls) summary.calls.push_back(std::move(call));
    sort_descending(summary.calls, &CallTotal::time);

    Named imbalance;
    for (const Share& share : summary.critical_path.per_region) {
        imbalance[share.name] = share.time - work[share.name] / static_cast<Duration>(trace.rank_count());
    }
    summary.critical_path.imbalance = largest_first(imbalance);
}

}  // namespace

double Sum::total() const {
    __int128 nanoseconds = 0;
    for (const Duration time : per_rank) nanoseconds += time;
    return static_cast<double>(nanoseconds) / 1e9;
}

Summary summarize(const Trace& trace, const Profile& profile, const CriticalPath& critical_path, Symbols& symbols) {
    Summary summary;
    if (!trace.team.leads()) return summary;
    std::vector<PathTotals> waits(wait_kind_count, PathTotals(trace.rank_count()));
    for (const WaitRow& row : profile.waits)
        waits[static_cast<std::size_t>(row.kind)].add(row.rank, row.path, row.time);
    for (std::size_t kind = 0; kind < wait_kind_count; ++kind) {
        waits[kind].finish(summary.waits[kind].sum, summary.waits[kind].per_path);
        if (static_cast<WaitKind>(kind) != WaitKind::idle) summary.waiting += summary.waits[kind].sum.total();
    }

    PathSummary& path = summary.critical_path;
    DelaySummary& delay = summary.delay;
    PathTotals on_path(trace.rank_count());
    PathTotals costs(trace.rank_count());
    for (const ProfileRow& row : profile.rows) {
        on_path.add(row.rank, row.path, row.on_path);
        costs.add(row.rank, row.path, row.delay.total());
        delay.short_term += row.delay.short_term;
        delay.long_term += row.delay.long_term;
        delay.unexplained += row.waiting - row.delay.total();
    }
    for (const Duration idle : summary.wait(WaitKind::idle).sum.per_rank) delay.unexplained -= idle;
    on_path.finish(path.sum, path.per_path);
    path.interval = critical_path.interval;
    path.per_region = by_region(trace, path.per_path);
    path.per_callsite = by_call_site(path.per_path, symbols);
    path.per_function = by_function(trace, profile.path_samples, symbols);
    costs.finish(delay.sum, delay.per_path);
    delay.per_region = by_region(trace, delay.per_path);
    delay.per_callsite = by_call_site(delay.per_path, symbols);
    summarize_regions(trace, profile, summary);
    return summary;
}

}  // namespace analyzer
