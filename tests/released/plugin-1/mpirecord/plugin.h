/* Plugins of the recorder: shared objects that `mpirecord --plugin` loads into each rank. See docs/plugins.md.
 *
 *     static void tick(const mpirecord_host* host, const mpirecord_cause* cause, void* state) { ... }
 *
 *     static const char* start(const mpirecord_host* host) {
 *         return host->on_timer(host, host->time_argument(host, "every", 1000000000), tick, NULL);
 *     }
 *     MPIRECORD_PLUGIN(start)
 *
 * A plugin links no library. It has a thread of its own, on which `start` and then all of its callbacks run, one at a
 * time. Only an agent runs beside them.
 *
 * A function that can fail returns NULL, or else the reason. The host's reasons last until the same thread calls it
 * again. Times are nanoseconds, and points in time are those of CLOCK_MONOTONIC_RAW, as in the trace.
 *
 * A later version only adds members at the end of mpirecord_host, mpirecord_batch and mpirecord_cause, and values to
 * the enumerations. The recorder loads plugins of its own version and of all earlier ones. */
#ifndef MPIRECORD_PLUGIN_H
#define MPIRECORD_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MPIRECORD_PLUGIN_VERSION 1

typedef struct mpirecord_host mpirecord_host;

/* Events */

/* Pass over the kinds that you do not know. */
enum mpirecord_event_kind {
    MPIRECORD_EVENT_OTHER = 0,      /* any record of the trace that is none of the following */
    MPIRECORD_EVENT_ENTER = 1,      /* name, region; text: the call site of an MPI call */
    MPIRECORD_EVENT_LEAVE = 2,      /* name, region; number: the calls it stands for, more than 1 for failed polls */
    MPIRECORD_EVENT_SEND = 3,       /* peer, tag, communicator, bytes; when the send starts */
    MPIRECORD_EVENT_RECEIVE = 4,    /* the same; when the receive completes */
    MPIRECORD_EVENT_COLLECTIVE = 5, /* communicator; peer: the root; bytes: sent; number: received; when it completes */
    MPIRECORD_EVENT_PUT = 6,        /* peer, communicator, bytes; also an accumulation */
    MPIRECORD_EVENT_GET = 7,        /* the same */
    MPIRECORD_EVENT_FILE = 8,       /* name: the file; bytes; when a read or write of MPI-IO completes */
    MPIRECORD_EVENT_INSTANT = 9,    /* name, such as "kernel:sample"; text or number: its value; bytes */
    MPIRECORD_EVENT_METRIC = 10     /* name; text: the unit; number: the value */
};

enum mpirecord_region_kind {
    MPIRECORD_REGION_OTHER = 0, /* a function of the program, for instance */
    MPIRECORD_REGION_MPI = 1,
    MPIRECORD_REGION_SECTION = 2,
    MPIRECORD_REGION_KERNEL = 3 /* such as "kernel:preempted" */
};

/* What a kind does not list is 0, "" or, for `peer`, -1. Strings last as long as the process, and equal strings that
 * one plugin gets have one address. */
typedef struct mpirecord_event {
    uint64_t time;
    const char* name;
    const char* text;
    uint64_t bytes;
    double number;
    uint16_t kind;   /* mpirecord_event_kind */
    uint16_t region; /* mpirecord_region_kind */
    int32_t peer;    /* a rank of MPI_COMM_WORLD */
    int32_t tag;
    uint32_t communicator; /* a number for each, which holds on this rank only */
} mpirecord_event;

/* Events of one thread, in the order of time. They last until the callback returns. */
typedef struct mpirecord_batch {
    const mpirecord_event* events;
    size_t count;
    uint64_t missed; /* events of this thread that were dropped since its last batch, because the plugin fell behind */
    uint32_t thread; /* as in the trace: 0 started MPI */
} mpirecord_batch;

/* Triggers */

enum mpirecord_cause_kind {
    MPIRECORD_CAUSE_TIMER = 0,
    MPIRECORD_CAUSE_SECTION_BEGIN = 1,
    MPIRECORD_CAUSE_SECTION_END = 2,
    MPIRECORD_CAUSE_CALL = 3 /* MPIRECORD_TRIGGER of <mpirecord/trigger.h> */
};

/* It lasts until the callback returns. */
typedef struct mpirecord_cause {
    uint64_t time;    /* when it happened */
    const char* name; /* of the section or the call; "" for a timer */
    double value;     /* of the call */
    uint32_t kind;    /* mpirecord_cause_kind */
} mpirecord_cause;

/* The program's thread waits until the trigger has run, so that what it switches holds from that very point. It stops
 * waiting for a plugin that costs it more than 5% of the run. */
#define MPIRECORD_WAIT 1u

enum mpirecord_metric_kind {
    MPIRECORD_METRIC_LEVEL = 0, /* each value holds from now on, like memory in use; reports give the mean */
    MPIRECORD_METRIC_COUNT = 1  /* each value is an amount to add, like bytes read; reports give the sum and rate */
};

typedef void (*mpirecord_events_callback)(const mpirecord_host* host, const mpirecord_batch* batch, void* state);
typedef void (*mpirecord_trigger_callback)(const mpirecord_host* host, const mpirecord_cause* cause, void* state);
typedef void (*mpirecord_callback)(const mpirecord_host* host, void* state);

/* One for each plugin. It lasts as long as the process. Any thread may call its functions, except where noted. */
struct mpirecord_host {
    uint32_t version; /* the recorder's MPIRECORD_PLUGIN_VERSION */
    int32_t rank;     /* in MPI_COMM_WORLD */
    int32_t ranks;
    const char* name;      /* the plugin's file name, without ".so" */
    const char* directory; /* of the recording; a plugin may put files there */

    /* From `--plugin NAME:KEY=VALUE:KEY=VALUE`, or else the fallback. Ask in `start`: the user is warned of a key that
     * was not asked for, and of a value that is no time ("20ms") or size ("4096", "1.5G"). A KEY alone gives "". */
    const char* (*text_argument)(const mpirecord_host* host, const char* key, const char* fallback);
    uint64_t (*time_argument)(const mpirecord_host* host, const char* key, uint64_t fallback);
    uint64_t (*size_argument)(const mpirecord_host* host, const char* key, uint64_t fallback);

    /* Only in `start`, each as often as you like. Names are matched with shell wildcards, and NULL matches all. */
    const char* (*on_events)(const mpirecord_host* host, mpirecord_events_callback callback, void* state);
    /* The period is 1 ms or more. Ticks that the plugin is too busy for are skipped. */
    const char* (*on_timer)(const mpirecord_host* host, uint64_t period, mpirecord_trigger_callback callback,
                            void* state);
    /* Both ends of the sections of <mpirecord/sections.h>. `flags` is 0 or MPIRECORD_WAIT. */
    const char* (*on_section)(const mpirecord_host* host, const char* names, uint32_t flags,
                              mpirecord_trigger_callback callback, void* state);
    const char* (*on_call)(const mpirecord_host* host, const char* names, uint32_t flags,
                           mpirecord_trigger_callback callback, void* state);
    /* Runs `agent` on a thread of its own once `start` has succeeded. It is to return when it is told to stop. */
    const char* (*add_agent)(const mpirecord_host* host, mpirecord_callback agent, void* state);
    /* The last callback, in MPI_Finalize or exit, after the agents have returned. Metrics are still recorded. */
    const char* (*on_stop)(const mpirecord_host* host, mpirecord_callback callback, void* state);

    /* Returns 1 after that time, or 0 as soon as the plugin is to stop. */
    int (*pause)(const mpirecord_host* host, uint64_t time);
    /* For poll: becomes readable when the plugin is to stop. Do not read or close it. */
    int (*stop_descriptor)(const mpirecord_host* host);
    uint64_t (*now)(const mpirecord_host* host);

    /* Prints a line on stderr now. */
    void (*say)(const mpirecord_host* host, const char* sentence);
    /* Keeps a sentence in the trace, for every report to show. One rank prints its own when MPI starts or ends. */
    void (*warn)(const mpirecord_host* host, const char* sentence);

    /* `kind` is an mpirecord_metric_kind; `unit` and `description` may be NULL. The same name gives the same metric. */
    const char* (*define_metric)(const mpirecord_host* host, const char* name, const char* unit,
                                 const char* description, uint32_t kind, uint32_t* metric);
    const char* (*record_metric)(const mpirecord_host* host, uint32_t metric, double value);

    /* These hold for this rank. Classes are written as for --kernel, and NULL goes back to that setting. A function is
     * written as for --probe. */
    const char* (*switch_kernel)(const mpirecord_host* host, const char* classes);
    const char* (*add_probe)(const mpirecord_host* host, const char* function);
    const char* (*remove_probe)(const mpirecord_host* host, const char* function);

    /* The MPI library's variables (MPI_T), by name. `value` has room for `size` bytes. */
    const char* (*read_control)(const mpirecord_host* host, const char* name, char* value, size_t size);
    const char* (*write_control)(const mpirecord_host* host, const char* name, const char* value);
    const char* (*read_performance)(const mpirecord_host* host, const char* name, double* value);
};

/* What a plugin exports. If `start` returns a reason, the user is warned with it and none of the callbacks run. */
__attribute__((visibility("default"))) extern const uint32_t mpirecord_plugin_version;
__attribute__((visibility("default"))) const char* mpirecord_plugin_start(const mpirecord_host* host);

#define MPIRECORD_PLUGIN(start)                                         \
    const uint32_t mpirecord_plugin_version = MPIRECORD_PLUGIN_VERSION; \
    const char* mpirecord_plugin_start(const mpirecord_host* host) {    \
        return start(host);                                             \
    }

#ifdef __cplusplus
}
#endif

#endif
