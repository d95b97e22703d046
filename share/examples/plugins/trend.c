/* A plugin of the analyzer. The reports add up the whole run; this shows how it changes, slice by slice, and finds
 * waiting that grows, as when the load drifts out of balance.
 *
 *     mpianalyze run --plugin trend:slices=20
 *
 * Its memory grows with the slices, ranks and call paths, and not with the length of the trace. */
#include <mpianalyze/plugin.h>
#include <stdio.h>
#include <stdlib.h>

enum { most_slices = 1000 };

struct slice {
    int64_t in_mpi, waiting, messages, bytes;
    int32_t leader; /* the rank with most of the critical path */
    int64_t leader_time;
    int32_t rank; /* whose critical steps are being added up */
    int64_t rank_time;
};

struct trend {
    int64_t begin, end, width;
    int64_t count;
    struct slice slices[most_slices];
    /* Of the last third of the run. */
    int64_t late_from;
    int64_t* caused_by; /* each rank */
    int64_t* waited_in; /* each path */
    mpianalyze_wait longest;
    double early_waiting, late_waiting, all_waiting;
};

/* The part of `amount`, spread evenly from begin to end, that falls between from and to. */
static int64_t part(int64_t amount, int64_t begin, int64_t end, int64_t from, int64_t to) {
    const int64_t overlap = (end < to ? end : to) - (begin > from ? begin : from);
    return overlap > 0 ? (int64_t)((double)amount * (double)overlap / (double)(end - begin) + 0.5) : 0;
}

static int64_t slice_begin(const struct trend* trend, int64_t index) {
    return index < trend->count ? trend->begin + index * trend->width : trend->end;
}

static int64_t slice_at(const struct trend* trend, int64_t time) {
    const int64_t index = time < trend->begin ? 0 : (time - trend->begin) / trend->width;
    return index < trend->count ? index : trend->count - 1;
}

static int64_t part_in_slice(const struct trend* trend, int64_t index, int64_t amount, int64_t begin, int64_t end) {
    return part(amount, begin, end, slice_begin(trend, index), slice_begin(trend, index + 1));
}

static int add_call(const mpianalyze_host* host, const mpianalyze_call* call, void* state) {
    struct trend* trend = state;
    (void)host;
    for (int64_t at = slice_at(trend, call->begin); call->thread == 0 && at <= slice_at(trend, call->end); at++)
        trend->slices[at].in_mpi += part_in_slice(trend, at, call->time, call->begin, call->end);
    return 0;
}

static int add_message(const mpianalyze_host* host, const mpianalyze_message* message, void* state) {
    struct trend* trend = state;
    struct slice* slice = &trend->slices[slice_at(trend, message->send_enter)];
    (void)host;
    slice->messages++;
    slice->bytes += (int64_t)message->bytes;
    return 0;
}

static int add_wait(const mpianalyze_host* host, const mpianalyze_wait* wait, void* state) {
    struct trend* trend = state;
    (void)host;
    if (wait->thread != 0) return 0;
    for (int64_t at = slice_at(trend, wait->begin); at <= slice_at(trend, wait->end); at++)
        trend->slices[at].waiting += part_in_slice(trend, at, wait->time, wait->begin, wait->end);

    const int64_t early_to = trend->begin + (trend->end - trend->late_from);
    const int64_t late = part(wait->time, wait->begin, wait->end, trend->late_from, trend->end);
    trend->all_waiting += (double)part(wait->time, wait->begin, wait->end, trend->begin, trend->end);
    trend->early_waiting += (double)part(wait->time, wait->begin, wait->end, trend->begin, early_to);
    trend->late_waiting += (double)late;
    trend->waited_in[wait->path] += late;
    if (wait->cause >= 0) trend->caused_by[wait->cause] += late;
    if (late > 0 && wait->time > trend->longest.time) trend->longest = *wait;
    return 0;
}

/* Records come rank by rank, so a slice needs only the current rank's sum and the largest so far. */
static int add_critical_step(const mpianalyze_host* host, const mpianalyze_step* step, void* state) {
    struct trend* trend = state;
    (void)host;
    for (int64_t at = slice_at(trend, step->begin); at <= slice_at(trend, step->end); at++) {
        struct slice* slice = &trend->slices[at];
        if (slice->rank != step->rank) slice->rank_time = 0;
        slice->rank = step->rank;
        slice->rank_time += part_in_slice(trend, at, step->end - step->begin, step->begin, step->end);
        if (slice->rank_time <= slice->leader_time) continue;
        slice->leader = slice->rank;
        slice->leader_time = slice->rank_time;
    }
    return 0;
}

static const char* add_table(const mpianalyze_host* host, const struct trend* trend) {
    static const mpianalyze_column columns[] = {{"from", MPIANALYZE_TIME},     {"in_mpi", MPIANALYZE_SHARE},
                                                {"waiting", MPIANALYZE_SHARE}, {"messages", MPIANALYZE_INTEGER},
                                                {"bytes", MPIANALYZE_BYTES},   {"critical_rank", MPIANALYZE_INTEGER}};
    uint32_t table = 0;
    const char* failure =
        host->add_table(host, "slices", "The run over time", columns, sizeof columns / sizeof *columns, &table);
    for (int64_t at = 0; failure == NULL && at < trend->count; at++) {
        const struct slice* slice = &trend->slices[at];
        const double rank_time = (double)(slice_begin(trend, at + 1) - slice_begin(trend, at)) * host->ranks;
        const mpianalyze_value row[] = {{.integer = slice_begin(trend, at)},
                                        {.real = (double)slice->in_mpi / rank_time},
                                        {.real = (double)slice->waiting / rank_time},
                                        {.integer = slice->messages},
                                        {.integer = slice->bytes},
                                        {.integer = slice->leader}};
        failure = host->add_row(host, table, row);
    }
    return failure;
}

static int32_t largest(const int64_t* values, int32_t count) {
    int32_t best = 0;
    for (int32_t at = 1; at < count; at++) best = values[at] > values[best] ? at : best;
    return best;
}

static const char* add_finding(const mpianalyze_host* host, const struct trend* trend) {
    const double third = (double)(trend->end - trend->late_from) * host->ranks;
    const double early = trend->early_waiting / third, late = trend->late_waiting / third;
    const double excess = trend->all_waiting - 3 * trend->early_waiting;
    if (late < early + 0.1 || excess <= 0) return NULL;

    const int32_t culprit = largest(trend->caused_by, host->ranks);
    char message[200];
    snprintf(message, sizeof message,
             "The ranks wait for %.0f%% of the first third of the run, and %.0f%% of the last.", 100 * early,
             100 * late);
    const mpianalyze_finding finding = {
        .kind = "growing_wait",
        .title = "Waiting grows as the run goes on",
        .message = message,
        .advice = "Balance the load again from time to time, and not only at the start.",
        .cost = excess,
        .ranks = &culprit,
        .rank_count = trend->caused_by[culprit] > 0 ? 1 : 0,
        .path = host->path(host, largest(trend->waited_in, host->paths)),
        .worst_begin = trend->longest.begin,
        .worst_end = trend->longest.end,
        .worst_rank = trend->longest.rank};
    return host->add_finding(host, &finding);
}

static const char* examine(const mpianalyze_host* host, struct trend* trend) {
    const char* failure = host->each_call(host, MPIANALYZE_ALL_RANKS, add_call, trend);
    if (failure == NULL) failure = host->each_message(host, MPIANALYZE_ALL_RANKS, add_message, trend);
    if (failure == NULL) failure = host->each_wait(host, MPIANALYZE_ALL_RANKS, add_wait, trend);
    if (failure == NULL) failure = host->each_critical_step(host, MPIANALYZE_ALL_RANKS, add_critical_step, trend);
    if (failure == NULL) failure = add_table(host, trend);
    return failure != NULL ? failure : add_finding(host, trend);
}

static const char* start(const mpianalyze_host* host) {
    const uint64_t slices = host->size_argument(host, "slices", 10);
    const int64_t length = host->critical_end - host->critical_begin;
    if (slices < 1 || slices > most_slices) return "slices must be from 1 to 1000";
    if (length < most_slices) return "the run is too short to be sliced";

    struct trend* trend = calloc(1, sizeof *trend);
    int64_t* sums = calloc((size_t)host->ranks + (size_t)host->paths, sizeof *sums);
    const char* failure = "out of memory";
    if (trend != NULL && sums != NULL) {
        trend->begin = host->critical_begin;
        trend->end = host->critical_end;
        trend->count = (int64_t)slices;
        trend->width = length / trend->count;
        trend->late_from = trend->end - length / 3;
        trend->caused_by = sums;
        trend->waited_in = sums + host->ranks;
        failure = examine(host, trend);
    }
    free(sums);
    free(trend);
    return failure;
}

MPIANALYZE_PLUGIN(start)
