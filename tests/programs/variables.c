/* Fills the MPI library's queues in known ways, and uses MPI_T itself. Usage: variables CASE [BYTES] */
#include <signal.h>
#include <unistd.h>

#include "cases.h"

static char buffer[1 << 20];
static int bytes = 8;

static void send_to_last(int count, MPI_Comm communicator) {
    for (int i = 0; i < count; i++) MPI_Send(buffer, bytes, MPI_BYTE, size - 1, 0, communicator);
}

static void receive_any(int count, MPI_Comm communicator) {
    for (int i = 0; i < count; i++)
        MPI_Recv(buffer, bytes, MPI_BYTE, MPI_ANY_SOURCE, 0, communicator, MPI_STATUS_IGNORE);
}

/* Afterwards the last rank has `count` unexpected messages from each other rank. */
static void fill(int count, MPI_Comm communicator) {
    if (rank < size - 1) {
        send_to_last(count, communicator);
        MPI_Send(NULL, 0, MPI_BYTE, size - 1, 1, communicator);
    }
    for (int from = 0; rank == size - 1 && from < rank; from++)
        MPI_Recv(NULL, 0, MPI_BYTE, from, 1, communicator, MPI_STATUS_IGNORE);
}

static void hold_and_drain(int count, MPI_Comm communicator) {
    if (rank < size - 1) return;
    usleep(3000);
    receive_any(count * rank, communicator);
}

static void nothing(void) {}

static void peak(void) {
    fill(300, WORLD);
    hold_and_drain(300, WORLD);
    usleep(20000);
}

static void instant_peak(void) {
    fill(300, WORLD);
    if (rank == size - 1) receive_any(300 * rank, WORLD);
}

static void bursts(void) {
    for (int burst = 0; burst < 4; burst++) {
        peak();
        MPI_Barrier(WORLD);
    }
}

/* The receives are posted at once, and wait inside one long call. */
static void posted(void) {
    enum { count = 50 };
    MPI_Request requests[count];
    MPI_Status statuses[count];
    for (int i = 0; rank == 1 && i < count; i++) MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, WORLD, &requests[i]);
    if (rank == 1) MPI_Waitall(count, requests, statuses);
    if (rank == 0) usleep(200000);
    for (int i = 0; rank == 0 && i < count; i++) MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
}

static void killed(void) {
    fill(300, WORLD);
    usleep(700000);
    raise(SIGKILL);
}

static int free_inner(MPI_Comm outer, int key, void* inner, void* extra) {
    (void)outer, (void)key, (void)extra;
    return MPI_Comm_free(inner);
}

/* 100 messages on each of two duplicates, among communicators that come and go. */
static void communicators(void) {
    MPI_Comm copy, late_copy, inner, half, inter;
    MPI_Request request;
    int key;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_idup(WORLD, &late_copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_split(WORLD, rank == 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0 ? 1 : 0, 7, &inter);
    fill(100, copy);
    fill(100, late_copy);
    hold_and_drain(100, copy);
    hold_and_drain(100, late_copy);
    MPI_Comm_dup(WORLD, &inner);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
    MPI_Comm_set_attr(copy, key, &inner);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
    usleep(10000);
    MPI_Barrier(WORLD);
}

/* Rank 1 receives one message for every two that arrive, unless rank 0 is held up. */
static void flood(void) {
    enum { count = 800 };
    for (int i = 0; rank == 0 && i < count; i++) {
        usleep(100);
        MPI_Send(buffer, bytes, MPI_BYTE, 1, i, WORLD);
    }
    for (int i = 0; rank == 1 && i < count; i++) {
        int found = 2 * i >= count;
        for (const double end = MPI_Wtime() + 2e-3; !found && MPI_Wtime() < end;)
            MPI_Iprobe(0, 2 * i, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Recv(buffer, bytes, MPI_BYTE, 0, i, WORLD, MPI_STATUS_IGNORE);
    }
}

/* The root takes two and a half times as long for each step as the other rank. */
static void flood_of_reductions(void) {
    for (int i = 0, found = 0, sum = 0; i < 1000; i++) {
        usleep(rank == 0 ? 300 : 800);
        for (int look = 0; rank == 1 && look < 4; look++) MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Reduce(&i, &sum, 1, MPI_INT, MPI_SUM, 1, WORLD);
    }
}

static void late_with(int (*send)(const void*, int, MPI_Datatype, int, int, MPI_Comm)) {
    for (int step = 0; step < 10; step++) {
        if (rank == 0) send(buffer, bytes, MPI_BYTE, 1, 0, WORLD);
        usleep(10000);
        if (rank == 1) receive_any(1, WORLD);
        MPI_Barrier(WORLD);
    }
}

static void late(void) {
    late_with(MPI_Send);
}

static void late_synchronous(void) {
    late_with(MPI_Ssend);
}

/* A server with a receive for each of many clients, of which one at a time sends. Prints those served in two seconds.
 */
static void long_arrays(void) {
    enum { count = 4000 };
    static MPI_Request requests[count];
    static MPI_Status statuses[count];
    static int completed[count];
    int served = 0;
    for (int i = 0; i < count; i++) MPI_Irecv(NULL, 0, MPI_BYTE, 0, i, MPI_COMM_SELF, &requests[i]);
    for (const double end = MPI_Wtime() + 2; MPI_Wtime() < end; served++) {
        int client = served % count, done = 0;
        MPI_Send(NULL, 0, MPI_BYTE, 0, client, MPI_COMM_SELF);
        MPI_Waitsome(count, requests, &done, completed, statuses);
        CHECK(done == 1 && completed[0] == client);
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, client, MPI_COMM_SELF, &requests[client]);
    }
    for (int i = 0; i < count; i++) MPI_Send(NULL, 0, MPI_BYTE, 0, i, MPI_COMM_SELF);
    MPI_Waitall(count, requests, statuses);
    printf("%d\n", served);
}

static void start_tools(void) {
    int provided = -1, count = 0;
    CHECK(MPI_T_init_thread(MPI_THREAD_SERIALIZED, &provided) == MPI_SUCCESS);
    CHECK(provided == MPI_THREAD_SERIALIZED);
    CHECK(MPI_T_cvar_get_num(&count) == MPI_SUCCESS && count > 100);
}

static void end_tools(void) {
    CHECK(MPI_T_finalize() == MPI_SUCCESS);
    CHECK(MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
}

static void tools_inside(void) {
    start_tools();
    end_tools();
    peak();
}

int main(int argc, char** argv) {
    const struct Case cases[] = {CASE(nothing),
                                 CASE(peak),
                                 CASE(bursts),
                                 CASE(posted),
                                 CASE(killed),
                                 CASE(communicators),
                                 CASE(instant_peak),
                                 CASE(flood),
                                 CASE(flood_of_reductions),
                                 CASE(late),
                                 CASE(late_synchronous),
                                 CASE(long_arrays),
                                 CASE(tools_inside),
                                 {"tools_before", peak},
                                 {"tools_around", peak}};
    CHECK(argc > 1);
    const int before = strcmp(argv[1], "tools_before") == 0, around = strcmp(argv[1], "tools_around") == 0;
    if (argc > 2) bytes = atoi(argv[2]);
    if (before || around) start_tools();
    if (before) end_tools();
    int provided = -1, level = -1;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Query_thread(&level);
    CHECK(level == provided);
    learn_rank();
    MPI_Barrier(WORLD);
    RUN_CASE(argv[1], cases);
    /* Open MPI 4.1 crashes if this comes after MPI_Finalize. */
    if (around) end_tools();
    MPI_Finalize();
    return 0;
}
