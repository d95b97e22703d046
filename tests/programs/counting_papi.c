/* Stands in for PAPI on a CPU with two counters. Every preset counts 5 for each nanosecond of the thread's CPU time. As
 * in PAPI, the estimates of a multiplexed set can fall. With PAPI_TIMER set, multiplexing would take a signal. */
#include <papi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static __thread int events, is_multiplexed, reads;
static __thread long long first;
static int may_multiplex;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return 5 * (time.tv_sec * 1000000000LL + time.tv_nsec);
}

int PAPI_library_init(int version) {
    return version;
}
int PAPI_thread_init(unsigned long (*id)(void)) {
    return id ? PAPI_OK : PAPI_EINVAL;
}
int PAPI_register_thread(void) {
    return PAPI_OK;
}
int PAPI_unregister_thread(void) {
    return PAPI_OK;
}
char* PAPI_strerror(int status) {
    return status == PAPI_ECNFLCT ? "hardware resource limits" : "failed";
}
int PAPI_event_name_to_code(const char* name, int* code) {
    return *code = 1, strncmp(name, "PAPI_", 5) == 0 ? PAPI_OK : PAPI_ENOEVNT;
}
int PAPI_get_event_info(int code, PAPI_event_info_t* info) {
    return memset(info, 0, sizeof *info), code ? PAPI_OK : PAPI_ENOEVNT;
}
int PAPI_get_component_index(const char* name) {
    return name ? 0 : PAPI_ENOCMP;
}
const PAPI_component_info_t* PAPI_get_component_info(int index) {
    static PAPI_component_info_t info;
    info.kernel_multiplex = getenv("PAPI_TIMER") == NULL;
    return index == 0 ? &info : NULL;
}
int PAPI_create_eventset(int* set) {
    return *set = 1, PAPI_OK;
}
int PAPI_cleanup_eventset(int set) {
    return set == 1 ? PAPI_OK : PAPI_ENOEVST;
}
int PAPI_destroy_eventset(int* set) {
    return *set = PAPI_NULL, PAPI_OK;
}
int PAPI_multiplex_init(void) {
    return may_multiplex = 1, PAPI_OK;
}
int PAPI_set_multiplex(int set) {
    return set == 1 && may_multiplex && !is_multiplexed++ ? PAPI_OK : PAPI_EINVAL;
}
int PAPI_add_event(int set, int code) {
    return set != 1 || !code ? PAPI_EINVAL : events == 2 && !is_multiplexed ? PAPI_ECNFLCT : (events++, PAPI_OK);
}
int PAPI_start(int set) {
    return first = now(), set == 1 ? PAPI_OK : PAPI_ENOEVST;
}
int PAPI_read(int set, long long* values) {
    const long long count = now() - first, error = is_multiplexed && reads++ % 2 ? count / 50 : 0;
    for (int i = 0; i < events; i++) values[i] = count - error;
    return set == 1 ? PAPI_OK : PAPI_ENOEVST;
}
int PAPI_stop(int set, long long* values) {
    return PAPI_read(set, values);
}
