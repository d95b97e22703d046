// Threads that never call MPI do the work, beside one that only sleeps.
//
//   workers pool | early | turns | late_call
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t started;

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

__attribute__((noinline)) static void crunch(void) {
    while (cpu_seconds() < 0.4) {
        for (volatile int count = 0; count < 200000; ++count) {
        }
    }
}

static void* work(void* calls_mpi) {
    pthread_barrier_wait(&started);
    crunch();
    if (calls_mpi != NULL) MPI_Barrier(MPI_COMM_SELF);
    return NULL;
}

static void* rest(void* unused) {
    pause();
    return unused;
}

int main(int argc, char** argv) {
    const char* way = argv[1];
    const int early = strcmp(way, "early") == 0;
    pthread_t worker;
    pthread_t sleeper;
    pthread_barrier_init(&started, NULL, 2);
    if (early) pthread_create(&worker, NULL, work, NULL);
    int level = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    pthread_create(&sleeper, NULL, rest, NULL);
    for (int turn = 0; turn < (strcmp(way, "turns") == 0 ? 3 : 1); ++turn) {
        if (!early) pthread_create(&worker, NULL, work, strcmp(way, "late_call") == 0 ? &level : NULL);
        pthread_barrier_wait(&started);
        pthread_join(worker, NULL);
    }
    MPI_Finalize();
    return 0;
}
