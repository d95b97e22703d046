// A trigger on sections or calls: switches costly kernel classes and probes on for a part of the run only.
//
//     --plugin focus:section=NAMES[:kernel=CLASS+CLASS][:probe=FUNCTION][:skip=N][:visits=N]
//     --plugin focus:call=NAMES...     from MPIRECORD_TRIGGER(name, 1) to MPIRECORD_TRIGGER(name, 0)
#define _GNU_SOURCE
#include <errno.h>
#include <mpirecord/plugin.h>
#include <stdlib.h>
#include <string.h>

struct Focus {
    char* classes;
    const char* probe;
    uint64_t skip;    // visits still to pass over
    uint64_t visits;  // still to look at
    uint64_t depth;   // sections nest, and several threads may be in one
    int on;
    int reached;
};

static void turn(const mpirecord_host* host, struct Focus* focus, int on) {
    const char* failure = NULL;
    focus->on = on;
    if (focus->classes != NULL) failure = host->switch_kernel(host, on ? focus->classes : NULL);
    if (failure != NULL) host->warn(host, failure);
    if (focus->probe == NULL) return;
    failure = on ? host->add_probe(host, focus->probe) : host->remove_probe(host, focus->probe);
    if (failure != NULL) host->warn(host, failure);
}

static void cross(const mpirecord_host* host, const mpirecord_cause* cause, void* state) {
    struct Focus* focus = state;
    const int was_inside = focus->depth > 0;
    focus->reached = 1;
    if (cause->kind == MPIRECORD_CAUSE_CALL) focus->depth = cause->value != 0;
    if (cause->kind == MPIRECORD_CAUSE_SECTION_BEGIN) ++focus->depth;
    if (cause->kind == MPIRECORD_CAUSE_SECTION_END && was_inside) --focus->depth;

    if (focus->depth == 0 && focus->on) turn(host, focus, 0);
    if (focus->depth == 0 || was_inside) return;
    if (focus->skip > 0) {
        --focus->skip;
    } else if (focus->visits > 0) {
        --focus->visits;
        turn(host, focus, 1);
    }
}

static void stop(const mpirecord_host* host, void* state) {
    const struct Focus* focus = state;
    if (!focus->reached) host->warn(host, "the program never came to a section or call of that name");
}

static const char* start(const mpirecord_host* host) {
    const char* section = host->text_argument(host, "section", NULL);
    const char* call = host->text_argument(host, "call", NULL);
    const char* classes = host->text_argument(host, "kernel", NULL);
    const char* probe = host->text_argument(host, "probe", NULL);
    if ((section == NULL) == (call == NULL) || (classes == NULL && probe == NULL)) {
        return "it needs either section= or call=, and kernel= or probe=, as in focus:section=solve:kernel=all";
    }
    struct Focus* focus = malloc(sizeof *focus);
    if (focus == NULL) return strerror(ENOMEM);
    *focus = (struct Focus){.classes = classes != NULL ? strdup(classes) : NULL,
                            .probe = probe,
                            .skip = host->size_argument(host, "skip", 0),
                            .visits = host->size_argument(host, "visits", UINT64_MAX)};
    // A comma would end the plugin's arguments.
    for (char* plus = focus->classes; plus != NULL && (plus = strchr(plus, '+')) != NULL;) *plus = ',';
    host->on_stop(host, stop, focus);
    return section != NULL ? host->on_section(host, section, MPIRECORD_WAIT, cross, focus)
                           : host->on_call(host, call, MPIRECORD_WAIT, cross, focus);
}

MPIRECORD_PLUGIN(start)
