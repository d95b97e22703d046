/* Programs whose change can be both predicted and made.
 *   whatif pipeline SPEEDUP   a ring with an Allreduce, in which `solve` is SPEEDUP times as fast
 *   whatif compute ROUNDS     even work on the CPU, to run beside a busy process
 *   whatif law                takes 1.2 s / p + 20 ms + 5 ms * p on p ranks
 * The first and the last sleep instead of working, so that they do not need a core for each rank. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "mpirecord/sections.h"

static int rank, size;

static void nap(const char* section, double ms) {
    struct timespec rest = {(time_t)(ms / 1000), (long)(ms * 1e6) % 1000000000};
    MPIRECORD_SECTION_BEGIN(section);
    while (nanosleep(&rest, &rest)) {
    }
    MPIRECORD_SECTION_END(section);
}

static void meet(void) {
    int one = 1, all;
    MPI_Allreduce(&one, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

/* Rank 1 sets the pace until `solve` is 1.6 times as fast; then rank 3 does. */
static void pipeline(double speedup) {
    for (int round = 0; round < 8; round++) {
        int sent = round, received;
        nap("solve", (rank == 1 ? 80 : 16) / speedup);
        nap("assemble", rank == 3 ? 50 : 10);
        MPI_Sendrecv(&sent, 1, MPI_INT, (rank + 1) % size, 0, &received, 1, MPI_INT, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        nap("update", 10);
        if (round % 2) meet();
    }
}

static void compute(int rounds) {
    for (int round = 0; round < rounds; round++) {
        double x = 1 + round;
        for (int i = 0; i < 4000000; i++) x = x * 0.999999 + 1 / x;
        MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
}

static void law(void) {
    nap("solve", 1200.0 / size);
    meet();
    if (rank == 0) {
        nap("check", 20);
        nap("collect", 5.0 * size);
    }
    meet();
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc == 3 && !strcmp(argv[1], "pipeline")) {
        pipeline(atof(argv[2]));
    } else if (argc == 3 && !strcmp(argv[1], "compute")) {
        compute(atoi(argv[2]));
    } else if (argc == 2 && !strcmp(argv[1], "law")) {
        law();
    } else {
        fprintf(stderr, "usage: whatif pipeline SPEEDUP | compute ROUNDS | law\n");
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }
    return MPI_Finalize();
}
