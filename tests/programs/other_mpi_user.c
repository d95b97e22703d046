/* A program for the library in other_mpi.c. */
#include <stdio.h>

int MPI_Init(int* argc, char*** argv);
long MPI_Sendrecv_replace(long a, long b, long c, long d, long e, long f, long g, long h, long i);

int main(int argc, char** argv) {
    const int result = MPI_Init(&argc, &argv);
    for (int i = 0; i < 2; i++) printf("%d %ld\n", result, MPI_Sendrecv_replace(1, 2, 3, 4, 5, 6, 7, 8, 9));
    return 7;
}
