/* usage: die ok|abort|kill|term|segv|exit.  2000 Allreduces, then rank 1 ends itself that way. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
int main(int argc, char** argv) {
    int rank, x = 0, y;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 2000; i++) MPI_Allreduce(&x, &y, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 1) {
        if (!strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 3);
        if (!strcmp(argv[1], "kill")) raise(SIGKILL);
        if (!strcmp(argv[1], "term")) raise(SIGTERM);
        if (!strcmp(argv[1], "segv")) *(volatile int*)argv[argc] = 0;
        if (!strcmp(argv[1], "exit")) exit(0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
