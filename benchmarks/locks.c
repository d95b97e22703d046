// Prints the nanoseconds that a free mutex takes to lock and unlock, in a rank with a second thread.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { trials = 200, pairs = 100000 };

static void* rest(void* unused) {
    pause();
    return unused;
}

int main(int argc, char** argv) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int level = 0;
    pthread_t other;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    pthread_create(&other, NULL, rest, NULL);
    double best = 1;
    for (int trial = 0; trial < trials; ++trial) {
        const double start = MPI_Wtime();
        for (int pair = 0; pair < pairs; ++pair) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        }
        const double time = MPI_Wtime() - start;
        if (time < best) best = time;
    }
    printf("%f\n", 1e9 * best / pairs);
    MPI_Finalize();
    return 0;
}
