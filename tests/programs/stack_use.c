/* Runs each kind of call on a new thread whose stack is filled with a pattern, and has rank 0 print how many bytes of
 * it were used. With the argument `small`, the calls between MPI_Init and MPI_Finalize get the least stack that POSIX
 * allows. Built with -finstrument-functions. */
#include <limits.h>
#include <mpirecord/sections.h>
#include <pthread.h>

#include "cases.h"

enum { ROUNDS = 3000, PATTERN = 0xa5 };

static void init(void) {
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    learn_rank();
}

static void query(void) {
    learn_rank();
}

static void sections(void) {
    for (int i = 0; i < ROUNDS; i++) {
        MPIRECORD_SECTION_BEGIN("step");
        MPIRECORD_SECTION_END("step");
    }
}

static void allreduce(void) {
    for (int i = 0, sum = 0, one = 1; i < ROUNDS; i++) {
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        CHECK(sum == size);
    }
}

static void requests(void) {
    MPI_Request pair[2];
    for (int i = 0, in = 0; i < ROUNDS; i++) {
        MPI_Irecv(&in, 1, MPI_INT, rank, 0, WORLD, &pair[0]);
        MPI_Isend(&i, 1, MPI_INT, rank, 0, WORLD, &pair[1]);
        MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    }
}

static void null_requests(void) {
    MPI_Request none = MPI_REQUEST_NULL;
    for (int i = 0, done = 0, index = 0; i < ROUNDS; i++) MPI_Testsome(1, &none, &done, &index, MPI_STATUSES_IGNORE);
}

static void communicators(void) {
    MPI_Comm half;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Comm_free(&half);
}

static void finalize(void) {
    MPI_Finalize();
}

__attribute__((no_instrument_function)) static void* run(void* step) {
    ((const struct Case*)step)->run();
    return NULL;
}

int main(int argc, char** argv) {
    static const struct Case steps[] = {CASE(init),     CASE(query),         CASE(sections),      CASE(allreduce),
                                        CASE(requests), CASE(null_requests), CASE(communicators), CASE(finalize)};
    static _Alignas(4096) unsigned char stack[1 << 20];
    (void)argv;
    for (const struct Case* step = steps; step < steps + sizeof steps / sizeof *steps; step++) {
        pthread_attr_t attributes;
        pthread_t thread;
        memset(stack, PATTERN, sizeof stack);
        pthread_attr_init(&attributes);
        if (argc > 1 && step->run != init && step->run != finalize && step->run != communicators) {
            pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
        } else {
            pthread_attr_setstack(&attributes, stack, sizeof stack);
        }
        CHECK(pthread_create(&thread, &attributes, run, (void*)step) == 0 && pthread_join(thread, NULL) == 0);
        size_t unused = 0;
        while (unused < sizeof stack && stack[unused] == PATTERN) unused++;
        if (rank == 0) printf("%s %zu\n", step->name, sizeof stack - unused);
    }
    return 0;
}
