// A time loop with the habits that the example patterns look for, and one step in which rank 1 stalls. Rank 0 prints
// its progress, and appends to the file that the argument names.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { steps = 200, stalled_step = 150, objects = 25, batch = 64, steps_per_output = 20 };

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

__attribute__((noinline)) static void churn(double seconds) {
    for (const double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
        for (int round = 0; round < batch; ++round) {
            void* volatile blocks[batch];
            for (int at = 0; at < batch; ++at) blocks[at] = malloc(200 + 16 * at);
            for (int at = 0; at < batch; ++at) free(blocks[at]);
        }
    }
}

__attribute__((noinline)) static void collect(int rank, int size, int step) {
    double value = rank;
    if (rank > 0) MPI_Send(&value, 1, MPI_DOUBLE, 0, step, MPI_COMM_WORLD);
    for (int peer = 1; rank == 0 && peer < size; ++peer)
        MPI_Recv(&value, 1, MPI_DOUBLE, peer, step, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

__attribute__((noinline)) static void output(const char* path, int step) {
    FILE* file = fopen(path, "a");
    fprintf(file, "%7d\n", step);
    fclose(file);
    printf("step %d\n", step);
    fflush(stdout);
}

int main(int argc, char** argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 2) churn(0.1);
    for (int step = 0; step < steps; ++step) {
        double mass = 1, energy = 1;
        if (rank == 1 && step == stalled_step) nanosleep(&(struct timespec){0, 300000000}, NULL);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Allreduce(MPI_IN_PLACE, &mass, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        collect(rank, size, step);
        if (rank == 0 && argc > 1 && step % steps_per_output == 0) output(argv[1], step);
        if (step < objects) {
            MPI_Comm copy;
            MPI_Comm_dup(MPI_COMM_WORLD, &copy);
            MPI_Comm_free(&copy);
        }
    }
    MPI_Request request;
    if (rank == 1) nanosleep(&(struct timespec){0, 2000000}, NULL);
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
