// Writes every event and cause that it gets to DIR/dump.RANK, a line each, and uses each part of version 1 of the
// interface that works on any machine.
#define _GNU_SOURCE
#include <inttypes.h>
#include <mpirecord/plugin.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static FILE* file;
static uint32_t ticks;

static void take(const mpirecord_host* host, const mpirecord_batch* batch, void* state) {
    (void)host, (void)state;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    fprintf(file, "batch\t%" PRIu64 "\t%d\t%d\n", batch->missed, gettid() == getpid(), sigismember(&blocked, SIGTERM));
    for (const mpirecord_event* e = batch->events; e != batch->events + batch->count; ++e) {
        fprintf(file, "event\t%u\t%" PRIu64 "\t%u\t%u\t%s\t%s\t%d\t%d\t%" PRIu64 "\t%.17g\n", batch->thread, e->time,
                e->kind, e->region, e->name, e->text, e->peer, e->tag, e->bytes, e->number);
    }
    fflush(file);
}

static void note(const mpirecord_host* host, const mpirecord_cause* cause, void* state) {
    (void)state;
    if (cause->kind == MPIRECORD_CAUSE_TIMER) host->record_metric(host, ticks, 1);
    fprintf(file, "cause\t%u\t%s\t%g\n", cause->kind, cause->name, cause->value);
    fflush(file);
}

static void wait_for_the_end(const mpirecord_host* host, void* state) {
    (void)state;
    struct pollfd stop = {host->stop_descriptor(host), POLLIN, 0};
    const int ready = poll(&stop, 1, -1);
    fprintf(file, "agent\t%d\t%d\n", ready, host->pause(host, UINT64_MAX));
}

static void stop(const mpirecord_host* host, void* state) {
    uint32_t metric = 0;
    host->define_metric(host, "at_stop", "apples", NULL, MPIRECORD_METRIC_LEVEL, &metric);
    host->record_metric(host, metric, 2.5 + host->rank);
    fprintf(file, "refused\t%s\n", host->on_stop(host, stop, state));
    fprintf(file, "refused\t%s\n", host->record_metric(host, ticks, -1));
    fprintf(file, "refused\t%s\n", host->record_metric(host, metric, strtod("nan", NULL)));
    fprintf(file, "refused\t%s\n", host->record_metric(host, 99999, 1));
    fprintf(file, "refused\t%s\n", host->define_metric(host, "ticks", "", "", MPIRECORD_METRIC_LEVEL, &metric));
    fprintf(file, "refused\t%s\n", host->switch_kernel(host, "shed"));
    fprintf(file, "stop\t%s\t%d\t%d\n", (const char*)state, host->rank, host->ranks);
    fclose(file);
}

static const char* start(const mpirecord_host* host) {
    char path[4200];
    snprintf(path, sizeof path, "%s/%s.%d", host->directory, host->name, host->rank);
    file = fopen(path, "we");
    host->define_metric(host, "ticks", NULL, NULL, MPIRECORD_METRIC_COUNT, &ticks);
    host->on_events(host, take, NULL);
    host->on_timer(host, host->time_argument(host, "every", 10000000), note, NULL);
    host->on_section(host, "s*", 0, note, NULL);
    host->on_call(host, NULL, MPIRECORD_WAIT, note, NULL);
    host->add_agent(host, wait_for_the_end, NULL);
    return host->on_stop(host, stop, (void*)host->text_argument(host, "word", "none"));
}

MPIRECORD_PLUGIN(start)
