/* usage: mixed [killed]. Long stretches of messages, and between them a file, a printed line and a wait for a thread.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "cases.h"

enum { stretches = 5, rounds = 40000 };

static void* doze(void* nothing) {
    usleep(10000);
    return nothing;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    learn_rank();
    for (int stretch = 0; stretch < stretches; stretch++) {
        for (int round = 0, token = 0; round < rounds; round++)
            MPI_Sendrecv_replace(&token, 1, MPI_INT, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        const int file = open("result", O_WRONLY | O_CREAT | O_APPEND, 0644);
        CHECK(write(file, "state", 5) == 5 && close(file) == 0);
        printf("stretch %d\n", stretch);
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, doze, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
    if (argc > 1) raise(SIGKILL);
    return MPI_Finalize();
}
