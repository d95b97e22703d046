/* usage: deadlock ring|barrier|chain.  Hangs until an alarm ends it. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
    int rank, size, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    alarm(2);
    if (strcmp(argv[1], "ring") == 0) {
        MPI_Ssend(&value, 1, MPI_INT, (rank + 1) % size, 7, MPI_COMM_WORLD); /* ring */
    } else if (strcmp(argv[1], "chain") == 0 ? rank < size - 1 : rank == 1) {
        const int sender = strcmp(argv[1], "chain") == 0 ? rank + 1 : 0;
        MPI_Recv(&value, 1, MPI_INT, sender, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* receive */
    } else {
        MPI_Barrier(MPI_COMM_WORLD); /* barrier */
    }
    return MPI_Finalize();
}
