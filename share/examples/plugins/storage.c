// An agent: measures on rank 0 how long the file system takes to store a small write. That tells a run that was slowed
// by a busy file server from one that was slow by itself. A write can block for long, so it needs a thread of its own.
//
//     --plugin storage[:folder=.][:every=1s][:limit=1s]
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mpirecord/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct Sounding {
    int file;
    uint32_t metric;
    uint64_t every;
    uint64_t limit;
    char message[PATH_MAX + 128];
};

static void sound(const mpirecord_host* host, void* state) {
    static const char block[4096];
    struct Sounding* sounding = state;
    do {
        const uint64_t begin = host->now(host);
        if (pwrite(sounding->file, block, sizeof block, 0) < 0 || fdatasync(sounding->file) != 0) {
            snprintf(sounding->message, sizeof sounding->message, "a write failed: %m");
            host->warn(host, sounding->message);
            break;
        }
        const uint64_t time = host->now(host) - begin;
        host->record_metric(host, sounding->metric, 1e-6 * (double)time);
        if (time > sounding->limit) host->warn(host, sounding->message);
    } while (host->pause(host, sounding->every));
    close(sounding->file);
}

static const char* start(const mpirecord_host* host) {
    const char* folder = host->text_argument(host, "folder", ".");
    const uint64_t every = host->time_argument(host, "every", 1000000000);
    const uint64_t limit = host->time_argument(host, "limit", 1000000000);
    if (host->rank != 0) return NULL;

    struct Sounding* sounding = malloc(sizeof *sounding);
    if (sounding == NULL) return strerror(ENOMEM);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.mpirecord-storage-XXXXXX", folder);
    *sounding = (struct Sounding){.file = mkostemp(path, O_CLOEXEC), .every = every, .limit = limit};
    if (sounding->file < 0) {
        snprintf(sounding->message, sizeof sounding->message, "cannot make a file in %s: %m", folder);
        return sounding->message;
    }
    unlink(path);
    snprintf(sounding->message, sizeof sounding->message, "a small write to %s took more than %g s", folder,
             1e-9 * (double)limit);
    const char* failure = host->define_metric(host, "storage_latency", "ms", "The time to store 4 KiB",
                                              MPIRECORD_METRIC_LEVEL, &sounding->metric);
    return failure != NULL ? failure : host->add_agent(host, sound, sounding);
}

MPIRECORD_PLUGIN(start)
