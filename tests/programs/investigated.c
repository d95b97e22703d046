/* A run with something for each view of the report page: rank 1 has a hot line, and rank 0 writes a file and a log. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { steps = 4 };

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static volatile double sink;

__attribute__((noinline)) static void relax(void) {
    const double end = cpu_seconds() + 0.02;
    while (cpu_seconds() < end) {
        for (int at = 0; at < 200000; ++at) sink += at;
    }
}

__attribute__((noinline)) static void refine(void) {
    const double end = cpu_seconds() + 0.1;
    while (cpu_seconds() < end) {
        for (int at = 0; at < 200000; ++at) sink *= 0.5; /* hot */
    }
}

__attribute__((noinline)) static void save(int file) {
    static char state[1 << 20];
    if (write(file, state, sizeof state) < 0) perror("state.dat"); /* write */
}

__attribute__((noinline)) static void advance(int rank) {
    relax();
    if (rank == 1) refine();
    MPI_Barrier(MPI_COMM_WORLD); /* barrier */
}

int main(int argc, char** argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int file = open(rank == 0 ? "state.dat" : "empty.dat", O_WRONLY | O_CREAT, 0644);
    for (int step = 0; step < steps; ++step) {
        advance(rank);
        if (rank != 0) continue;
        save(file);
        printf("step <b>%d</b> is done\n", step);
        fflush(stdout);
    }
    close(file);
    return MPI_Finalize();
}
