// Threads without MPI that use locks of every kind. With OWN_MALLOC, the program has an allocator that takes one.
//
//   locking results                          prints what unusual locks return
//   locking allocate                         threads allocate, while the first waits for a child
//   locking fork                             one thread forks children that allocate
//   locking busy                             two threads take turns at a lock and a condition
//   locking storm                            two threads wake each other, and print their seconds in user mode
//   locking heartbeat                        the first thread, after `hold`, meets a helper that has just woken
//   locking futex|rwlock|robust|held         the first thread waits for `hold` in another, or in a child for `robust`
#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { holding = 200000, turns = 300000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static _Atomic int ready, is_alone;

#ifdef OWN_MALLOC
void* __libc_malloc(size_t size);

void* malloc(size_t size) {
    static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&heap);
    if (size == turns) usleep(100);
    if (is_alone && gettid() != getpid()) usleep(50000);
    void* const memory = __libc_malloc(size);
    pthread_mutex_unlock(&heap);
    return memory;
}
#endif

static pthread_t start(void* (*function)(void*), void* argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0) abort();
    return thread;
}

static pthread_mutex_t* make_robust(int protocol) {
    pthread_mutex_t* made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setprotocol(&kind, protocol);
    pthread_mutex_init(made, &kind);
    return made;
}

static void* end_holding(void* held) {
    pthread_mutex_lock(held);
    return NULL;
}

static void say(const char* what, int result) {
    printf("%s: %d\n", what, result);
}

#ifdef __x86_64__
__asm__(".symver old_init, pthread_cond_init@GLIBC_2.2.5");
__asm__(".symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
__asm__(".symver old_destroy, pthread_cond_destroy@GLIBC_2.2.5");
int old_init(pthread_cond_t*, const pthread_condattr_t*);
int old_timedwait(pthread_cond_t*, pthread_mutex_t*, const struct timespec*);
int old_destroy(pthread_cond_t*);

static void use_first_conditions(void) {
    static pthread_cond_t old;
    old_init(&old, NULL);
    pthread_mutex_lock(&mutex);
    say("old wait", old_timedwait(&old, &mutex, &(struct timespec){0, 0}));
    say("old destroy", old_destroy(&old));
}
#else
static void use_first_conditions(void) {}
#endif

static void print_results(void) {
    const struct timespec past = {0, 0}, invalid = {0, -1};
    for (int protocol = PTHREAD_PRIO_NONE; protocol <= PTHREAD_PRIO_INHERIT; ++protocol) {
        pthread_mutex_t* const robust = make_robust(protocol);
        pthread_join(start(end_holding, robust), NULL);
        say("owner died", pthread_mutex_lock(robust));
        pthread_mutex_unlock(robust);
        for (int again = 0; again < 3; ++again) say("not recoverable", pthread_mutex_lock(robust));
    }
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    say("not held", pthread_mutex_unlock(&checked));
    say("wait without it", pthread_cond_timedwait(&condition, &checked, &past));
    say("free, whatever the time", pthread_mutex_timedlock(&checked, &invalid));
    say("twice", pthread_mutex_lock(&checked));
    say("timeout", pthread_cond_timedwait(&condition, &checked, &past));
    pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    for (int depth = 0; depth < 2; ++depth) say("recursive", pthread_mutex_lock(&recursive));
    for (int depth = 0; depth < 3; ++depth) say("unlock", pthread_mutex_unlock(&recursive));
    say("write", pthread_rwlock_wrlock(&rwlock));
    say("read while writing", pthread_rwlock_rdlock(&rwlock));
    say("futex", syscall(SYS_futex, &ready, FUTEX_WAIT_PRIVATE, 1, NULL) == -1 ? errno : 0);
    use_first_conditions();
}

static void* allocate(void* unused) {
    for (int turn = 0; turn < 200; ++turn) {
        void* volatile memory = malloc(turns);
        free(memory);
    }
    return unused;
}

static void* consume(void* unused) {
    pthread_mutex_lock(&mutex);
    while (ready < turns) pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void keep_busy(void) {
    const pthread_t consumer = start(consume, NULL);
    usleep(10000);
    while (ready < turns) {
        pthread_mutex_lock(&mutex);
        ++ready;
        pthread_cond_signal(&condition);
        pthread_mutex_unlock(&mutex);
    }
    pthread_join(consumer, NULL);
}

static sem_t batons[2];
static double user_time[2];
static const double spell = 20e-6;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void* pass_baton(void* own) {
    for (int turn = 0; turn < turns / 10; ++turn) {
        sem_wait(own);
        for (const double end = now() + spell; now() < end;) {
        }
        sem_post(own == batons ? batons + 1 : batons);
    }
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    user_time[own != batons] = (double)usage.ru_utime.tv_sec + 1e-6 * (double)usage.ru_utime.tv_usec;
    return NULL;
}

static void storm(void) {
    for (int at = 0; at < 2; ++at) sem_init(&batons[at], 0, at);
    const pthread_t other = start(pass_baton, batons + 1);
    pass_baton(batons);
    pthread_join(other, NULL);
    printf("%f\n", user_time[0] + user_time[1]);
}

__attribute__((noinline)) static void hold(void) {
    usleep(holding);
    ready = 2;
}

/// It never ends, so only the lock can lead the critical path here.
static void* give(void* way) {
    if (strcmp(way, "futex") == 0) {
        ready = 1;
        hold();
        syscall(SYS_futex, &ready, FUTEX_WAKE_PRIVATE, 1);
    } else if (strcmp(way, "rwlock") == 0) {
        pthread_rwlock_rdlock(&rwlock);
        ready = 1;
        hold();
        pthread_rwlock_unlock(&rwlock);
    } else {
        ready = 1;
        pthread_mutex_lock(&mutex);
        pthread_cond_signal(&condition);
        hold();
        pthread_mutex_unlock(&mutex);
    }
    pause();
    return NULL;
}

__attribute__((noinline)) static void take(const char* way) {
    pthread_mutex_lock(&mutex);
    start(give, (void*)way);
    while (ready == 0) sched_yield();
    if (strcmp(way, "rwlock") == 0) pthread_rwlock_wrlock(&rwlock);
    while (strcmp(way, "futex") == 0 && ready == 1) syscall(SYS_futex, &ready, FUTEX_WAIT_PRIVATE, 1, NULL);
    while (ready == 1) pthread_cond_wait(&condition, &mutex);
}

static void take_from_child(void) {
    pthread_mutex_t* const robust = make_robust(PTHREAD_PRIO_NONE);
    int ends[2];
    char byte = 0;
    if (pipe(ends) != 0) abort();
    if (fork() == 0) {
        pthread_mutex_lock(robust);
        if (write(ends[1], &byte, 1) != 1) abort();
        hold();
        pthread_mutex_unlock(robust);
        exit(0);
    }
    if (read(ends[0], &byte, 1) != 1) abort();
    pthread_mutex_lock(robust);
    wait(NULL);
}

static _Atomic int is_beating;

/// It has the lock until the other thread waits for it.
static void* beat(void* unused) {
    usleep(holding + holding / 10);
    pthread_mutex_lock(&mutex);
    is_beating = 1;
    while (__atomic_load_n(&mutex.__data.__lock, __ATOMIC_RELAXED) == 1) sched_yield();
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void meet_heartbeat(void) {
    const pthread_t helper = start(beat, NULL);
    hold();
    while (!is_beating) sched_yield();
    pthread_mutex_lock(&mutex);
    pthread_join(helper, NULL);
}

static void fork_often(void) {
    is_alone = 1;
    for (int turn = 0; turn < 60; ++turn) {
        const pid_t child = fork();
        if (child == 0) _exit(strdup("child") == NULL);
        int status = 1;
        if (waitpid(child, &status, 0) != child || status != 0) abort();
        usleep(10000);
    }
}

int main(int argc, char** argv) {
    const char* const part = argc > 1 ? argv[1] : "";
    if (strcmp(part, "results") == 0) {
        print_results();
    } else if (strcmp(part, "allocate") == 0) {
        const pthread_t threads[] = {start(allocate, NULL), start(allocate, NULL)};
        say("child", system("sleep 0.1"));
        for (int at = 0; at < 2; ++at) pthread_join(threads[at], NULL);
    } else if (strcmp(part, "fork") == 0) {
        fork_often();
    } else if (strcmp(part, "busy") == 0) {
        keep_busy();
    } else if (strcmp(part, "storm") == 0) {
        storm();
    } else if (strcmp(part, "heartbeat") == 0) {
        meet_heartbeat();
    } else if (strcmp(part, "robust") == 0) {
        take_from_child();
    } else {
        take(part);
    }
    return 0;
}
