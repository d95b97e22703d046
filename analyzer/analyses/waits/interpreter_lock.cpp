// Python's threads that compute take turns at its global interpreter lock.
#include <fmt/core.h>

#include <map>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/import/symbols/libraries.hpp"

namespace analyzer {
namespace {

constexpr double least_gil_share = 0.05;

/// The interpreter makes this call for nothing else. Its other locks are semaphores.
bool waits_for_gil(const PatternSearch& search, PathId path) {
    const StringId site = search.trace.paths[path].site;
    if (site == none<StringId> || search.trace.region_of(path).name != "pthread_cond_timedwait") return false;
    const Library* library = library_of(search.symbols.locate(site).module, "", "");
    return library != nullptr && library->interprets;
}

/// The threads of one rank that have waited for the lock.
struct Contenders {
    struct Times {
        double waiting = 0, working = 0;
    };
    std::map<ThreadId, Times> threads;

    /// With a core each, they would need as long as the busiest one works, and no less than they run.
    double gain() const {
        double waiting = 0, working = 0, busiest = 0, count = 0;
        for (const auto& [thread, times] : threads) {
            waiting += times.waiting;
            working += times.working;
            busiest = std::max(busiest, times.working);
            count += times.waiting > least_gil_share * times.working ? 1 : 0;
        }
        return std::min(waiting / std::max(2.0, count), working - busiest);
    }
};

}  // namespace

void find_contended_gil(PatternSearch& search) {
    if (!search.trace.definitions.has_blocking_calls) return;
    std::map<RankId, Contenders> ranks;
    std::map<PathId, double> by_path;
    for (const std::uint32_t index :
         search.rows_where([&](const ProfileRow& row) { return waits_for_gil(search, row.path); })) {
        const ProfileRow& row = search.row(index);
        ranks[row.rank].threads[row.thread].waiting += seconds(row.time);
        by_path[row.path] += seconds(row.time);
    }
    IdVector<RankId, double> on_path(search.trace.rank_count());
    for (const ProfileRow& row : search.profile.rows) {
        const auto rank = ranks.find(row.rank);
        if (rank == ranks.end() || !rank->second.threads.contains(row.thread)) continue;
        on_path[row.rank] += seconds(row.on_path);
        if (!search.trace.region_of(row.path).is_call()) rank->second.threads[row.thread].working += seconds(row.time);
    }
    Finding finding{.kind = "lock_contention",
                    .variant = "gil",
                    .title = "Python's threads take turns",
                    .message = "",
                    .advice =
                        "Give this work to processes, such as more ranks or a ProcessPoolExecutor, or to code that "
                        "releases the lock, such as NumPy's. The gain needs a core for each."};
    double waiting = 0, held = 0;
    for (const auto& [rank, contenders] : ranks) {
        if (contenders.gain() < least_gil_share * seconds(search.length) ||
            (on_path[rank] == 0 && number(rank) >= search.width()))
            continue;
        finding.ranks.push_back(rank);
        finding.cost += contenders.gain();
        held += on_path[rank];
        for (const auto& [thread, times] : contenders.threads) waiting += times.waiting;
    }
    finding.gain = std::min(held, finding.cost / static_cast<double>(std::max(search.width(), finding.ranks.size())));
    if (finding.gain < least_gil_share * seconds(search.length)) return;
    finding.path = std::ranges::max_element(by_path, {}, [](const auto& one) { return one.second; })->first;
    finding.source = search.symbols.locate(finding.path);
    if (!finding.source.file.empty())
        finding.where = fmt::format("{} ({})", finding.source.function, finding.source.brief());
    finding.message = fmt::format(
        "Only one thread of a process runs Python code at a time. Those of {} wait for the global interpreter lock "
        "(GIL) for {} in all.",
        name_ranks(finding.ranks), time_text(waiting));
    search.report(std::move(finding));
}

}  // namespace analyzer
