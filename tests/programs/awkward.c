/* Instrumented functions where the recorder must take care. Built with -finstrument-functions. */
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "cases.h"

static volatile int sink;
static char* coroutine_stack;
enum { STACK_SIZE = 1 << 17 };

static void work(void) {
    for (int i = 0; i < 2000; i++) sink += i;
}

/* Its stack is an array of main's, and so lies above the frames that are running. */
static void coroutine(void) {
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = coroutine_stack, .ss_size = STACK_SIZE};
    callee.uc_link = &caller;
    makecontext(&callee, work, 0);
    swapcontext(&caller, &callee);
}

static int visit_module(struct dl_phdr_info* module, size_t length, void* data) {
    for (int i = 0; i < 100; i++) work();
    return module == NULL || length == 0 || data != NULL;
}

/* Fills the journal's ring while it holds the loader's lock. */
static void list_modules(void) {
    for (const double end = MPI_Wtime() + 0.6; MPI_Wtime() < end;) dl_iterate_phdr(visit_module, NULL);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((no_instrument_function)) static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

__attribute__((no_instrument_function)) static void release_lock(void) {
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor, no_instrument_function)) static void keep_lock_over_fork(void) {
    pthread_atfork(take_lock, release_lock, release_lock);
}

static void* work_under_lock(void* locked) {
    take_lock();
    pthread_barrier_wait(locked);
    usleep(100000);
    work();
    release_lock();
    return NULL;
}

/* A thread enters a new function while it holds the lock that another thread's fork waits for. */
static void fork_with_lock(void) {
    pthread_t thread;
    pthread_barrier_t locked;
    pthread_barrier_init(&locked, NULL, 2);
    pthread_create(&thread, NULL, work_under_lock, &locked);
    pthread_barrier_wait(&locked);
    if (fork() == 0) _exit(0);
    CHECK(wait(NULL) > 0 && pthread_join(thread, NULL) == 0);
}

int main(int argc, char** argv) {
    static const struct Case cases[] = {CASE(coroutine), CASE(list_modules), CASE(fork_with_lock)};
    char stack[STACK_SIZE];
    coroutine_stack = stack;
    MPI_Init(&argc, &argv);
    learn_rank();
    RUN_CASE(argv[1], cases);
    coroutine_stack = NULL;
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
