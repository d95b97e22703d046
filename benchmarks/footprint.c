/* usage: footprint CALLS. Makes that many MPI calls on each rank. Rank 0 prints the seconds in MPI_Init, the seconds
 * in MPI_Finalize, the longest time for one round of three calls, and its peak resident bytes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Unlike ru_maxrss, this has nothing of the program that ran before exec. */
static long peak_kibibytes(void) {
    FILE* status = fopen("/proc/self/status", "r");
    char line[256];
    long peak = 0;
    while (status && fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
    if (status) fclose(status);
    return peak;
}

int main(int argc, char** argv) {
    const long rounds = argc > 1 ? atol(argv[1]) / 3 : 0;
    const double start = now();
    MPI_Init(&argc, &argv);
    const double started = now();
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    double longest = 0;
    double before = now();
    for (long round = 0; round < rounds; round++) {
        double out = 0, in = 0;
        MPI_Request request;
        MPI_Irecv(&in, 1, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        const double after = now();
        if (after - before > longest) longest = after - before;
        before = after;
    }

    MPI_Barrier(MPI_COMM_WORLD);
    const double ending = now();
    MPI_Finalize();
    const double ended = now();
    if (rank == 0)
        printf("FOOTPRINT %f %f %f %ld\n", started - start, ended - ending, longest, peak_kibibytes() * 1024);
    return 0;
}
