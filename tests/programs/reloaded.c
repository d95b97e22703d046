/* Loads libraries in turn, each where the one before was. With STAGE defined it is such a library, in which rank 1
 * computes for SECONDS of CPU time. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <time.h>

#ifdef STAGE
void STAGE(int rank) {
    volatile double sum = 0;
    for (const clock_t end = clock() + (rank ? SECONDS * CLOCKS_PER_SEC : 0); clock() < end;) {
        for (int i = 0; i < 100000; i++) sum += i;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    sum = 0;
}
#else
int main(int argc, char** argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 1; i < argc; i++) {
        char file[64];
        snprintf(file, sizeof file, "./%s.so", argv[i]);
        void* library = dlopen(file, RTLD_NOW);
        void* stage = dlsym(library, argv[i]);
        if (rank == 0) printf("%p\n", stage);
        ((void (*)(int))stage)(rank);
        dlclose(library);
    }
    return MPI_Finalize();
}
#endif
