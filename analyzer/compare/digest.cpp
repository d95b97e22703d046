#include "analyzer/compare/digest.hpp"

namespace analyzer {
namespace {

std::string name_of(const Analysis& analysis, PathId id, Naming naming) {
    const CallPath& path = analysis.trace.paths[id];
    const Region& region = analysis.trace.region_of(id);
    if (region.kind != RegionKind::artificial) return region.name;
    // The root is named after the program, whose file may have another name in another run.
    if (path.leads_to == none<RegionId>) return path.region == program_region ? "other code" : region.name;
    if (naming == Naming::with_lines) return analysis.symbols.describe(id);
    const std::string function = path.site == none<StringId> ? "" : analysis.symbols.locate(path.site).function;
    return "code before " + analysis.trace.definitions.regions[path.leads_to].name +
           (function.empty() ? "" : " in " + function);
}

}  // namespace

Digest digest(const Analysis& analysis, const std::string& trace, Naming naming) {
    const Results& results = analysis.results;
    const PathSummary& path = results.summary.critical_path;
    const auto ranks = static_cast<double>(analysis.trace.rank_count());
    Digest run;
    run.trace = trace;
    run.ranks = analysis.trace.rank_count();
    run.complete = results.complete;
    run.ended_early = !analysis.results.endings.groups.empty();
    run.duration = seconds(analysis.trace.window.length());
    run.length = seconds(path.interval.length());
    run.efficiency = results.efficiency.parallel;
    run.messages = results.messages.matched;
    run.bytes = results.messages.bytes;
    run.settings = results.library.settings;

    Table<PathId, double> work(analysis.trace.paths.size());
    for (const ProfileRow& row : results.profile.rows)
        work[row.path] += row.takes_part ? seconds(row.time - row.waiting) / row.team_size : 0;
    for (std::uint32_t id = 0; id < work.size(); ++id) {
        if (work[PathId{id}] > 0) run.work[name_of(analysis, PathId{id}, naming)] += work[PathId{id}] / ranks;
    }
    for (const PathTotal& total : path.per_path)
        run.on_path[name_of(analysis, total.path, naming)] += seconds(total.time);
    for (const Share& share : path.per_function) run.functions[share.name] = seconds(share.time);
    for (std::size_t kind = 0; kind < wait_kinds_of(analysis.trace.definitions); ++kind)
        run.waits[std::string(describe(static_cast<WaitKind>(kind)).key)] =
            results.summary.waits[kind].sum.total() / ranks;
    if (!results.kernel.classes.empty()) {
        const auto split = results.kernel.split_of_path(path.interval.length());
        for (std::size_t state = 0; state < split.size(); ++state)
            run.kernel[std::string(key_of(static_cast<KernelState>(state)))] = seconds(split[state]);
    }
    return run;
}

}  // namespace analyzer
