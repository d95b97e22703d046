// A tuning policy for MPICH: polls the network less often on a rank that spends its time searching arrays of requests.
//
//     --plugin polling[:above=PERCENT][:requests=N][:every=TIME]
//
// MPI_Waitsome and its kin poll once for every 8 requests that they look at, which for thousands of requests is much of
// their time. Once they take more than 10% of a rank's time, this has them poll once for every 1024. They still poll in
// every pass over the array, so no request is held up. The setting is each rank's own.
#include <errno.h>
#include <inttypes.h>
#include <mpirecord/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VARIABLE "MPIR_CVAR_REQUEST_POLL_FREQ"

enum { most_threads = 64 };

struct Policy {
    uint64_t above;
    uint64_t requests;
    uint64_t entered[most_threads];  // 0 outside such a call
    uint64_t searching;              // nanoseconds in such calls
    uint64_t first, last;            // of the events since the last decision
    int done;
};

static int searches(const mpirecord_event* event) {
    static const char* const calls[] = {"MPI_Waitsome", "MPI_Testany", "MPI_Testsome", "MPI_Testall"};
    for (size_t i = 0; event->region == MPIRECORD_REGION_MPI && i < sizeof calls / sizeof *calls; ++i) {
        if (strcmp(event->name, calls[i]) == 0) return 1;
    }
    return 0;
}

static void measure(const mpirecord_host* host, const mpirecord_batch* batch, void* state) {
    (void)host;
    struct Policy* policy = state;
    if (policy->done || batch->count == 0 || batch->thread >= most_threads) return;
    uint64_t* entered = &policy->entered[batch->thread];
    if (batch->missed > 0) *entered = 0;
    if (policy->first == 0) policy->first = batch->events[0].time;
    for (const mpirecord_event* event = batch->events; event != batch->events + batch->count; ++event) {
        if (event->time > policy->last) policy->last = event->time;
        if (!searches(event)) continue;
        if (event->kind == MPIRECORD_EVENT_LEAVE && *entered != 0) policy->searching += event->time - *entered;
        *entered = event->kind == MPIRECORD_EVENT_ENTER ? event->time : 0;
    }
}

static void decide(const mpirecord_host* host, const mpirecord_cause* cause, void* state) {
    (void)cause;
    struct Policy* policy = state;
    if (policy->done || policy->first == 0) return;
    policy->done = 100 * policy->searching > policy->above * (policy->last - policy->first);
    policy->searching = policy->first = 0;
    if (!policy->done) return;
    char value[24];
    snprintf(value, sizeof value, "%" PRIu64, policy->requests);
    const char* failure = host->write_control(host, VARIABLE, value);
    if (failure != NULL) host->warn(host, failure);
}

static const char* start(const mpirecord_host* host) {
    const struct Policy wanted = {.above = host->size_argument(host, "above", 10),
                                  .requests = host->size_argument(host, "requests", 1024)};
    const uint64_t every = host->time_argument(host, "every", 100000000);
    // The library divides by it.
    if (wanted.requests == 0 || wanted.above > 100) return "requests= must be 1 or more, and above= at most 100";
    char now[24];
    if (host->read_control(host, VARIABLE, now, sizeof now) != NULL) return "it tunes MPICH, and this is another MPI";
    struct Policy* policy = malloc(sizeof *policy);
    if (policy == NULL) return strerror(ENOMEM);
    *policy = wanted;
    policy->done = strtoull(now, NULL, 10) >= wanted.requests;
    const char* failure = host->on_events(host, measure, policy);
    return failure != NULL ? failure : host->on_timer(host, every, decide, policy);
}

MPIRECORD_PLUGIN(start)
