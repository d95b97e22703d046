#include "analyzer/analyses/catalogue/catalogue.hpp"

#include "analyzer/analyses/summaries/summaries.hpp"
#include "analyzer/core/stages.hpp"

// Each subject defines `add_NAME(Catalogue&)`. This is their order in the reports. Anomalies come from all stages, and
// plugins see all results, so those two stay last, but for the summary that may follow a trace.
#define EACH_SUBJECT(DO) \
    DO(run)              \
    DO(contexts)         \
    DO(patterns)         \
    DO(findings)         \
    DO(processes)        \
    DO(time)             \
    DO(efficiency)       \
    DO(files)            \
    DO(traffic)          \
    DO(waits)            \
    DO(tails)            \
    DO(events)           \
    DO(openmp)           \
    DO(gpu)              \
    DO(kernel)           \
    DO(counters)         \
    DO(work)             \
    DO(samples)          \
    DO(probes)           \
    DO(mpit)             \
    DO(logs)             \
    DO(rest)             \
    DO(clocks)           \
    DO(endings)          \
    DO(plugins)          \
    DO(anomalies)        \
    DO(rest_report)

namespace analyzer {

#define DECLARE(subject) void add_##subject(Catalogue&);
#define ADD(subject) add_##subject(all);
EACH_SUBJECT(DECLARE)

const Catalogue& catalogue() {
    static const Catalogue instance = [] {
        Catalogue all;
        add_core_stages(all.stages);
        EACH_SUBJECT(ADD)
        return all;
    }();
    return instance;
}

std::unique_ptr<Results> begin_analysis(const Team& team, const std::string& anchor, const Settings& settings) {
    const Catalogue& all = is_summary(anchor) ? summary_catalogue() : catalogue();
    auto results =
        std::make_unique<Results>(all.stages, [show = settings.progress](const char* phase) { show(phase, 0); });
    results->provide(all);
    results->provide(team);
    results->provide(TraceFile{anchor});
    results->provide(Settings(settings));
    return results;
}

}  // namespace analyzer
