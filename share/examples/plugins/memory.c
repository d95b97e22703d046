// A trigger on a timer: records each rank's resident memory, which shows a leak or what led up to an out-of-memory
// kill.
//
//     --plugin memory[:every=100ms][:limit=SIZE]
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <mpirecord/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double mebibyte = 1024 * 1024;

struct Gauge {
    int statm;
    uint32_t metric;
    uint64_t limit;  // 0 if there is none, or it has been passed
};

static void measure(const mpirecord_host* host, void* state) {
    struct Gauge* gauge = state;
    char text[128] = "";
    if (pread(gauge->statm, text, sizeof text - 1, 0) <= 0) return;
    const char* second_number = text + strcspn(text, " ");
    const double bytes = (double)strtoull(second_number, NULL, 10) * (double)sysconf(_SC_PAGESIZE);
    host->record_metric(host, gauge->metric, bytes / mebibyte);
    if (gauge->limit == 0 || bytes <= (double)gauge->limit) return;
    snprintf(text, sizeof text, "resident memory passed %.0f MiB", (double)gauge->limit / mebibyte);
    host->warn(host, text);
    gauge->limit = 0;
}

static void tick(const mpirecord_host* host, const mpirecord_cause* cause, void* state) {
    (void)cause;
    measure(host, state);
}

static const char* start(const mpirecord_host* host) {
    struct Gauge* gauge = malloc(sizeof *gauge);
    if (gauge == NULL) return strerror(ENOMEM);
    gauge->limit = host->size_argument(host, "limit", 0);
    gauge->statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    const char* failure = host->on_timer(host, host->time_argument(host, "every", 100000000), tick, gauge);
    if (failure == NULL) failure = host->on_stop(host, measure, gauge);
    if (failure == NULL && gauge->statm < 0) failure = "/proc/self/statm cannot be read";
    if (failure == NULL) {
        failure = host->define_metric(host, "resident_memory", "MiB", "The process's pages in memory",
                                      MPIRECORD_METRIC_LEVEL, &gauge->metric);
    }
    if (failure == NULL) measure(host, gauge);
    return failure;
}

MPIRECORD_PLUGIN(start)
