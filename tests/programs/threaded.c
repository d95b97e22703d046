// A rank's work is done by plain threads. Rank 0 has the most, and prints the seconds that it took.
//
//   threaded join | pool | semaphore | mutex | uncontended | command
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { rounds = 6, helpers = 2 };

static int rank;
static double worked;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_tasks = PTHREAD_COND_INITIALIZER, is_done = PTHREAD_COND_INITIALIZER;
static int tasks, done, closing;
static sem_t go, finished;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

__attribute__((noinline)) static void* solve(void* unused) {
    const double start = now();
    while (now() < start + (rank == 0 ? 0.1 : 0.01)) {
        for (volatile int count = 0; count < 20000; ++count) {
        }
    }
    worked += now() - start;
    return unused;
}

static void* work_in_pool(void* unused) {
    pthread_mutex_lock(&mutex);
    for (;;) {
        while (tasks == 0 && !closing) pthread_cond_wait(&has_tasks, &mutex);
        if (closing) break;
        --tasks;
        pthread_mutex_unlock(&mutex);
        solve(NULL);
        pthread_mutex_lock(&mutex);
        done = 1;
        pthread_cond_signal(&is_done);
    }
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void use_pool(void) {
    pthread_mutex_lock(&mutex);
    tasks = 1;
    pthread_cond_signal(&has_tasks);
    for (done = 0; !done;) pthread_cond_wait(&is_done, &mutex);
    pthread_mutex_unlock(&mutex);
}

static void* work_when_told(void* unused) {
    while (sem_wait(&go) == 0 && !closing) {
        solve(NULL);
        sem_post(&finished);
    }
    return unused;
}

static void* work_under_lock(void* unused) {
    for (int round = 0; round < rounds / helpers; ++round) {
        pthread_mutex_lock(&mutex);
        solve(NULL);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

int main(int argc, char** argv) {
    const char* way = argv[1];
    int level = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sem_init(&go, 0, 0);
    sem_init(&finished, 0, 0);
    void* (*const helper)(void*) = strcmp(way, "pool") == 0        ? work_in_pool
                                   : strcmp(way, "semaphore") == 0 ? work_when_told
                                   : strcmp(way, "mutex") == 0     ? work_under_lock
                                                                   : NULL;
    pthread_t threads[helpers];
    for (int at = 0; helper && at < helpers; ++at) pthread_create(&threads[at], NULL, helper, NULL);
    for (int round = 0; round < rounds; ++round) {
        if (strcmp(way, "join") == 0) {
            pthread_create(&threads[0], NULL, solve, NULL);
            pthread_join(threads[0], NULL);
        }
        if (strcmp(way, "command") == 0 && rank == 0 && system("sleep 0.05") != 0) abort();
        if (helper == work_in_pool) use_pool();
        if (helper == work_when_told && sem_post(&go) == 0) sem_wait(&finished);
        for (int turn = 0; strcmp(way, "uncontended") == 0 && turn < 1000; ++turn) {
            pthread_mutex_lock(&mutex);
            pthread_cond_signal(&is_done);
            pthread_mutex_unlock(&mutex);
            if (sem_post(&go) == 0) sem_wait(&go);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (helper != work_under_lock) {
        pthread_mutex_lock(&mutex);
        closing = 1;
        pthread_cond_broadcast(&has_tasks);
        pthread_mutex_unlock(&mutex);
    }
    for (int at = 0; at < helpers; ++at) sem_post(&go);
    for (int at = 0; helper && at < helpers; ++at) pthread_join(threads[at], NULL);
    if (rank == 0) printf("%f\n", worked);
    MPI_Finalize();
    return 0;
}
