/* A plugin of the analyzer that adds up every kind of record, so that a test can hold the sums against the report.
 * With the argument `rude` it also does what a plugin should not, and with `fail` it gives up. */
#include <math.h>
#include <mpianalyze/plugin.h>
#include <stdio.h>

#define ALL MPIANALYZE_ALL_RANKS

struct sum {
    int64_t count, amount;
    uint32_t order; /* a hash of the sequence */
    int64_t seen, stop_at;
};

static int add(void* state, int64_t count, int64_t amount, int64_t mark) {
    struct sum* sum = state;
    sum->count += count;
    sum->amount += amount;
    sum->order = sum->order * 31 + (uint32_t)mark;
    return ++sum->seen == sum->stop_at;
}

#define VISITOR(name, type, count, amount, mark)                                    \
    static int name(const mpianalyze_host* host, const type* record, void* state) { \
        (void)host;                                                                 \
        return add(state, count, amount, mark);                                     \
    }

VISITOR(step, mpianalyze_step, 1, record->end - record->begin, record->begin + record->path + record->rank)
VISITOR(call, mpianalyze_call, (int64_t)record->count, record->time, record->begin + record->region)
VISITOR(message, mpianalyze_message, 1, (int64_t)record->bytes, record->send_enter + record->receive_path)
VISITOR(collective, mpianalyze_collective, 1, (int64_t)record->bytes, record->begin + record->path)
VISITOR(wait, mpianalyze_wait, 1, record->time, record->begin + record->kind[0] + record->cause)
VISITOR(total, mpianalyze_total, (int64_t)record->visits, record->time, record->on_critical_path)

/* Now and then, starts two readings inside this one, and breaks the second off. */
static int nesting(const mpianalyze_host* host, const mpianalyze_call* record, void* state) {
    struct sum inner = {0}, cut = {.stop_at = 5};
    if (((struct sum*)state)->seen % 20000 == 0) {
        host->each_message(host, host->ranks - 1 - record->rank, message, &inner);
        host->each_step(host, record->rank, step, &cut);
    }
    return add(state, cut.count, inner.count, inner.order + cut.order);
}

static void be_rude(const mpianalyze_host* host) {
    const char* hostile = "<img src=x onerror=alert(1)>\033[2J\xff";
    const mpianalyze_column columns[] = {{"text", MPIANALYZE_TEXT}, {"real", MPIANALYZE_REAL}};
    const int32_t no_rank = host->ranks;
    uint32_t table = 0;
    puts("printed by the plugin");
    host->add_table(host, "../up", NULL, columns, 2, &table);
    host->add_row(host, table, NULL);
    host->each_call(host, no_rank, call, NULL);
    host->add_finding(host, &(mpianalyze_finding){.kind = "a", .title = "", .message = "", .cost = NAN});
    host->add_finding(
        host, &(mpianalyze_finding){.kind = "b", .title = "", .message = "", .ranks = &no_rank, .rank_count = 1});
    host->add_finding(host, &(mpianalyze_finding){.kind = "hostile", .title = hostile, .message = hostile});
    host->add_table(host, "empty", NULL, columns, 2, &table);
    host->add_table(host, "endless", hostile, columns, 2, &table);
    while (host->add_row(host, table, (mpianalyze_value[]){{.text = hostile}, {.real = INFINITY}}) == NULL) {
    }
}

static const char* start(const mpianalyze_host* host) {
    const char* names[] = {"steps", "calls", "messages", "collectives", "waits", "critical", "totals", "nested"};
    const mpianalyze_column columns[] = {{"what", MPIANALYZE_TEXT},
                                         {"count", MPIANALYZE_INTEGER},
                                         {"amount", MPIANALYZE_INTEGER},
                                         {"order", MPIANALYZE_INTEGER}};
    struct sum sums[8] = {{0}};
    uint32_t table = 0;
    host->each_step(host, ALL, step, &sums[0]);
    for (int32_t rank = 0; rank < host->ranks; rank++) host->each_call(host, rank, call, &sums[1]);
    host->each_message(host, ALL, message, &sums[2]);
    host->each_collective(host, ALL, collective, &sums[3]);
    host->each_wait(host, ALL, wait, &sums[4]);
    host->each_critical_step(host, ALL, step, &sums[5]);
    host->each_total(host, ALL, total, &sums[6]);
    if (host->text_argument(host, "nest", NULL)) host->each_call(host, ALL, nesting, &sums[7]);
    host->add_table(host, "sums", NULL, columns, 4, &table);
    for (int at = 0; at < 8; at++) {
        const struct sum* sum = &sums[at];
        host->add_row(
            host, table,
            (mpianalyze_value[]){
                {.text = names[at]}, {.integer = sum->count}, {.integer = sum->amount}, {.integer = sum->order}});
    }
    if (host->text_argument(host, "rude", NULL)) be_rude(host);
    return host->text_argument(host, "fail", NULL);
}

MPIANALYZE_PLUGIN(start)
