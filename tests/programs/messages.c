/* Point-to-point in all its forms, between ranks 0 and 1. */
#include <setjmp.h>
#include <unistd.h>

#include "cases.h"

static int other;

static void reverse_waits(void) {
    char bytes[100] = {0};
    MPI_Request requests[100];
    for (int i = 0; i < 100; i++) {
        if (rank == 0) MPI_Isend(&bytes[i], 1, MPI_CHAR, 1, i, WORLD, &requests[i]);
        if (rank == 1) MPI_Irecv(&bytes[i], 1, MPI_CHAR, 0, i, WORLD, &requests[i]);
    }
    for (int i = 99; i >= 0; i--) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

static void complete_with(int way, MPI_Request* requests, int count) {
    int flag = 0, index = 0, done = 0, indices[128];
    for (int left = count; left > 0; left -= done) {
        switch (way) {
        case 0: MPI_Waitall(done = count, requests, MPI_STATUSES_IGNORE); break;
        case 1: MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE), done = 1; break;
        case 2: MPI_Waitsome(count, requests, &done, indices, MPI_STATUSES_IGNORE); break;
        case 3: MPI_Test(&requests[left - 1], &done, MPI_STATUS_IGNORE); break;
        case 4: MPI_Testall(count, requests, &flag, MPI_STATUSES_IGNORE), done = flag * count; break;
        case 5: MPI_Testany(count, requests, &index, &done, MPI_STATUS_IGNORE); break;
        default: MPI_Testsome(count, requests, &done, indices, MPI_STATUSES_IGNORE);
        }
    }
}

/* 7 ways, each with 40 messages of an int in each direction, and with operations on MPI_PROC_NULL among them. */
static void completions(void) {
    for (int way = 0; way < 7; way++) {
        int in[40], out[40], nothing = 0;
        MPI_Request requests[82];
        MPI_Irecv(&nothing, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[80]);
        for (int i = 0; i < 40; i++) {
            out[i] = way * 100 + i;
            MPI_Irecv(&in[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[2 * i]);
            MPI_Isend(&out[i], 1, MPI_INT, other, i, WORLD, &requests[2 * i + 1]);
        }
        MPI_Isend(&nothing, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[81]);
        complete_with(way, requests, 82);
        CHECK(memcmp(in, out, sizeof in) == 0);
    }
}

/* 10 messages of an int. */
static void persistent(void) {
    int in = 0, out = 0;
    MPI_Request requests[2];
    MPI_Recv_init(&in, 1, MPI_INT, other, 3, WORLD, &requests[0]);
    MPI_Ssend_init(&out, 1, MPI_INT, other, 3, WORLD, &requests[1]);
    for (out = 0; out < 5; out++) {
        MPI_Start(&requests[0]);
        MPI_Startall(1, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* inactive by now */
        CHECK(in == out);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

/* 2 messages of an int, whose requests are freed before they are done. */
static void cancelled_and_freed(void) {
    static int in, out = 7;
    int cancelled = 0;
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&in, 1, MPI_INT, other, 1, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);

    MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &request);
    MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL);
    MPI_Barrier(WORLD);
    MPI_Isend(&out, 1, MPI_INT, other, 2, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Barrier(WORLD);
}

/* 4 messages of an int. Two have the same envelope, and are received in the opposite order of their probes. */
static void probes(void) {
    int value = 0, found = 0;
    if (rank == 0) {
        for (value = 0; value < 4; value++) MPI_Send(&value, 1, MPI_INT, 1, value / 2, WORLD);
        return;
    }
    MPI_Message first, second;
    MPI_Request request;
    MPI_Mprobe(MPI_ANY_SOURCE, 0, WORLD, &first, MPI_STATUS_IGNORE);
    while (!found) MPI_Improbe(0, 0, WORLD, &found, &second, MPI_STATUS_IGNORE);
    MPI_Imrecv(&value, 1, MPI_INT, &second, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(value == 1);
    MPI_Mrecv(&value, 1, MPI_INT, &first, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &first, MPI_STATUS_IGNORE);
    MPI_Mrecv(&value, 1, MPI_INT, &first, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++) {
        MPI_Probe(0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    }
}

/* 6 messages of an int. */
static void blocking(void) {
    static char space[1024];
    int value = rank, in = 0;
    MPI_Sendrecv(&value, 1, MPI_INT, other, 0, &in, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, other, 1, other, 1, WORLD, MPI_STATUS_IGNORE);
    CHECK(in == other && value == other);
    MPI_Buffer_attach(space, sizeof space);
    MPI_Bsend(&value, 1, MPI_INT, other, 2, WORLD);
    MPI_Sendrecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, &in, 1, MPI_INT, other, 2, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 makes 200,000 failed calls each of MPI_Test and MPI_Iprobe. */
static void polling(void) {
    int flag = 0, value = 0;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, rank, 0, WORLD, &request);
    for (int i = 0; i < 200000 && rank == 0; i++) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        MPI_Iprobe(other, 1, WORLD, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Send(&flag, 1, MPI_INT, rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static jmp_buf escape;

static void jump_out(MPI_Comm* communicator, int* error, ...) {
    (void)communicator;
    longjmp(escape, *error);
}

/* Calls that fail on a communicator of their own, while errors elsewhere stay fatal. Then 6 messages of an int. */
static void errors(void) {
    MPI_Comm lenient;
    MPI_Request request;
    MPI_Errhandler handler;
    int values[2] = {0};
    MPI_Comm_dup(WORLD, &lenient);
    MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(values, 1, MPI_DATATYPE_NULL, other, 0, lenient) != MPI_SUCCESS);
    CHECK(MPI_Send(values, 1, MPI_INT, size, 0, lenient) != MPI_SUCCESS);
    CHECK(MPI_Isend(values, -1, MPI_INT, other, 0, lenient, &request) != MPI_SUCCESS);
    CHECK(MPI_Irecv(values, -1, MPI_INT, other, 0, lenient, &request) != MPI_SUCCESS);
    CHECK(MPI_Bcast(values, 1, MPI_INT, size, lenient) != MPI_SUCCESS);
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(lenient, handler);
    if (setjmp(escape) == 0) MPI_Send(values, 1, MPI_INT, size, 0, lenient);
    MPI_Barrier(WORLD);
    blocking();
}

/* Each rank receives first. */
static void deadlock(void) {
    int value = 0;
    MPI_Request request;
    MPI_Barrier(WORLD);
    fclose(fopen(rank == 0 ? "stuck0" : "stuck1", "w"));
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 5, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Irecv(&value, 1, MPI_INT, 0, 6, WORLD, &request);
    if (rank == 1) MPI_Wait(&request, MPI_STATUS_IGNORE);
}

#if MPI_VERSION >= 4
/* 2 messages of 3 ints, 2 of an int, and 2 of 4 partitions of 2 ints; and a persistent collective, twice. */
static void mpi4(void) {
    int out[8] = {1, 2, 3, 4, 5, 6, 7, 8}, in[8] = {0};
    MPI_Request request;
    MPI_Sendrecv_c(out, 3, MPI_INT, other, 0, in, 3, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Isendrecv(out, 1, MPI_INT, other, 1, in, 1, MPI_INT, other, 1, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0) MPI_Psend_init(out, 4, 2, MPI_INT, 1, 2, WORLD, MPI_INFO_NULL, &request);
    if (rank == 1) MPI_Precv_init(in, 4, 2, MPI_INT, 0, 2, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        if (rank == 0) MPI_Pready_range(0, 3, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    MPI_Allreduce_init_c(out, in, 8, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK(in[7] == 16);
    MPI_Request_free(&request);
}
#endif

/* Open MPI replaces a request that is started while its last message is under way. 16 messages of 256 KiB. */
static void restarted_bsend(void) {
    enum { ROUNDS = 8, SIZE = 1 << 18 };
    static char data[SIZE], space[2 * ROUNDS * (SIZE + MPI_BSEND_OVERHEAD)];
    MPI_Request sends[2];
    if (rank == 0) {
        MPI_Buffer_attach(space, sizeof space);
        for (int i = 0; i < 2; i++) MPI_Bsend_init(data, SIZE, MPI_CHAR, 1, i, WORLD, &sends[i]);
        for (int round = 0; round < ROUNDS; round++) {
            for (int i = 0; i < 2 && round % 2 == 0; i++) MPI_Start(&sends[i]);
            if (round % 2 == 1) MPI_Startall(2, sends);
            MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
        }
        for (int i = 0; i < 2; i++) MPI_Request_free(&sends[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < 2 * ROUNDS && rank == 1; i++)
        MPI_Recv(data, SIZE, MPI_CHAR, 0, i % 2, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

int main(int argc, char** argv) {
    static const struct Case cases[] = {
        CASE(reverse_waits),
        CASE(completions),
        CASE(persistent),
        CASE(restarted_bsend),
        CASE(cancelled_and_freed),
        CASE(probes),
        CASE(blocking),
        CASE(polling),
        CASE(errors),
        CASE(deadlock),
#if MPI_VERSION >= 4
        CASE(mpi4),
#endif
    };
    MPI_Init(&argc, &argv);
    learn_rank();
    other = 1 - rank;
    RUN_CASE(argv[1], cases);
    return MPI_Finalize();
}
