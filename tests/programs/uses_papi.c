// Counts with PAPI itself, shuts it down in the middle of the run, and prints what each step returned.
#include <mpi.h>
#include <papi.h>
#include <stdio.h>

static void compute(void) {
    for (volatile int count = 0; count < 20000000; ++count) {
    }
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int set = PAPI_NULL;
    long long nanoseconds = 0;
    printf("%d", PAPI_is_initialized());
    printf(" %d", PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    printf(" %d", PAPI_create_eventset(&set));
    printf(" %d", PAPI_add_named_event(set, "perf::TASK-CLOCK"));
    printf(" %d", PAPI_start(set));
    compute();
    MPI_Barrier(MPI_COMM_WORLD);
    printf(" %d", PAPI_stop(set, &nanoseconds));
    printf(" %d\n", nanoseconds > 0);
    PAPI_shutdown();
    compute();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
