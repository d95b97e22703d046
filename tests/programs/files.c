/* Uses files in every way that the recorder wraps, in awkward surroundings, and in the wasteful ways that the report
 * knows. Built with _FORTIFY_SOURCE. */
#define _GNU_SOURCE
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#include "cases.h"

#define OWN_FRAME __attribute__((noinline))

static char data[1 << 20];
static volatile size_t hundred = 100; /* unknown to the compiler, which then calls the fortified forms */

static int create(const char* name) {
    const int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
    CHECK(file >= 0);
    return file;
}

static const char* own_name(const char* stem) {
    static char name[64];
    snprintf(name, sizeof name, "%s.%d", stem, rank);
    return name;
}

static void forms(void) {
    const struct iovec halves[] = {{data, 40}, {data, 60}};
    const int file = create("plain");
    CHECK(write(file, data, 100) == 100 && pwrite(file, data, 100, 100) == 100 && writev(file, halves, 2) == 100);
    CHECK(pwritev(file, halves, 2, 200) == 100 && pwritev2(file, halves, 2, 300, 0) == 100);
    CHECK(pwrite64(file, data, 100, 400) == 100 && fsync(file) == 0 && lseek(file, 0, SEEK_SET) == 0);
    CHECK(read(file, data, hundred) == 100 && pread(file, data, hundred, 450) == 50 && readv(file, halves, 2) == 100);
    CHECK(preadv(file, halves, 2, 0) == 100);

    const int copy = create("copy"), twin = fcntl(copy, F_DUPFD, 20);
    off_t from = 0;
    CHECK(sendfile(copy, file, &from, 300) == 300 && copy_file_range(file, &from, twin, NULL, 100, 0) == 100);
    struct aiocb request = {.aio_fildes = copy, .aio_buf = data, .aio_nbytes = 70, .aio_offset = 400};
    CHECK(aio_write(&request) == 0);
    while (aio_error(&request) == EINPROGRESS) usleep(100);
    CHECK(aio_return(&request) == 70 && dup2(file, twin) == twin && write(twin, data, 9) == 9);

    /* The number comes back as a pipe. */
    int ends[2];
    CHECK(close(twin) == 0 && close(copy) == 0 && syscall(SYS_close, file) == 0 && pipe(ends) == 0);
    CHECK(write(ends[1], data, 5) == 5 && read(ends[0], data, 5) == 5);

    CHECK(mkdir("folder", 0755) == 0 && symlink("folder", "link") == 0 && chdir("link") == 0);
    FILE* text = fopen("text", "w+");
    for (int i = 0; i < 100000; i++) fprintf(text, "%d\n", i % 10);
    // NOLINTNEXTLINE(bugprone-unsafe-functions): programs do
    rewind(text);
    for (int i = 0, value = 0; i < 100000; i++) CHECK(fscanf(text, "%d", &value) == 1 && value == i % 10);
    FILE* wide = freopen("wide", "w", text);
    CHECK(wide != NULL && fclose(wide) == 0 && chdir("..") == 0);
    wide = fdopen(openat(open("folder", O_RDONLY), "wide", O_WRONLY), "w");
    CHECK(fputws(L"seven\r\n", wide) >= 0 && fclose(wide) == 0 && rename("copy", "renamed") == 0);
}

static void errors(void) {
    const char* volatile nowhere = (const char*)8;
    const struct iovec* volatile no_list = (const struct iovec*)8;
    struct stat status;
    const int file = create("plain");
    CHECK(open("missing", O_RDONLY) == -1 && errno == ENOENT);
    CHECK(open(nowhere, O_RDONLY) == -1 && errno == EFAULT && stat(nowhere, &status) == -1 && errno == EFAULT);
    CHECK(writev(file, no_list, 1) == -1 && errno == EFAULT && write(file, nowhere, 1) == -1 && errno == EFAULT);
    CHECK(read(-1, data, 1) == -1 && errno == EBADF && close(1 << 30) == -1 && errno == EBADF);
    errno = EDOM;
    CHECK(write(file, data, 3) == 3 && stat("plain", &status) == 0 && close(create("other")) == 0 && errno == EDOM);
}

static int handlers_file;
static volatile sig_atomic_t signals;

static void write_in_handler(int signal) {
    const int saved = errno;
    char name[] = "never.?";
    name[6] = (char)('a' + signals++ % 26);
    CHECK(signal == SIGALRM && write(handlers_file, "x", 1) == 1 && access(name, F_OK) == -1);
    errno = saved;
}

static void set_timer(void (*handler)(int), int microseconds) {
    const struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &timer, NULL);
}

/* The handler interrupts malloc, MPI and the recorder. */
static void handlers(void) {
    const int file = create("main");
    handlers_file = create("handler");
    set_timer(write_in_handler, 200);
    for (int i = 0, one = 1, sum = 0; i < 20000 || signals < 500; i++) {
        for (int j = 0; j < 20; j++) {
            void* volatile block = malloc(2000 + 64 * j);
            free(block);
        }
        CHECK(write(file, data, 1) == 1);
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
    }
    set_timer(SIG_IGN, 0);
}

static sigjmp_buf way_out;

static void jump_out(int signal) {
    siglongjmp(way_out, signal);
}

static void* open_for_ever(void* name) {
    open(name, O_RDONLY);
    abort();
}

/* Nobody opens the other end of the pipe, so the calls never return. */
static void interruptions(void) {
    pthread_t thread = 0;
    void* result = NULL;
    CHECK(mkfifo("pipe", 0600) == 0 && pthread_create(&thread, NULL, open_for_ever, "pipe") == 0);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    if (sigsetjmp(way_out, 1) == 0) {
        signal(SIGALRM, jump_out);
        ualarm(50000, 0);
        open_for_ever("pipe");
    }
    CHECK(write(create("after"), data, 11) == 11);
}

/* Some of the signals come while the recorder is at work. */
static void jumps(void) {
    static volatile int count;
    const int file = create("interrupted");
    if (sigsetjmp(way_out, 1) == 0) set_timer(jump_out, 300);
    for (++count; count < 500;) CHECK(pwrite(file, data, 0, 0) == 0);
    set_timer(SIG_IGN, 0);
    CHECK(write(create("after"), data, 11) == 11);
}

static ssize_t (*volatile writer)(int, const void*, size_t) = write;

static ssize_t own_writer(int file, const void* bytes, size_t count) {
    return write(file, bytes, count / 2);
}

/* The test preloads namesakes.c. */
static void namesakes(void) {
    long round_down(long) __asm__("truncate64");
    CHECK(round_down(123456789012345) == 123456789012340);
    void* volatile block = malloc(7777);
    free(block);
    CHECK(writer(create("halved"), data, 10) == 5);
    const int errors = dup(STDERR_FILENO);
    CHECK(dup2(create("figures"), STDERR_FILENO) == STDERR_FILENO);
    malloc_stats();
    dup2(errors, STDERR_FILENO);
}

static void children(void) {
    const int file = create("parent"), other = create("other");
    for (volatile int way = 0; way < 3; way++) {
        /* The last runs no handler of fork. */
        // NOLINTNEXTLINE(bugprone-unsafe-functions): programs do
        const pid_t child = way == 0 ? vfork() : way == 1 ? fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (child == 0)
            _exit(dup2(other, file) == file && write(file, data, 1000) == 1000 && close(other) == 0 ? 0 : 1);
        int status = 1;
        CHECK(waitpid(child, &status, 0) == child && status == 0 && write(file, data, 10) == 10);
    }
}

static void many_paths(void) {
    char name[32];
    for (int i = 0; i < 40000; i++) {
        snprintf(name, sizeof name, "%d", i);
        CHECK(access(name, F_OK) == -1);
    }
}

static void early(void) {}

static OWN_FRAME void one_rank(void) {
    const int file = rank == 0 ? create("result") : -1;
    for (int step = 0; step < 20; step++) {
        for (int i = 0; i < 20 && rank == 0; i++) CHECK(pwrite(file, data, sizeof data, 0) == sizeof data);
        MPI_Barrier(WORLD);
    }
}

static OWN_FRAME void small_requests(void) {
    const int file = create(own_name("result"));
    for (int i = 0; i < 40000; i++) CHECK(write(file, data, 24) == 24);
}

static OWN_FRAME void opens(void) {
    for (int i = 0; i < 10000; i++) {
        const int file = open(own_name("result"), O_WRONLY | O_CREAT | O_APPEND, 0644);
        CHECK(write(file, data, 24) == 24 && close(file) == 0);
    }
}

static OWN_FRAME void lookups(void) {
    struct stat status;
    for (int i = 0; i < 40000; i++) CHECK(stat("result", &status) == -1);
}

static OWN_FRAME void syncs(void) {
    const int file = create(own_name("result"));
    for (int i = 0; i < 200; i++) CHECK((i % 10 > 0 || write(file, data, 24) == 24) && fsync(file) == 0);
}

/* The test makes the file, of 64 MiB. */
static void read_input(int first, int count) {
    const int file = open("result", O_RDONLY);
    for (off_t i = first; i < first + count; i++) CHECK(pread(file, data, sizeof data, i << 20) == sizeof data);
}

static OWN_FRAME void same_file(void) {
    read_input(0, 64);
    CHECK(rank >= 0);
}

static void own_part(void) {
    read_input(rank * 64 / size, 64 / size);
}

static OWN_FRAME void conversion(void) {
    FILE* text = fopen(own_name("result"), "w");
    for (int i = 0; i < 400000; i++) fprintf(text, "%.17g\n", i / 7.0);
    CHECK(fclose(text) == 0);
}

static OWN_FRAME void mpi_io(void) {
    MPI_File file;
    MPI_Request request;
    MPI_File_open(WORLD, "result", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    for (int i = 0; i < 10000; i++)
        MPI_File_write_at(file, 24 * (i * size + rank), data, 24, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 0, data, 24, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char** argv) {
    static const struct Case cases[] = {
        CASE(forms),     CASE(errors),   CASE(handlers),       CASE(interruptions), CASE(children), CASE(many_paths),
        CASE(early),     CASE(one_rank), CASE(small_requests), CASE(opens),         CASE(lookups),  CASE(syncs),
        CASE(same_file), CASE(own_part), CASE(conversion),     CASE(mpi_io),        CASE(jumps),    CASE(namesakes)};
    CHECK(argc == 2);
    const int before = strcmp(argv[1], "early") == 0 ? create("early") : -1;
    for (int i = 0; i < 5 && before >= 0; i++) CHECK(write(before, data, 10) == 10);
    writer = own_writer;
    /* MPI's threads are not to take the timer's signal. */
    sigset_t timer;
    CHECK(sigemptyset(&timer) == 0 && sigaddset(&timer, SIGALRM) == 0 && sigprocmask(SIG_BLOCK, &timer, NULL) == 0);
    MPI_Init(NULL, NULL);
    sigprocmask(SIG_UNBLOCK, &timer, NULL);
    CHECK(before < 0 || write(before, data, 7) == 7);
    learn_rank();
    MPI_Barrier(WORLD);
    RUN_CASE(argv[1], cases);
    MPI_Barrier(WORLD);
    MPI_Finalize();
    return 0;
}
