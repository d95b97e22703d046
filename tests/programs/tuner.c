/* A plugin that uses the MPI library's variables as its arguments say, and prints what came of it.
 *
 *     name=N, with start=VALUE (rank 0 alone: first=VALUE) or later=VALUE; watch=PERFORMANCE_VARIABLE */
#include <mpirecord/plugin.h>
#include <stdio.h>

static const char *name, *later, *watched;
static double most;

static void tell(const mpirecord_host* host, const char* what, const char* text) {
    char line[1024];
    snprintf(line, sizeof line, "rank %d %s: %s", host->rank, what, text != NULL ? text : "done");
    host->say(host, line);
}

static void tick(const mpirecord_host* host, const mpirecord_cause* cause, void* state) {
    (void)cause, (void)state;
    double value = 0;
    if (later != NULL) tell(host, "later", host->write_control(host, name, later));
    later = NULL;
    if (watched != NULL && host->read_performance(host, watched, &value) == NULL && value > most) most = value;
}

static void stop(const mpirecord_host* host, void* state) {
    (void)state;
    char value[64];
    const char* failure = name != NULL ? host->read_control(host, name, value, sizeof value) : NULL;
    if (name == NULL) snprintf(value, sizeof value, "%g", most);
    tell(host, "ends with", failure != NULL ? failure : value);
}

static const char* start(const mpirecord_host* host) {
    const char* first = host->text_argument(host, "first", NULL);
    const char* value = host->text_argument(host, "start", NULL);
    name = host->text_argument(host, "name", NULL);
    later = host->text_argument(host, "later", NULL);
    watched = host->text_argument(host, "watch", NULL);
    if (host->rank == 0 && first != NULL) value = first;
    if (value != NULL) tell(host, "start", host->write_control(host, name, value));
    host->on_stop(host, stop, NULL);
    return host->on_timer(host, 1000000, tick, NULL);
}

MPIRECORD_PLUGIN(start)
