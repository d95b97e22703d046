#include "analyzer/analyses/compare/run_summary.hpp"

#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/analyses/efficiency/efficiency.hpp"
#include "analyzer/analyses/mpit/library.hpp"
#include "analyzer/core/endings/endings.hpp"
#include "analyzer/core/profile/summary.hpp"
#include "analyzer/import/summary/job_summary.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

std::string name_of(const Trace& trace, Symbols& symbols, PathId id, Naming naming) {
    const CallPath& path = trace.paths[id];
    const Region& region = trace.region_of(id);
    if (region.kind != RegionKind::artificial) return region.name;
    // The root is named after the program, whose file may have another name in another run.
    if (path.leads_to == none<RegionId>) return is_program(trace.definitions, path.region) ? "other code" : region.name;
    if (naming == Naming::with_lines) return symbols.describe(id);
    const std::string function = path.site == none<StringId> ? "" : symbols.locate(id).function;
    return "code before " + trace.definitions.regions[path.leads_to].name + (function.empty() ? "" : " in " + function);
}

}  // namespace

RunSummary summarize_run(Results& results, const std::string& name, Naming naming) {
    const Trace& trace = results.get<Trace>();
    Symbols& symbols = results.get<Symbols>();
    if (is_summary(trace.definitions.anchor))
        return summarize_sums(results, name, [&](PathId path) { return name_of(trace, symbols, path, naming); });
    const Waits& waits = results.get<Waits>();
    const Profile& profile = results.get<Profile>();
    const Summary& summary = results.get<Summary>();
    const KernelResult& kernel = results.get<KernelResult>();
    const Efficiency& efficiency = results.get<Efficiency>();
    const MpiLibrary& library = results.get<MpiLibrary>();
    const Endings& endings = results.get<Endings>();
    const ContextProfile& contexts = results.get<ContextProfile>();
    const AnomalyReport& anomalies = results.get<AnomalyReport>();
    if (!trace.team.leads()) return {};
    const PathSummary& path = summary.critical_path;
    const auto ranks = static_cast<double>(trace.rank_count());
    RunSummary run;
    run.trace = name;
    run.ranks = trace.rank_count();
    run.complete = anomalies.complete;
    run.ended_early = !endings.groups.empty();
    run.duration = seconds(trace.window.length());
    run.length = seconds(path.interval.length());
    run.efficiency = efficiency.parallel;
    run.messages = waits.messages.matched;
    run.bytes = waits.messages.bytes;
    run.settings = library.settings;
    if (contexts.complete_samples > 0) {
        run.contexts = contexts.tree;
        run.contexts_on_path = contexts.on_path;
    }

    IdVector<PathId, double> work(trace.paths.size());
    for (const ProfileRow& row : profile.rows)
        work[row.path] += row.takes_part ? seconds(row.time - row.waiting) / row.team_size : 0;
    for (std::uint32_t id = 0; id < work.size(); ++id) {
        if (work[PathId{id}] > 0) run.work[name_of(trace, symbols, PathId{id}, naming)] += work[PathId{id}] / ranks;
    }
    for (const PathTotal& total : path.per_path)
        run.on_path[name_of(trace, symbols, total.path, naming)] += seconds(total.time);
    for (const Share& share : path.per_function) run.functions[share.name] = seconds(share.time);
    for (std::size_t kind = 0; kind < wait_kind_count; ++kind) {
        if (!is_listed(static_cast<WaitKind>(kind), trace.definitions)) continue;
        run.waits[std::string(describe(static_cast<WaitKind>(kind)).key)] = summary.waits[kind].sum.total() / ranks;
    }
    if (!kernel.classes.empty()) {
        const auto split = kernel.split_of_path(path.interval.length());
        for (std::size_t state = 0; state < split.size(); ++state)
            run.kernel[std::string(key_of(static_cast<KernelState>(state)))] = seconds(split[state]);
    }
    return run;
}

}  // namespace analyzer
