/* Programs that start and end MPI, threads and processes in unusual ways, on 2 ranks. Each makes 3 barriers. */
#include <dirent.h>
#include <errno.h>
#include <mpirecord/sections.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static void start(void) {
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    learn_rank();
}

static void barriers(void) {
    for (int i = 0; i < 3; i++) MPI_Barrier(WORLD);
}

static void end(void) {
    barriers();
    MPI_Finalize();
}

static void on_thread(void* (*work)(void*), void* argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, argument) == 0);
    pthread_join(thread, NULL);
}

static void finalize_at_exit(void) {
    atexit(end);
    start();
}

static int ends_in_destructor;

__attribute__((destructor)) static void destructor(void) {
    if (ends_in_destructor) end();
}

static void finalize_in_destructor(void) {
    ends_in_destructor = 1;
    start();
}

static int send_late(MPI_Comm self, int key, void* value, void* extra) {
    (void)self, (void)value, (void)extra;
    return MPI_Ssend(&key, 1, MPI_INT, 1, 0, WORLD);
}

/* Rank 1 cannot reach MPI_Finalize until rank 0 is inside it. */
static void message_in_finalize(void) {
    int key = 0;
    start();
    barriers();
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_late, &key, NULL);
    if (rank == 0) MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    if (rank == 1) MPI_Recv(&key, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

static void finalize_and_exit(MPI_Comm* communicator, int* error, ...) {
    (void)communicator, (void)error;
    MPI_Finalize();
    exit(0);
}

static void finalize_in_error_handler(void) {
    MPI_Errhandler handler;
    MPI_Init(NULL, NULL);
    learn_rank();
    barriers();
    MPI_Comm_create_errhandler(finalize_and_exit, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD);
    MPI_Finalize();
}

/* One message, whose receive is freed before it comes. */
static void freed_then_disconnected(void) {
    static int value;
    MPI_Comm copy;
    MPI_Request request;
    start();
    MPI_Comm_dup(WORLD, &copy);
    if (rank == 0) MPI_Irecv(&value, 1, MPI_INT, 1, 0, copy, &request);
    if (rank == 0) MPI_Request_free(&request);
    barriers();
    if (rank == 1) MPI_Ssend(&value, 1, MPI_INT, 0, 0, copy);
    MPI_Comm_disconnect(&copy);
    MPI_Finalize();
}

static void* call_while_cancelled(void* unused) {
    MPI_Datatype type;
    pthread_cancel(pthread_self());
    MPI_Type_dup(MPI_INT, &type);
    pthread_testcancel();
    return unused;
}

static void cancelled_thread(void) {
    start();
    on_thread(call_while_cancelled, NULL);
    end();
}

static void* resume(void* unused) {
    MPI_Pcontrol(1);
    return unused;
}

static void resumed_by_another_thread(void) {
    start();
    MPI_Pcontrol(0);
    on_thread(resume, NULL);
    end();
}

static void* whole_program(void* unused) {
    start();
    end();
    return unused;
}

static void init_on_thread(void) {
    on_thread(whole_program, NULL);
}

static void* barriers_when_told(void* gate) {
    pthread_barrier_wait(gate);
    barriers();
    return NULL;
}

static void thread_before_init(void) {
    pthread_barrier_t gate;
    pthread_t thread;
    pthread_barrier_init(&gate, NULL, 2);
    pthread_create(&thread, NULL, barriers_when_told, &gate);
    start();
    pthread_barrier_wait(&gate);
    pthread_join(thread, NULL);
    MPI_Finalize();
}

static int open_descriptors(void) {
    int count = 0;
    DIR* directory = opendir("/proc/self/fd");
    while (readdir(directory) != NULL) count++;
    closedir(directory);
    return count;
}

static long peak_kibibytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void* finish_requests(void* requests) {
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return NULL;
}

/* 1,000 threads each complete two requests that the main thread started: 2,000 messages. */
static void short_threads(void) {
    start();
    const int descriptors = open_descriptors();
    const long memory = peak_kibibytes();
    for (int i = 0; i < 1000; i++) {
        int in = 0;
        MPI_Request requests[2];
        MPI_Irecv(&in, 1, MPI_INT, rank, i, WORLD, &requests[0]);
        MPI_Isend(&i, 1, MPI_INT, rank, i, WORLD, &requests[1]);
        on_thread(finish_requests, requests);
        CHECK(in == i);
    }
    CHECK(open_descriptors() < descriptors + 16 && peak_kibibytes() < memory + 16 * 1024);
    end();
}

static pthread_barrier_t all_alive;

static void* talk_to_self(void* communicator) {
    for (int i = 0; i < 500; i++) {
        int in = 0;
        MPI_Request requests[2];
        MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, *(MPI_Comm*)communicator, &requests[0]);
        MPI_Isend(&i, 1, MPI_INT, rank, i, *(MPI_Comm*)communicator, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    pthread_barrier_wait(&all_alive);
    return NULL;
}

/* 4 threads at once, with 500 messages each: 4,000 messages. */
static void concurrent_threads(void) {
    MPI_Comm communicators[4];
    pthread_t threads[4];
    start();
    pthread_barrier_init(&all_alive, NULL, 4);
    for (int i = 0; i < 4; i++) MPI_Comm_dup(WORLD, &communicators[i]);
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, talk_to_self, &communicators[i]);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    end();
}

static void* mark_section(void* unused) {
    MPIRECORD_SECTION_BEGIN("early");
    MPIRECORD_SECTION_END("early");
    return unused;
}

static void* only_compute(void* unused) {
    struct timespec used = {0, 0};
    while (used.tv_nsec < 400000000 && used.tv_sec == 0) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return unused;
}

/* A worker inherits the location of a thread that ended before MPI_Init. Whatever the recorder unmaps meanwhile is
 * made a trap. */
static void location_of_an_ended_thread(void) {
    on_thread(mark_section, NULL);
    MPIRECORD_SECTION_BEGIN("main");
    on_thread(mark_section, NULL);
    start();
    for (int i = 0; i < 200; i++)
        CHECK(mmap(NULL, 64 << 10, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    on_thread(only_compute, NULL);
    usleep(600000);
    end();
}

static void children(void) {
    int status = 0;
    start();
    const pid_t child = fork();
    if (child == 0) exit(5);
    CHECK(wait(&status) == child && WEXITSTATUS(status) == 5);
    CHECK(wait(&status) == -1 && errno == ECHILD);
    CHECK(system("true") == 0);
    end();
}

/* Prints which signals have a handler or are blocked. */
static void signals(void) {
    sigset_t blocked;
    start();
    barriers();
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32 && rank == 0; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("%d:%d%d ", number, action.sa_handler != SIG_DFL, sigismember(&blocked, number));
    }
    MPI_Finalize();
}

#ifdef MPI_SESSION_NULL
static void session_only(void) {
    MPI_Session unused, session;
    MPI_Group group;
    MPI_Comm all;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &unused);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    MPI_Group_free(&group);
    MPI_Session_finalize(&unused);
    for (int i = 0; i < 3; i++) MPI_Barrier(all);
    MPI_Comm_free(&all);
    MPI_Session_finalize(&session);
}

/* A library's session, which makes the last barrier. */
static void session_outlives_world(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm all;
    start();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    MPI_Group_free(&group);
    for (int i = 0; i < 2; i++) MPI_Barrier(WORLD);
    MPI_Finalize();
    MPI_Barrier(all);
    MPI_Comm_free(&all);
    MPI_Session_finalize(&session);
}

static void session_of_one_rank(void) {
    MPI_Session session = MPI_SESSION_NULL;
    start();
    if (rank == 1) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    end();
    if (rank == 1) MPI_Session_finalize(&session);
}
#endif

int main(int argc, char** argv) {
    static const struct Case cases[] = {
        CASE(finalize_at_exit), CASE(finalize_in_destructor),    CASE(message_in_finalize),
        CASE(init_on_thread),   CASE(thread_before_init),        CASE(location_of_an_ended_thread),
        CASE(short_threads),    CASE(concurrent_threads),        CASE(children),
        CASE(signals),          CASE(finalize_in_error_handler), CASE(freed_then_disconnected),
        CASE(cancelled_thread), CASE(resumed_by_another_thread),
#ifdef MPI_SESSION_NULL
        CASE(session_only),     CASE(session_outlives_world),    CASE(session_of_one_rank),
#endif
    };
    CHECK(argc == 2);
    RUN_CASE(argv[1], cases);
    return 0;
}
