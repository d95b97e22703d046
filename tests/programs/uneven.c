/* usage: uneven MILLISECONDS.  Each rank spends that much CPU time in `relax` before each of ten barriers. */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) void relax(double milliseconds) {
    for (const clock_t start = clock(); clock() - start < milliseconds * CLOCKS_PER_SEC / 1000;) {
        for (volatile int i = 0; i < 10000; i++) {
        }
    }
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 10; step++) {
        relax(atof(argv[1]));
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
