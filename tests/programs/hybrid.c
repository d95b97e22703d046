// MPI with OpenMP: hybrid CASE. Times are planted with sleeps, so they hold with more threads than cores, and each
// rank prints what it measured for itself.
#define _GNU_SOURCE
#include <mpi.h>
#include <omp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { threads = 3, rounds = 5 };

static int rank;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void nap(long milliseconds) {
    const struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    nanosleep(&time, NULL);
}

/// The last thread of each rank takes 60 ms longer than the other two, and then the master works alone for 30 ms.
static void imbalance(void) {
    double waited = 0;
    double serial = 0;
    for (int round = 0; round < rounds; ++round) {
        double done[threads];
#pragma omp parallel num_threads(threads)  // line: imbalance
        {
            nap(omp_get_thread_num() == threads - 1 ? 80 : 20);
            done[omp_get_thread_num()] = now();
        }
        const double joined = now();
        for (int thread = 0; thread < threads; ++thread) waited += joined - done[thread];
        nap(30);
        serial += now() - joined;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    printf("rank %d waited %f serial %f\n", rank, waited, serial);
}

/// The threads hold a critical section for 20 ms each, and then a lock.
static void locks(void) {
    double waited = 0;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(threads) reduction(+ : waited)
    for (int round = 0; round < rounds; ++round) {
        double asked = now();
#pragma omp critical  // line: critical
        {
            waited += now() - asked;
            nap(20);
        }
#pragma omp barrier
        asked = now();
        omp_set_lock(&lock);
        waited += now() - asked;
        nap(10);
        omp_unset_lock(&lock);
#pragma omp barrier
    }
    omp_destroy_lock(&lock);
    printf("rank %d waited %f\n", rank, waited);
}

/// One thread makes six tasks of 50 ms, which all run in the barrier: there is next to no waiting.
static void tasks(void) {
#pragma omp parallel num_threads(threads)
#pragma omp single nowait
    for (int task = 0; task < 2 * threads; ++task) {
#pragma omp task
        nap(50);
    }
}

/// A worker of rank 0 sends 200 ms late to a worker of rank 1.
static void messages(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        int value = 0;
        if (rank == 0) nap(200);
        if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static long fibonacci(int n) {
    long a = 0;
    long b = 0;
    if (n < 2) return n;
#pragma omp task shared(a) untied
    a = fibonacci(n - 1);
    // A mix of tied and untied tasks can hang libomp 14. Code from GCC must not, since it does not on libgomp.
#ifdef __clang__
#pragma omp task shared(b) untied
#else
#pragma omp task shared(b)
#endif
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

/// Every kind of construct. The result is the same on any runtime.
static long constructs(void) {
    long sum = 0;
    long sequence = 0;
    omp_lock_t lock;
    omp_nest_lock_t nested;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nested);
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(threads) reduction(+ : sum)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 100; ++i) sum += i;
#pragma omp for schedule(static) nowait
        for (int i = 0; i < 100; ++i) sum += i;
#pragma omp for ordered schedule(dynamic)
        for (int i = 0; i < 9; ++i) {
#pragma omp ordered
            sequence = 3 * sequence + i;
        }
#pragma omp sections
        {
#pragma omp section
            sum += 1;
#pragma omp section
            sum += 2;
        }
#pragma omp single
        sum += fibonacci(8);
#pragma omp master
        sum += 4;
        while (!omp_test_lock(&lock)) sched_yield();
        nap(1);
        omp_unset_lock(&lock);
        omp_set_nest_lock(&nested);
        omp_set_nest_lock(&nested);
        omp_unset_nest_lock(&nested);
        omp_unset_nest_lock(&nested);
        for (int again = 0; again < 2; ++again) {
#pragma omp parallel num_threads(2) reduction(+ : sum)
            sum += 8;
        }
#pragma omp parallel if (0)
        {
#pragma omp barrier
            sum += 16;
        }
    }
#pragma omp parallel for num_threads(2) schedule(guided) reduction(+ : sum)
    for (int i = 0; i < 100; ++i) sum += i;
    return sum + sequence;
}

/// Recording is switched off inside one region and on inside the next but one.
static void pause_inside(void) {
    for (int round = 0; round < 4; ++round) {
#pragma omp parallel num_threads(2)
        {
            if (omp_get_thread_num() == 0 && round % 2 == 0) MPI_Pcontrol(round / 2);
#pragma omp barrier
            nap(2);
        }
    }
}

/// Which CPUs the threads may use.
static void places(void) {
    cpu_set_t all;
    CPU_ZERO(&all);
#pragma omp parallel
    {
        cpu_set_t own;
        sched_getaffinity(0, sizeof own, &own);
#pragma omp critical
        CPU_OR(&all, &all, &own);
    }
    const char* preloaded = getenv("LD_PRELOAD");
    printf("threads %d cpus %d children get libomp: %d\n", omp_get_max_threads(), CPU_COUNT(&all),
           preloaded != NULL && strstr(preloaded, "libomp") != NULL);
}

/// Each thread needs 100 MiB of stack.
static void deep(void) {
    int sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
    {
        volatile char large[100 << 20];
        for (size_t at = sizeof large; at > 0; at -= 1 << 20) large[at - 1] = 1;
        sum += large[(1 << 20) - 1];
    }
    printf("sum %d\n", sum);
}

int main(int count, char** words) {
    const char* name = count > 1 ? words[1] : "";
    const int everything = strcmp(name, "constructs") == 0;
    const long before = everything ? constructs() : 0;
    int provided = 0;
    MPI_Init_thread(&count, &words, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const long during = everything ? constructs() : 0;
    if (strcmp(name, "imbalance") == 0 || strcmp(name, "killed") == 0) imbalance();
    if (strcmp(name, "locks") == 0) locks();
    if (strcmp(name, "tasks") == 0) tasks();
    if (strcmp(name, "messages") == 0) messages();
    if (strcmp(name, "pause") == 0) pause_inside();
    if (strcmp(name, "places") == 0) places();
    if (strcmp(name, "deep") == 0) deep();
    if (strcmp(name, "killed") == 0) {
        fflush(stdout);
        MPI_Barrier(MPI_COMM_WORLD);
        raise(SIGKILL);
    }
#ifdef NEEDS_LIBGOMP
#pragma omp parallel num_threads(2)
    {
        int total = 0;
        int sums[8];
#pragma omp parallel for reduction(inscan, + : total)
        for (int i = 0; i < 8; ++i) {
            total += i;
#pragma omp scan inclusive(total)
            sums[i] = total;
        }
#pragma omp master
        printf("scan %d\n", sums[7]);
    }
#endif
    MPI_Finalize();
    if (everything) printf("results %ld %ld %ld\n", before, during, constructs());
    return 0;
}
