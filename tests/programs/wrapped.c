/* Every reduction goes through one wrapper and every loop through one kernel, as in most real codes. refine_mesh is
   uneven, unless there is an argument. advance is even and takes longer. */
#include <mpi.h>

#define KEEP __attribute__((noinline))
static volatile double total;

KEEP double kernel(long n) {
    double x = 0;
    for (long i = 1; i <= n; i++) x += 1.0 / (double)i;
    return x;
}

KEEP double global_sum(double x) {
    MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return x;
}

KEEP void advance(void) {
    total += global_sum(kernel(6000000));
}

KEEP void refine_mesh(long cells) {
    total += global_sum(kernel(cells));
}

int main(int argc, char** argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 100; step++) {
        advance();
        refine_mesh(rank == 1 && argc == 1 ? 4000000 : 100000);
    }
    return MPI_Finalize();
}
