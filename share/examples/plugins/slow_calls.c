// An event plugin: logs each MPI call that takes long, while the job runs, with whom it dealt with and how much of it
// the rank was kept off its core. Follow the log with `tail -f DIR/slow-calls.RANK.tsv`.
//
//     --plugin slow-calls[:over=100ms]
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <mpirecord/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// The MPI call that a thread is in.
struct Call {
    const char* name;  // NULL outside one
    const char* site;
    uint64_t begin;
    uint64_t preempted;
    uint64_t preempted_since;
    uint64_t bytes;
    int32_t peer;  // of its last message
};

struct Log {
    uint64_t over;
    uint64_t started;
    uint32_t metric;
    int file;
    struct Call* calls;  // by thread
    size_t threads;
};

static struct Call* call_of(struct Log* log, uint32_t thread) {
    if (thread >= log->threads) {
        struct Call* more = realloc(log->calls, (thread + 1) * sizeof *more);
        if (more == NULL) return NULL;
        while (log->threads <= thread) more[log->threads++] = (struct Call){0};
        log->calls = more;
    }
    return &log->calls[thread];
}

/// Unbuffered: the job may be killed, and a forked child would write a buffer a second time.
static void write_line(const mpirecord_host* host, struct Log* log, uint32_t thread, uint64_t end) {
    const struct Call* call = &log->calls[thread];
    host->record_metric(host, log->metric, 1);
    if (log->file < 0) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/slow-calls.%d.tsv", host->directory, host->rank);
        log->file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
        dprintf(log->file, "begin\tthread\tcall\ttime\tpreempted\tpeer\tbytes\tsite\n");
    }
    if (dprintf(log->file, "%.6f\t%u\t%s\t%.6f\t%.6f\t%d\t%" PRIu64 "\t%.*s\n",
                1e-9 * (double)(call->begin - log->started), thread, call->name, 1e-9 * (double)(end - call->begin),
                1e-9 * (double)call->preempted, call->peer, call->bytes, (int)strcspn(call->site, "#"),
                call->site) < 0) {
        host->warn(host, "the log cannot be written, and lacks some calls");
    }
}

static void take(const mpirecord_host* host, const mpirecord_batch* batch, void* state) {
    struct Log* log = state;
    struct Call* call = call_of(log, batch->thread);
    if (call == NULL) return;
    if (batch->missed > 0) call->name = NULL;
    for (const mpirecord_event* event = batch->events; event != batch->events + batch->count; ++event) {
        const int enters = event->kind == MPIRECORD_EVENT_ENTER;
        if (event->region == MPIRECORD_REGION_MPI && enters) {
            *call = (struct Call){.name = event->name, .site = event->text, .begin = event->time, .peer = -1};
        } else if (event->region == MPIRECORD_REGION_MPI) {
            // A run of failed polls also holds the work between them, and MPI_Init began before this plugin.
            const int counts = call->name == event->name && event->number == 1 && call->begin >= log->started;
            if (counts && event->time - call->begin >= log->over) write_line(host, log, batch->thread, event->time);
            call->name = NULL;
        } else if (event->region == MPIRECORD_REGION_KERNEL && strcmp(event->name, "kernel:preempted") == 0) {
            if (!enters) call->preempted += event->time - call->preempted_since;
            call->preempted_since = event->time;
        } else if (event->kind >= MPIRECORD_EVENT_SEND && event->kind <= MPIRECORD_EVENT_FILE) {
            call->bytes += event->bytes;
            call->peer = event->peer;
        }
    }
}

static const char* start(const mpirecord_host* host) {
    struct Log* log = malloc(sizeof *log);
    if (log == NULL) return strerror(ENOMEM);
    *log = (struct Log){.over = host->time_argument(host, "over", 100000000), .started = host->now(host), .file = -1};
    const char* failure =
        host->define_metric(host, "slow_calls", "", "MPI calls that took long", MPIRECORD_METRIC_COUNT, &log->metric);
    return failure != NULL ? failure : host->on_events(host, take, log);
}

MPIRECORD_PLUGIN(start)
