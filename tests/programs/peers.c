// Processes without MPI that wait for each other. Those that set the pace print a name, pid and seconds on stderr.
//
//   peers produce BLOCKS | filter MICROSECONDS | consume     the stages of a pipeline, all through stdio
//   peers job NAME MILLISECONDS                              a step of a build
//   peers serve tcp|unix|pair read|poll|select|epoll         a client, which starts a copy named ./server
//   peers interrupt                                          calls that are cancelled, interrupted and jumped out of
#define _GNU_SOURCE
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { block_size = 4096, requests = 20, slow_request = 40000, thinking = 1000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void must(int condition) {
    if (condition) return;
    perror("peers");
    exit(1);
}

__attribute__((noinline)) static void transform(double seconds) {
    for (const double end = now() + seconds; now() < end;) {
        for (volatile int count = 0; count < 20000; ++count) {
        }
    }
}

static void produce(long blocks) {
    static char block[block_size];
    while (blocks-- > 0) fwrite(block, 1, sizeof block, stdout);
}

static void filter(long microseconds) {
    static char block[block_size];
    double working = 0;
    while (fread(block, 1, sizeof block, stdin) == sizeof block) {
        const double start = now();
        transform(1e-6 * (double)microseconds);
        working += now() - start;
        fwrite(block, 1, sizeof block, stdout);
    }
    fprintf(stderr, "filter %d %f\n", getpid(), working);
}

static void consume(void) {
    long bytes = 0;
    while (getchar() != EOF) ++bytes;
    printf("%ld\n", bytes);
}

static void job(const char* name, long milliseconds) {
    const double start = now();
    usleep(1000 * milliseconds);
    fprintf(stderr, "%s %d %f\n", name, getpid(), now() - start);
}

static void await_data(int socket, const char* how) {
    if (strcmp(how, "poll") == 0) {
        must(poll(&(struct pollfd){socket, POLLIN, 0}, 1, -1) == 1);
    } else if (strcmp(how, "select") == 0) {
        fd_set set;
        FD_ZERO(&set);
        FD_SET(socket, &set);
        must(select(socket + 1, &set, NULL, NULL, NULL) == 1);
    } else if (strcmp(how, "epoll") == 0) {
        const int set = epoll_create1(0);
        struct epoll_event event = {.events = EPOLLIN};
        must(epoll_ctl(set, EPOLL_CTL_ADD, socket, &event) == 0 && epoll_wait(set, &event, 1, -1) == 1);
        close(set);
    }
}

__attribute__((noinline)) static double handle_report(void) {
    const double start = now();
    usleep(slow_request);
    return now() - start;
}

static void answer(int socket, const char* how) {
    double working = 0;
    for (char request = 0; await_data(socket, how), recv(socket, &request, 1, 0) == 1;) {
        if (request % 2 == 0) working += handle_report();
        must(send(socket, &request, 1, 0) == 1);
    }
    fprintf(stderr, "server %d %f\n", getpid(), working);
}

static void ask(int socket, const char* how) {
    for (char request = 0; request != requests; ++request) {
        char reply = 0;
        usleep(thinking);
        must(write(socket, &request, 1) == 1);
        await_data(socket, how);
        must(read(socket, &reply, 1) == 1 && reply == request);
    }
    close(socket);
}

static void serve(const char* medium, const char* how) {
    const int family = strcmp(medium, "tcp") == 0 ? AF_INET : AF_UNIX;
    struct sockaddr_in port = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_un file = {.sun_family = AF_UNIX, .sun_path = "socket"};
    struct sockaddr* const address = family == AF_INET ? (struct sockaddr*)&port : (struct sockaddr*)&file;
    socklen_t size = family == AF_INET ? sizeof port : sizeof file;
    const int is_pair = strcmp(medium, "pair") == 0;
    int ends[2];
    if (is_pair) {
        must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    } else {
        ends[0] = socket(family, SOCK_STREAM, 0);
        must(bind(ends[0], address, size) == 0 && listen(ends[0], 1) == 0 && getsockname(ends[0], address, &size) == 0);
        ends[1] = socket(family, SOCK_STREAM, 0);
    }
    if (fork() == 0) {
        close(ends[1]);
        dup2(ends[0], 0);
        must(execl("./server", "server", "answer", medium, how, NULL) == 0);
    }
    close(ends[0]);
    must(is_pair || connect(ends[1], address, size) == 0);
    ask(ends[1], how);
    wait(NULL);
}

static sigjmp_buf way_out;
static int quiet[2];
static sem_t never;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void jump_out(int signal) {
    siglongjmp(way_out, signal);
}

static void ignore(int signal) {
    (void)signal;
}

static void unlock(void* held) {
    pthread_mutex_unlock(held);
}

static void* block_for_ever(void* which) {
    char byte = 0;
    if (which == &never) sem_wait(&never);
    if (which == quiet) must(read(quiet[0], &byte, 1) == 1);
    if (which == &condition) {
        pthread_mutex_lock(&mutex);
        pthread_cleanup_push(unlock, &mutex);
        for (;;) pthread_cond_wait(&condition, &mutex);
        pthread_cleanup_pop(1);
    }
    return NULL;
}

static void alarm_often(void (*handler)(int)) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
}

static void interrupt(void) {
    must(pipe(quiet) == 0 && sem_init(&never, 0, 0) == 0);
    void* const ways[] = {&never, quiet, &condition};
    for (int way = 0; way < 3; ++way) {
        pthread_t thread;
        void* result = NULL;
        pthread_create(&thread, NULL, block_for_ever, ways[way]);
        usleep(10000);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        printf("cancelled: %d\n", result == PTHREAD_CANCELED);
    }
    char byte = 0;
    alarm_often(ignore);
    printf("read: %d\n", read(quiet[0], &byte, 1) == -1 && errno == EINTR);
    printf("sem_wait: %d\n", sem_wait(&never) == -1 && errno == EINTR);
    if (sigsetjmp(way_out, 1) == 0) {
        alarm_often(jump_out);
        poll(&(struct pollfd){quiet[0], POLLIN, 0}, 1, -1);
    }
    signal(SIGALRM, SIG_IGN);
    errno = EDOM;
    must(write(quiet[1], "x", 1) == 1 && read(quiet[0], &byte, 1) == 1 && pthread_mutex_lock(&mutex) == 0);
    printf("errno: %d\n", errno == EDOM);
    printf("no child: %d\n", wait(NULL) == -1 && errno == ECHILD);

    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&checked);
    printf("twice: %d\n", pthread_mutex_lock(&checked) == EDEADLK);
}

int main(int argc, char** argv) {
    const char* const part = argc > 1 ? argv[1] : "";
    if (strcmp(part, "produce") == 0) produce(atol(argv[2]));
    if (strcmp(part, "filter") == 0) filter(atol(argv[2]));
    if (strcmp(part, "consume") == 0) consume();
    if (strcmp(part, "job") == 0) job(argv[2], atol(argv[3]));
    if (strcmp(part, "serve") == 0) serve(argv[2], argv[3]);
    if (strcmp(part, "answer") == 0) answer(strcmp(argv[2], "pair") == 0 ? 0 : accept(0, NULL, NULL), argv[3]);
    if (strcmp(part, "interrupt") == 0) interrupt();
    return 0;
}
