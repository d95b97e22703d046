/* A simulation on rank 0 hands a record to an analysis on rank 1 after every step. The analysis takes four at a time.
 * Both have the same work, so they could run side by side. Prints the seconds between the first step and the last. */
#include <mpi.h>
#include <stdio.h>

enum { steps = 400, batch = 4, values = 1536, sweeps = 100 };

static double records[batch][values];

static void relax(double* field) {
    for (int sweep = 0; sweep < sweeps; sweep++) {
        for (int i = 1; i < values; i++) field[i] = (field[i - 1] + field[i] + i) / 3;
    }
}

int main(int argc, char** argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int step = 0; rank == 0 && step < steps; step++) {
        relax(records[0]);
        MPI_Send(records[0], values, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    }
    for (int step = 0; rank == 1 && step < steps; step += batch) {
        for (int i = 0; i < batch; i++)
            MPI_Recv(records[i], values, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < batch; i++) relax(records[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) printf("%f %.17g\n", MPI_Wtime() - start, records[batch - 1][values - 1]);
    MPI_Finalize();
    return 0;
}
