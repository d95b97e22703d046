/* usage: watched CASE.  Goes on until there is a file named "stop", so that a test can watch it meanwhile. */
#include <time.h>
#include <unistd.h>

#include "cases.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void compute(double seconds) {
    for (const double end = now() + seconds; now() < end;) {
    }
}

static void wait_for_file(const char* name) {
    while (access(name, F_OK) != 0) usleep(5000);
}

static int all_go_on(void) {
    int mine = access("stop", F_OK) != 0, all = 0;
    MPI_Allreduce(&mine, &all, 1, MPI_INT, MPI_MIN, WORLD);
    return all;
}

static void pass_on(void) {
    char out[100] = {0}, in[100];
    MPI_Sendrecv(out, 100, MPI_CHAR, (rank + 1) % size, 0, in, 100, MPI_CHAR, (rank + size - 1) % size, 0, WORLD,
                 MPI_STATUS_IGNORE);
}

/* Sleep stands for work, so that the ranks stay even on a busy machine. */
static void even(void) {
    do {
        usleep(50000);
        pass_on();
    } while (all_go_on());
}

/* Rank 1 computes, and the others wait for it. */
static void straggler(void) {
    do {
        if (rank == 1) compute(0.1);
        pass_on();
    } while (all_go_on());
}

/* Exactly 1000 exchanges and 500 failed polls, then a rest until "more", then one barrier and a rest. */
static void counted(void) {
    int found = 0;
    for (int i = 0; i < 1000; i++) pass_on();
    for (int i = 0; i < 500; i++) MPI_Iprobe(MPI_ANY_SOURCE, 99, WORLD, &found, MPI_STATUS_IGNORE);
    wait_for_file("more");
    MPI_Barrier(WORLD);
    wait_for_file("stop");
}

/* On a communicator in reverse order, each waits for the next lower world rank. The last rank does so by polling. */
static void deadlock(void) {
    MPI_Comm reversed;
    int value = 0, done = 0;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    const int from = (size - rank) % size;
    if (rank < size - 1) MPI_Recv(&value, 1, MPI_INT, from, 0, reversed, MPI_STATUS_IGNORE); /* stuck here */
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, from, 0, reversed, &request);
    while (!done) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (!done) usleep(0);
    }
}

/* These two end by themselves. Rank 1 takes longer in each round. */
static void drifting(void) {
    for (int round = 0; round < 20; round++) {
        usleep(10000 + (rank == 1 ? 2000 * round : 0));
        MPI_Barrier(WORLD); /* drifting */
    }
}

static void busy(void) {
    int found = 0;
    for (int round = 0; round < 12000; round++) {
        pass_on();
        for (int i = 0; i < 3; i++) MPI_Iprobe(MPI_ANY_SOURCE, 99, WORLD, &found, MPI_STATUS_IGNORE);
        if (round % 100 == 0) MPI_Barrier(WORLD);
    }
}

static void paused(void) {
    MPI_Pcontrol(0);
    wait_for_file("stop");
    MPI_Pcontrol(1);
}

int main(int argc, char** argv) {
    static const struct Case cases[] = {CASE(even),   CASE(straggler), CASE(counted), CASE(deadlock),
                                        CASE(paused), CASE(drifting),  CASE(busy)};
    MPI_Init(&argc, &argv);
    learn_rank();
    alarm(100);
    RUN_CASE(argv[1], cases);
    return MPI_Finalize();
}
