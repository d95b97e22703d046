// Prints the nanoseconds that OpenMP constructs take on two threads when they have no work.
#include <mpi.h>
#include <omp.h>
#include <stdio.h>

enum { repeats = 100000 };

static volatile int touched;

static double per_repeat(double start) {
    return (omp_get_wtime() - start) / repeats * 1e9;
}

int main(int count, char** words) {
    int provided = 0;
    MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
    omp_set_num_threads(2);
    double start = 0;
    for (int repeat = -1000; repeat < repeats; ++repeat) {
        if (repeat == 0) start = omp_get_wtime();
#pragma omp parallel
        (void)touched;
    }
    printf("region %f\n", per_repeat(start));

    start = omp_get_wtime();
#pragma omp parallel
    for (int repeat = 0; repeat < repeats; ++repeat) {
#pragma omp barrier
    }
    printf("barrier %f\n", per_repeat(start));

    start = omp_get_wtime();
#pragma omp parallel
#pragma omp master
    for (int repeat = 0; repeat < repeats; ++repeat) {
#pragma omp critical
        touched = repeat;
    }
    printf("critical %f\n", per_repeat(start));
    MPI_Finalize();
    return 0;
}
