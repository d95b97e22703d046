// The table of visits to regions. A timeline has only the innermost region of each step, so they are pieced together.
#include "analyzer/analyses/catalogue/event_table.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

struct VisitRow {
    RankId rank;
    std::uint32_t thread;
    std::string_view name;
    PathId path;
    std::uint32_t depth;
    Time begin, end;
    Duration time;
};

const EventTable<VisitRow> regions_table(
    "regions", "Each visit to a section, an instrumented function, an OpenMP construct or a call of a GPU's runtime.",
    {{"rank", &VisitRow::rank, Unit::id, rank_meaning},
     {"thread", &VisitRow::thread, Unit::id, thread_meaning},
     {"name", &VisitRow::name, Unit::text, "The region"},
     {"path", &VisitRow::path, Unit::id, path_meaning},
     {"depth", &VisitRow::depth, Unit::count, "How many regions enclose it"},
     {"begin", &VisitRow::begin, Unit::seconds, "When it was entered"},
     {"end", &VisitRow::end, Unit::seconds, "When it was left"},
     {"time", &VisitRow::time, Unit::seconds, "Time in it, with all that it calls"}});

struct RegionVisit {
    Interval interval;
    PathId path;
};

/// A root has the depth 0.
using Depths = IdVector<PathId, std::uint32_t>;

/// In the order of their begins, and without the root.
Column<RegionVisit> visits_of(const Trace& trace, const Depths& depths, const Thread& thread) {
    struct OpenVisit {
        PathId path;
        std::uint64_t index;
    };
    Column<RegionVisit> visits;
    std::vector<OpenVisit> open;
    const auto leave_to = [&](std::size_t depth, Time time) {
        for (; open.size() > depth; open.pop_back())
            visits.update(open.back().index, [&](RegionVisit& visit) { visit.interval.end = time; });
    };
    std::vector<PathId> entering;
    Timeline timeline(thread);
    for (StepIndex step = 0; step < timeline.size(); ++step) {
        const Time now = timeline.begin_of(step);
        PathId path = timeline.path(step);
        bool entered = timeline.step(step).entered != 0;
        if (trace.paths[path].leads_to != none<RegionId>) path = trace.paths[path].parent;
        // A pause of the recording lies directly below the root, and ends no visit.
        if (const Does does = trace.region_of(path).does; does == Does::record || does == Does::unknown) {
            visits.push_back({{now, timeline.end_of(step)}, path});
            continue;
        }
        for (; trace.region_of(path).is_call(); entered = false) path = trace.paths[path].parent;
        const auto is_open = [&](PathId at) { return depths[at] <= open.size() && open[depths[at] - 1].path == at; };
        for (; depths[path] > 0 && (entered || !is_open(path)); entered = false)
            entering.push_back(std::exchange(path, trace.paths[path].parent));
        leave_to(depths[path], now);
        for (; !entering.empty(); entering.pop_back()) {
            open.push_back({entering.back(), visits.size()});
            visits.push_back({{now, now}, entering.back()});
        }
    }
    leave_to(0, thread.extent().end);
    return visits;
}

void write_regions(TableSink& sink, const Trace& trace) {
    const auto depths = std::make_shared<Depths>();
    for (const CallPath& path : trace.paths) depths->add(path.parent == none<PathId> ? 0 : (*depths)[path.parent] + 1);
    write_events(sink, trace, regions_table, [&trace, depths](const Rank& rank, Lanes<VisitRow>& lanes) {
        for (const Thread& thread : rank.threads) {
            if (trace.definitions.threads[thread.id].is_stream) continue;  // `gpu_operations` has those
            lanes.add(visits_of(trace, *depths, thread), [&, depths](const RegionVisit& visit) {
                return VisitRow{rank.id,
                                trace.definitions.index_in_rank(thread.id),
                                trace.region_of(visit.path).name,
                                visit.path,
                                (*depths)[visit.path] - 1,
                                visit.interval.begin - trace.extent.begin,
                                visit.interval.end - trace.extent.begin,
                                visit.interval.within(trace.window).length()};
            });
        }
    });
}

}  // namespace

void add_regions_table(Catalogue& all) {
    all.add_query_tables({&regions_table}, write_regions);
}

}  // namespace analyzer
