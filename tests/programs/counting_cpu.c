/* Preloaded, it stands in for a CPU with two counters. Its events are the thread's CPU clock, scaled: 3 cycles a
 * nanosecond, IPC instructions a cycle, and MISSES cache misses in 1,000 of those. Two groups take turns. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { COUNTERS = 2, GROUPS = 64 };
static struct Group {
    uint64_t id;
    int members;
    double rates[COUNTERS];
} groups[GROUPS];
static int group_count;

/* Descriptors may be moved, so a group is known by its leader's id. */
static struct Group* group_of(int descriptor) {
    uint64_t id = 0;
    const int error = errno;
    ioctl(descriptor, PERF_EVENT_IOC_ID, &id);
    errno = error;
    for (int i = 0; i < group_count; i++) {
        if (groups[i].id == id) return &groups[i];
    }
    return NULL;
}

static double setting(const char* name, double otherwise) {
    return getenv(name) ? atof(getenv(name)) : otherwise;
}

static double rate_of(uint64_t event) {
    const double instructions = 3 * setting("IPC", 2);
    return event == PERF_COUNT_HW_CPU_CYCLES     ? 3
           : event == PERF_COUNT_HW_INSTRUCTIONS ? instructions
           : event == PERF_COUNT_HW_CACHE_MISSES ? instructions * setting("MISSES", 1) / 1000
                                                 : 0;
}

long syscall(long number, ...) {
    static long (*real)(long, ...);
    if (!real) real = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long a[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) a[i] = va_arg(list, long);
    va_end(list);
    const struct perf_event_attr* asked = (const struct perf_event_attr*)a[0];
    if (number != SYS_perf_event_open || asked->type != PERF_TYPE_HARDWARE)
        return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);

    const int leader = (int)a[3];
    /* PAPI's own trials of the CPU ask for single counts. */
    if (rate_of(asked->config) == 0 || !(asked->read_format & PERF_FORMAT_GROUP)) return errno = ENOENT, -1;
    if (leader >= 0 && group_of(leader)->members == COUNTERS) return errno = EINVAL, -1;
    struct perf_event_attr clock = *asked;
    clock.type = PERF_TYPE_SOFTWARE;
    clock.config = PERF_COUNT_SW_TASK_CLOCK;
    const long event = real(number, &clock, a[1], a[2], a[3], a[4]);
    if (event < 0) return event;
    if (leader < 0) ioctl((int)event, PERF_EVENT_IOC_ID, &groups[group_count++ % GROUPS].id);
    struct Group* group = group_of(leader < 0 ? (int)event : leader);
    group->rates[group->members++] = rate_of(asked->config);
    return event;
}

ssize_t read(int descriptor, void* buffer, size_t size) {
    static ssize_t (*real)(int, void*, size_t);
    if (!real) real = (ssize_t(*)(int, void*, size_t))dlsym(RTLD_NEXT, "read");
    const ssize_t got = real(descriptor, buffer, size);
    const struct Group* group = group_of(descriptor);
    if (got <= 0 || !group) return got;
    /* The number of events, the time enabled, the time running, and the counts. */
    uint64_t* words = buffer;
    words[2] /= group_count;
    for (int i = 0; i < group->members; i++) words[3 + i] = words[2] * group->rates[i];
    return got;
}
