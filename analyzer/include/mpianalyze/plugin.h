/* Plugins of the analyzer: shared objects that `mpianalyze TRACE --plugin` loads. See docs/analyzer-plugins.md.
 *
 *     static int add(const mpianalyze_host* host, const mpianalyze_message* message, void* bytes) { ... }
 *
 *     static const char* start(const mpianalyze_host* host) {
 *         uint64_t bytes = 0;
 *         host->each_message(host, MPIANALYZE_ALL_RANKS, add, &bytes);
 *         return host->add_finding(host, ...);
 *     }
 *     MPIANALYZE_PLUGIN(start)
 *
 * A plugin links no library. `start` runs once, after the analysis, and does all the work. It sees every rank, in the
 * same order whatever -j, --memory and --distributed are. Only its thread may call the host, and only until it returns.
 *
 * A function that can fail returns NULL, or else the reason, which lasts until the next call. The host copies what it
 * is given. Times are nanoseconds on the synchronized clock, and points in time count from the trace's first event.
 * Ranks are those of MPI_COMM_WORLD. A rank or an id that is absent is -1.
 *
 * A later version only adds members at the end of structures, and values to the enumerations. The analyzer loads
 * plugins of its own version and of all earlier ones. */
#ifndef MPIANALYZE_PLUGIN_H
#define MPIANALYZE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MPIANALYZE_PLUGIN_VERSION 1

typedef struct mpianalyze_host mpianalyze_host;

/* Definitions. They last until `start` returns, and a string that is not known is "". */

enum mpianalyze_region_kind {
    MPIANALYZE_REGION_OTHER = 0, /* a function of the program, for instance */
    MPIANALYZE_REGION_MPI = 1,
    MPIANALYZE_REGION_SECTION = 2,
    MPIANALYZE_REGION_KERNEL = 3,
    MPIANALYZE_REGION_OPENMP = 4
};

typedef struct mpianalyze_region {
    const char* name;
    uint32_t kind; /* mpianalyze_region_kind */
} mpianalyze_region;

/* A place in the call tree. The code that leads straight up to an MPI call has a path of its own. */
typedef struct mpianalyze_path {
    int32_t parent;
    int32_t region;          /* the innermost */
    int32_t leads_to;        /* the region of the MPI call that follows, on such a path */
    uint32_t line;           /* or 0 */
    const char* description; /* as in the reports: "MPI_Recv at solver.c:12 in exchange" */
    const char* function;
    const char* file;
} mpianalyze_path;

/* Records. Each lasts until its callback returns. Thread 0 of a rank is the one that started MPI. */

/* A stretch that one thread spent in one path, and not in a callee. */
typedef struct mpianalyze_step {
    int64_t begin;
    int64_t end;
    int32_t rank;
    int32_t thread;
    int32_t path;
    int32_t region; /* of the path */
} mpianalyze_step;

/* An MPI call, or a run of failed polls. */
typedef struct mpianalyze_call {
    int64_t begin;
    int64_t end;
    int64_t time;   /* inside MPI: less than end - begin for a run of polls */
    uint64_t count; /* of calls that begin here: 1, more for polls, 0 for the rest of one that began earlier */
    int32_t rank;
    int32_t thread;
    int32_t path;
    int32_t region;
} mpianalyze_call;

/* A send and the receive that it matches. */
typedef struct mpianalyze_message {
    int64_t send_enter;    /* of the call that starts the send */
    int64_t post_enter;    /* of the call that posts the receive */
    int64_t receive_enter; /* of the call that completes it */
    int64_t receive_leave;
    uint64_t bytes;
    int32_t sender;
    int32_t receiver;
    int32_t communicator;
    int32_t tag;
    int32_t receive_path;
} mpianalyze_message;

/* One rank's part in a collective operation that it completed. */
typedef struct mpianalyze_collective {
    int64_t begin;
    int64_t end;
    uint64_t bytes; /* sent */
    int32_t rank;
    int32_t thread;
    int32_t path; /* of the call that starts it */
    int32_t region;
    int32_t communicator;
    int32_t root;
} mpianalyze_collective;

typedef struct mpianalyze_wait {
    int64_t begin;
    int64_t end;
    int64_t time;     /* end - begin, except for polling */
    const char* kind; /* as in the JSON, such as "late_sender" */
    int32_t rank;
    int32_t thread;
    int32_t path;
    int32_t cause; /* the rank that ended it */
} mpianalyze_wait;

/* The sums of one thread and path, without callees. */
typedef struct mpianalyze_total {
    uint64_t visits;
    int64_t time;
    int64_t waiting;
    int64_t on_critical_path;
    int64_t delay; /* the waiting of others that it caused */
    int32_t rank;
    int32_t thread;
    int32_t path;
    int32_t region;
} mpianalyze_total;

#define MPIANALYZE_ALL_RANKS (-1)

/* They return 0 for the next record, and anything else to stop. */
typedef int (*mpianalyze_step_callback)(const mpianalyze_host* host, const mpianalyze_step* step, void* state);
typedef int (*mpianalyze_call_callback)(const mpianalyze_host* host, const mpianalyze_call* call, void* state);
typedef int (*mpianalyze_message_callback)(const mpianalyze_host* host, const mpianalyze_message* message, void* state);
typedef int (*mpianalyze_collective_callback)(const mpianalyze_host* host, const mpianalyze_collective* collective,
                                              void* state);
typedef int (*mpianalyze_wait_callback)(const mpianalyze_host* host, const mpianalyze_wait* wait, void* state);
typedef int (*mpianalyze_total_callback)(const mpianalyze_host* host, const mpianalyze_total* total, void* state);

/* Results. A *name* is 1 to 64 letters, digits, '_' and '-'. */

typedef struct mpianalyze_finding {
    const char* kind;     /* a name, for scripts */
    const char* title;    /* a few words */
    const char* message;  /* sentences on what was found */
    const char* advice;   /* and on what to try; may be NULL */
    double cost;          /* nanoseconds lost, summed over the ranks; may be 0 */
    const int32_t* ranks; /* those at fault */
    size_t rank_count;
    const mpianalyze_path* path; /* the code at fault, from the host; may be NULL */
    /* The worst instance, which the report page shows on the timeline. There is none unless end > begin. */
    int64_t worst_begin;
    int64_t worst_end;
    int32_t worst_rank;
} mpianalyze_finding;

/* Each names the member of mpianalyze_value that it takes. */
enum mpianalyze_column_type {
    MPIANALYZE_TEXT = 0,    /* text; NULL stands for "" */
    MPIANALYZE_INTEGER = 1, /* integer */
    MPIANALYZE_REAL = 2,    /* real */
    MPIANALYZE_TIME = 3,    /* integer: nanoseconds, which JSON and HDF5 give as seconds */
    MPIANALYZE_BYTES = 4,   /* integer */
    MPIANALYZE_SHARE = 5    /* real: 1 is shown as 100% */
};

typedef struct mpianalyze_column {
    const char* name;
    uint32_t type; /* mpianalyze_column_type */
} mpianalyze_column;

typedef struct mpianalyze_value {
    const char* text;
    int64_t integer;
    double real;
} mpianalyze_value;

struct mpianalyze_host {
    uint32_t version; /* the analyzer's MPIANALYZE_PLUGIN_VERSION */
    int32_t ranks;
    int32_t regions; /* ids run from 0 to one less */
    int32_t paths;
    int32_t complete; /* 0 if any rank ended early or lost data */
    const char* name; /* the plugin's, in the reports */
    const char* program;
    /* The whole trace, or what --from and --to leave of it. Steps, calls and waits are cut to this; messages and
     * collectives are those that start in it. */
    int64_t begin;
    int64_t end;
    /* The critical path: from the end of MPI_Init to the start of MPI_Finalize, within the above. */
    int64_t critical_begin;
    int64_t critical_end;

    /* From `--plugin NAME:KEY=VALUE:KEY=VALUE`, or else the fallback. The user is warned of a key that was not asked
     * for, and of a value that is no time ("20ms") or size ("4096", "1.5G"). A KEY alone gives "". */
    const char* (*text_argument)(const mpianalyze_host* host, const char* key, const char* fallback);
    uint64_t (*time_argument)(const mpianalyze_host* host, const char* key, uint64_t fallback);
    uint64_t (*size_argument)(const mpianalyze_host* host, const char* key, uint64_t fallback);

    /* Each gives NULL for an id that the trace does not have. The first call for a path reads debugging information. */
    const mpianalyze_region* (*region)(const mpianalyze_host* host, int32_t id);
    const mpianalyze_path* (*path)(const mpianalyze_host* host, int32_t id);
    const char* (*node_of)(const mpianalyze_host* host, int32_t rank);
    const char* (*communicator_name)(const mpianalyze_host* host, int32_t id);

    /* Each reads the records of one rank or of MPIANALYZE_ALL_RANKS, as often as you like, also inside a callback.
     * They come by rank, then by thread, then by time. A message belongs to its receiver; a rank's messages come in
     * the order in which it posted them, and its collectives in the order in which it started them. */
    const char* (*each_step)(const mpianalyze_host* host, int32_t rank, mpianalyze_step_callback visit, void* state);
    const char* (*each_call)(const mpianalyze_host* host, int32_t rank, mpianalyze_call_callback visit, void* state);
    const char* (*each_message)(const mpianalyze_host* host, int32_t rank, mpianalyze_message_callback visit,
                                void* state);
    const char* (*each_collective)(const mpianalyze_host* host, int32_t rank, mpianalyze_collective_callback visit,
                                   void* state);
    const char* (*each_wait)(const mpianalyze_host* host, int32_t rank, mpianalyze_wait_callback visit, void* state);
    /* The parts of steps that lie on the critical path. Over all ranks, they cover its interval exactly once. */
    const char* (*each_critical_step)(const mpianalyze_host* host, int32_t rank, mpianalyze_step_callback visit,
                                      void* state);
    const char* (*each_total)(const mpianalyze_host* host, int32_t rank, mpianalyze_total_callback visit, void* state);

    /* What these refuse is also a warning in the reports. A plugin's results may take 16 MiB in all. */
    const char* (*add_finding)(const mpianalyze_host* host, const mpianalyze_finding* finding);
    /* `name` and those of the 1 to 64 columns are names. `title` may be NULL. */
    const char* (*add_table)(const mpianalyze_host* host, const char* name, const char* title,
                             const mpianalyze_column* columns, size_t column_count, uint32_t* table);
    /* One value for each column. Put the rows that matter first: the text report shows 20. */
    const char* (*add_row)(const mpianalyze_host* host, uint32_t table, const mpianalyze_value* values);
    /* Adds a sentence to the anomalies of every report. */
    void (*warn)(const mpianalyze_host* host, const char* sentence);
};

/* What a plugin exports. If `start` returns a reason, the user is warned with it and its results are dropped. */
__attribute__((visibility("default"))) extern const uint32_t mpianalyze_plugin_version;
__attribute__((visibility("default"))) const char* mpianalyze_plugin_start(const mpianalyze_host* host);

#define MPIANALYZE_PLUGIN(start)                                          \
    const uint32_t mpianalyze_plugin_version = MPIANALYZE_PLUGIN_VERSION; \
    const char* mpianalyze_plugin_start(const mpianalyze_host* host) {    \
        return start(host);                                               \
    }

#ifdef __cplusplus
}
#endif

#endif
