/* A particle code with a planted bottleneck. Space is split evenly among the ranks, but most particles are in the last
 * rank's part, and every step ends with a reduction, in which the others wait for that rank. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { steps = 100, sparse_count = 400, dense_count = 1200 };

static double position[dense_count];

__attribute__((noinline)) static double compute_forces(int count) {
    double energy = 0;
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < count; j++) energy += 1 / sqrt(1 + fabs(position[i] - position[j]));
    }
    return energy;
}

int main(int argc, char** argv) {
    int rank = 0, size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    const int count = rank == size - 1 ? dense_count : sparse_count;
    double total = 0;
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < count; i++) position[i] = sin(i + step);
        const double energy = compute_forces(count);
        MPI_Allreduce(&energy, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("energy %.6g after %d steps\n", total, steps);
    return MPI_Finalize();
}
