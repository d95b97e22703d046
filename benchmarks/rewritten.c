/* Programs whose communication is written in two ways, which give the same result.
 *   rewritten halo messages|windows STEPS      a stencil on a ring of slabs, whose edge rows are sent or read in place
 *   rewritten sum blocking|nonblocking STEPS   a sum over all ranks, between two phases that are uneven in opposite
 * ways
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { rows = 6, columns = 1 << 15, slab = (rows + 2) * columns };

static int rank, size, up, down;

static double* row(double* grid, int at) {
    return grid + (size_t)at * columns;
}

static void relax(double* restrict next, const double* above, const double* here, const double* below) {
    for (int at = 1; at < columns - 1; at++) next[at] = 0.25 * (above[at] + below[at] + here[at - 1] + here[at + 1]);
}

static void sweep(double* next, double* grid, const double* top, const double* bottom) {
    for (int at = 1; at <= rows; at++)
        relax(row(next, at), at == 1 ? top : row(grid, at - 1), row(grid, at), at == rows ? bottom : row(grid, at + 1));
}

/* With no columns, this only says that the grid is ready. */
static void exchange(double* grid, int count) {
    MPI_Sendrecv(row(grid, 1), count, MPI_DOUBLE, up, 0, row(grid, rows + 1), count, MPI_DOUBLE, down, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(row(grid, rows), count, MPI_DOUBLE, down, 1, row(grid, 0), count, MPI_DOUBLE, up, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static double* neighbours_grids(MPI_Win window, int neighbour) {
    MPI_Aint bytes;
    int unit;
    double* grids;
    MPI_Win_shared_query(window, neighbour, &bytes, &unit, &grids);
    return grids;
}

static double halo(int in_place, int steps) {
    MPI_Win window = MPI_WIN_NULL;
    double *grids, *above = NULL, *below = NULL;
    if (in_place) {
        MPI_Win_allocate_shared(sizeof(double) * 2 * slab, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &grids,
                                &window);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
        above = neighbours_grids(window, up);
        below = neighbours_grids(window, down);
    } else {
        grids = malloc(sizeof(double) * 2 * slab);
    }
    for (int at = 0; at < 2 * slab; at++) grids[at] = 1 + (at + rank) % 7;
    for (int step = 0; step < steps; step++) {
        const int now = step % 2 * slab, next = slab - now;
        if (in_place) {
            MPI_Win_sync(window);
            exchange(grids + now, 0);
            MPI_Win_sync(window);
            sweep(grids + next, grids + now, row(above + now, rows), row(below + now, 1));
        } else {
            exchange(grids + now, columns);
            sweep(grids + next, grids + now, row(grids + now, 0), row(grids + now, rows + 1));
        }
    }
    const double result = row(grids, 1)[2];
    if (in_place) {
        MPI_Win_unlock_all(window);
        MPI_Win_free(&window);
    } else {
        free(grids);
    }
    return result;
}

static double work(double x, int units) {
    for (int at = 0; at < units * 100000; at++) x = x * 0.999999 + 1 / x;
    return x;
}

static double sum(int nonblocking, int steps) {
    double x = 1 + rank, result = 0;
    for (int step = 0; step < steps; step++) {
        const int is_late = (rank + step) % 2;
        const double part = work(x, is_late ? 4 : 1);
        double all;
        if (nonblocking) {
            MPI_Request request;
            MPI_Iallreduce(&part, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
            x = work(part, is_late ? 1 : 4);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            MPI_Allreduce(&part, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            x = work(part, is_late ? 1 : 4);
        }
        MPI_Sendrecv_replace(&x, 1, MPI_DOUBLE, up, 0, down, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        result += all;
    }
    return result;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    up = (rank + size - 1) % size;
    down = (rank + 1) % size;
    if (argc != 4) {
        fprintf(stderr, "usage: rewritten halo messages|windows STEPS | sum blocking|nonblocking STEPS\n");
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }
    const int steps = atoi(argv[3]);
    const double result = strcmp(argv[1], "halo") ? sum(!strcmp(argv[2], "nonblocking"), steps)
                                                  : halo(!strcmp(argv[2], "windows"), steps);
    if (rank == 0) printf("%.17g\n", result);
    return MPI_Finalize();
}
