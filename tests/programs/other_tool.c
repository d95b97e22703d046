/* Another tool that wraps MPI. It reaches the library both by the profiling name and as the next definition. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Barrier(MPI_Comm communicator) {
    barriers++;
    return ((int (*)(MPI_Comm))dlsym(RTLD_NEXT, "MPI_Barrier"))(communicator);
}

int PMPI_Init(int* argc, char*** argv) {
    return ((int (*)(int*, char***))dlsym(RTLD_NEXT, "PMPI_Init"))(argc, argv);
}

int MPI_Finalize(void) {
    printf("tool saw %d\n", barriers);
    return PMPI_Finalize();
}
