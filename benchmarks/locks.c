// Prints the nanoseconds that a mutex takes to lock and unlock in a rank: when it is free, and when two threads do
// nothing but take it.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

enum { trials = 200, pairs = 100000, shared_trials = 50 };

static void take_often(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (int pair = 0; pair < pairs; ++pair) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

static void* compete(void* unused) {
    for (int trial = 0; trial < shared_trials; ++trial) take_often();
    return unused;
}

int main(int argc, char** argv) {
    int level = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    const double began = MPI_Wtime();
    pthread_t other;
    pthread_create(&other, NULL, compete, NULL);
    compete(NULL);
    pthread_join(other, NULL);
    const double shared = (MPI_Wtime() - began) / (2 * shared_trials);
    double best = 1;
    for (int trial = 0; trial < trials; ++trial) {
        const double start = MPI_Wtime();
        take_often();
        const double time = MPI_Wtime() - start;
        if (time < best) best = time;
    }
    printf("%f %f\n", 1e9 * best / pairs, 1e9 * shared / pairs);
    MPI_Finalize();
    return 0;
}
