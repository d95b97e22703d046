#include "analyzer/analyses/efficiency/efficiency.hpp"

#include <map>

#include "analyzer/base/ranking.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

/// Useful time that the profile has, but that lies before or after the critical path.
struct Margin {
    ThreadId thread;
    Duration useful;
};

void add_margins(const Trace& trace, const Rank& rank, Interval inner, std::vector<Margin>& margins) {
    for (const Thread& thread : rank.threads) {
        if (!thread.acts_for_rank(trace.definitions)) continue;
        Timeline timeline(thread, 1024);
        Margin margin{thread.id, 0};
        for (const Interval outer :
             {Interval{trace.window.begin, inner.begin}, Interval{inner.end, trace.window.end}}) {
            timeline.each_piece(outer, [&](StepIndex step, Interval piece) {
                if (trace.region_of(timeline.path(step)).is_useful()) margin.useful += piece.length();
            });
        }
        margins.push_back(margin);
    }
}

/// A wait that nobody ended stays on the critical path, and would be as long on any network.
Duration unended_waiting_on_path(const Profile& profile) {
    std::map<std::pair<RankId, PathId>, Duration> waiting;
    for (const WaitRow& row : profile.waits) {
        if (row.kind == WaitKind::deadlock || row.kind == WaitKind::unfinished)
            waiting[{row.rank, row.path}] += row.time;
    }
    Duration sum = 0;
    for (const ProfileRow& row : profile.rows) {
        const auto found = waiting.find({row.rank, row.path});
        if (found != waiting.end()) sum += std::min(found->second, row.on_path);
    }
    return sum;
}

double ratio(double part, double whole) {
    return whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 1;
}

/// Takes rows in the order of their threads.
class SectionTotal {
public:
    void add(const ProfileRow& row, bool is_visit) {
        if (row.thread != thread_) close_thread();
        if (row.rank != rank_) close_rank();
        thread_ = row.thread;
        rank_ = row.rank;
        of_thread_.time += seconds(row.time);
        of_thread_.work += seconds(row.time - row.waiting);
        section_.on_path += seconds(row.on_path);
        section_.visits += is_visit ? row.visits : 0;
    }

    Section finish(std::string name, double ranks, double all_useful) {
        close_thread();
        close_rank();
        section_.name = std::move(name);
        section_.mean = sum_.time / ranks;
        section_.waiting = (sum_.time - sum_.work) / ranks;
        section_.imbalance = std::max(0.0, most_work_ - sum_.work / ranks);
        section_.speedup_bound = all_useful / section_.most;
        return section_;
    }

private:
    struct Times {
        double time = 0;
        double work = 0;
    };

    /// Threads run side by side, so a rank has the time of its longest.
    void close_thread() {
        if (of_thread_.time > of_rank_.time) of_rank_ = of_thread_;
        of_thread_ = {};
    }
    void close_rank() {
        sum_.time += of_rank_.time;
        sum_.work += of_rank_.work;
        section_.most = std::max(section_.most, of_rank_.time);
        most_work_ = std::max(most_work_, of_rank_.work);
        of_rank_ = {};
    }

    Section section_;
    ThreadId thread_{};
    RankId rank_{};
    Times of_thread_;
    Times of_rank_;
    Times sum_;
    double most_work_ = 0;
};

std::vector<Section> measure_sections(const Trace& trace, const Profile& profile, double all_useful) {
    std::map<std::string, SectionTotal> totals;
    // For each path, the different sections that it lies in, as a list that it shares with its parent.
    struct Link {
        SectionTotal* section;
        std::uint32_t outer;
    };
    std::vector<Link> links{{nullptr, 0}};
    IdVector<PathId, std::uint32_t> innermost;
    for (const CallPath& path : trace.paths) {
        const std::uint32_t outer = path.parent == none<PathId> ? 0 : innermost[path.parent];
        const Region& region = trace.definitions.regions[path.region];
        SectionTotal* section = region.kind == RegionKind::section ? &totals[region.name] : nullptr;
        for (std::uint32_t at = outer; section && at != 0; at = links[at].outer) {
            if (links[at].section == section) section = nullptr;
        }
        innermost.add(section ? links.size() : outer);
        if (section) links.push_back({section, outer});
    }
    for (const ProfileRow& row : profile.rows) {
        const Region& region = trace.region_of(row.path);
        const SectionTotal* own = region.kind == RegionKind::section ? &totals[region.name] : nullptr;
        for (std::uint32_t at = innermost[row.path]; at != 0; at = links[at].outer)
            links[at].section->add(row, links[at].section == own);
    }
    std::vector<Section> sections;
    sections.reserve(totals.size());
    for (auto& [name, total] : totals) sections.push_back(total.finish(name, trace.rank_count(), all_useful));
    std::erase_if(sections, [](const Section& section) { return section.most <= 0; });
    sort_descending(sections, &Section::most);
    return sections;
}

}  // namespace

Efficiency measure_efficiency(const Trace& trace, const Profile& profile, const CriticalPath& path) {
    const std::vector<Margin> margins = gather_rows<Margin>(
        trace, [&](const Rank& rank, auto& rows) { add_margins(trace, rank, path.interval, rows); });
    Efficiency efficiency;
    if (!trace.team.leads()) return efficiency;

    efficiency.length = path.interval.length();
    IdVector<ThreadId, Duration> by_thread(trace.definitions.threads.size());
    Duration on_path = 0;
    for (const ProfileRow& row : profile.rows) {
        if (trace.paths[row.path].region == unrecorded_region) efficiency.length -= row.on_path;
        if (!trace.region_of(row.path).is_useful()) continue;
        by_thread[row.thread] += row.time;
        on_path += row.on_path;
    }
    IdVector<RankId, Duration> by_rank(trace.rank_count());
    for (const Margin& margin : margins) {
        Duration& useful = by_rank[trace.definitions.rank_of(margin.thread)];
        useful = std::max(useful, std::min(by_thread[margin.thread] - margin.useful, efficiency.length));
    }
    double sum = 0;
    double most = 0;
    for (const Duration useful : by_rank) {
        sum += seconds(useful);
        most = std::max(most, seconds(useful));
    }
    const double ideal = std::max(most, seconds(on_path + unended_waiting_on_path(profile)));
    efficiency.load_balance = ratio(sum / trace.rank_count(), most);
    efficiency.serialization = ratio(most, ideal);
    efficiency.transfer = ratio(ideal, seconds(efficiency.length));
    efficiency.communication = efficiency.serialization * efficiency.transfer;
    efficiency.parallel = efficiency.load_balance * efficiency.communication;
    efficiency.sections = measure_sections(trace, profile, sum);
    return efficiency;
}

}  // namespace analyzer
