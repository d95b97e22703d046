/* Random walkers, with a report of their median distance after each step. docs/tutorial.md finds out why it is slow.
 *
 *     mpicc -g -O2 walkers.c -o walkers              the slow version
 *     mpicc -g -O2 -DFIXED walkers.c -o walkers      the fixed one */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { WALKERS = 24000, STEPS = 20, MOVES = 2000 };

__attribute__((noinline)) static void move_walkers(double* position, int count, uint64_t* state) {
    uint64_t random = *state;
    for (int walker = 0; walker < count; walker++) {
        for (int move = 0; move < MOVES; move++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            position[walker] += (double)(random >> 40) / (1 << 23) - 1;
        }
    }
    *state = random;
}

#ifdef FIXED
static int compare(const void* a, const void* b) {
    return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void sort_distances(double* distance, int count) {
    qsort(distance, count, sizeof *distance, compare);
}
#else
__attribute__((noinline)) static void sort_distances(double* distance, int count) {
    for (int sorted = 1; sorted < count; sorted++) {
        const double next = distance[sorted];
        int at = sorted;
        for (; at > 0 && distance[at - 1] > next; at--) distance[at] = distance[at - 1];
        distance[at] = next;
    }
}
#endif

int main(int argc, char** argv) {
    static double position[WALKERS], distance[WALKERS];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int mine = WALKERS / size, all = mine * size;
    uint64_t state = rank;
    double median = 0;
    for (int step = 0; step < STEPS; step++) {
        move_walkers(position, mine, &state);
        MPI_Gather(position, mine, MPI_DOUBLE, distance, mine, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        if (rank == 0) {
            for (int at = 0; at < all; at++) distance[at] = distance[at] < 0 ? -distance[at] : distance[at];
            sort_distances(distance, all);
            median = distance[all / 2];
        }
        MPI_Bcast(&median, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("median distance %.3f\n", median);
    return MPI_Finalize();
}
