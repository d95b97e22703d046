/* usage: counted ROUNDS. Sends to the next rank and receives, and keeps the number of finished calls, with its process
 * id, in the file count.RANK. That is mapped, so it is exact even after SIGKILL. It stops early if a file "stop"
 * appears. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cases.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    learn_rank();
    char name[32];
    snprintf(name, sizeof name, "count.%d", rank);
    const int file = open(name, O_RDWR | O_CREAT, 0666);
    CHECK(ftruncate(file, 2 * sizeof(long)) == 0);
    volatile long* shared = mmap(NULL, 2 * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    shared[1] = getpid();

    int going = 1;
    for (long round = atol(argv[1]); round > 0 && going; round--) {
        going = round % 1000 != 0 || access("stop", F_OK) != 0;
        const int sent = going;
        MPI_Sendrecv_replace(&going, 1, MPI_INT, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        going &= sent;
        shared[0]++;
    }
    if (rank == 0) printf("done\n");
    return MPI_Finalize();
}
