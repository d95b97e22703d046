// A trigger on calls: puts the program's own numbers, such as a residual or the particles on a rank, beside its
// timeline. Each MPIRECORD_TRIGGER(name, value) is a level of the metric of that name, or an amount if the name matches
// `count`.
//
//     --plugin values[:names=NAMES][:count=NAMES]
#include <fnmatch.h>
#include <mpirecord/plugin.h>

static void store(const mpirecord_host* host, const mpirecord_cause* cause, void* counted) {
    const uint32_t kind = fnmatch(counted, cause->name, 0) == 0 ? MPIRECORD_METRIC_COUNT : MPIRECORD_METRIC_LEVEL;
    uint32_t metric = 0;
    const char* failure = host->define_metric(host, cause->name, NULL, "From the program", kind, &metric);
    if (failure == NULL) failure = host->record_metric(host, metric, cause->value);
    if (failure != NULL) host->warn(host, failure);
}

static const char* start(const mpirecord_host* host) {
    const char* counted = host->text_argument(host, "count", "");
    return host->on_call(host, host->text_argument(host, "names", "*"), 0, store, (void*)counted);
}

MPIRECORD_PLUGIN(start)
