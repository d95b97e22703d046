/* A program without MPI that starts, ends and tidies up in every way. It takes the name of a case, and prints what a
 * recorder must not change. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), abort()))

static volatile double sink;

static __attribute__((noinline)) void work(double seconds) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    for (const double end = now.tv_sec + now.tv_nsec * 1e-9 + seconds; now.tv_sec + now.tv_nsec * 1e-9 < end;) {
        for (int i = 0; i < 100000; i++) sink += i;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    }
}

static void reap(const char* how, pid_t child) {
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    printf("%s: %d\n", how, status);
}

static void exec_in_way(int way) {
    char* words[] = {"true", NULL};
    char* nothing[] = {NULL};
    if (way == 0) execv("/bin/true", words);
    if (way == 1) execve("/bin/true", words, nothing);
    if (way == 2) execvp("true", words);
    if (way == 3) execvpe("true", words, nothing);
    if (way == 4) execl("/bin/true", "true", "a", "b", (char*)NULL);
    if (way == 5) execle("/bin/true", "true", (char*)NULL, nothing);
    if (way == 6) execlp("true", "true", (char*)NULL);
    if (way == 7) fexecve(open("/bin/true", O_RDONLY), words, environ);
    _exit(9);
}

static void starts(void) {
    pid_t child = fork();
    if (child == 0) work(0.05), _exit(3);
    reap("fork", child);
    for (int way = 0; way < 8; way++) {
        child = fork();
        if (child == 0) exec_in_way(way);
        reap("exec", child);
    }
    child = vfork();  // NOLINT(bugprone-unsafe-functions): programs do
    if (child == 0) execl("/bin/false", "false", (char*)NULL), _exit(9);
    reap("vfork", child);
    child = vfork();  // NOLINT(bugprone-unsafe-functions): programs do
    if (child == 0) execl("/absent", "absent", (char*)NULL), _exit(9);
    reap("failed vfork", child);
    char* words[] = {"env", NULL};
    char* environment[] = {"ONLY=this", NULL};
    CHECK(posix_spawnp(&child, "env", NULL, NULL, words, environment) == 0);
    reap("posix_spawn", child);
    printf("system: %d\n", system("exit 4"));
    FILE* pipe = popen("echo piped", "r");
    char line[16];
    CHECK(pipe != NULL && fgets(line, sizeof line, pipe) != NULL);
    printf("popen: %d %s", pclose(pipe), line);
    CHECK(wait(NULL) < 0 && errno == ECHILD);
}

/* The file may be executed, and is no program. */
static void fails_to_exec(void) {
    close(open("no_program", O_CREAT | O_WRONLY, 0700));
    CHECK(execl("./no_program", "no_program", (char*)NULL) < 0);
    printf("%s\n", strerror(errno));
    work(0.05);
}

static void use_low_descriptors(const char* round) {
    int files[8];
    for (int i = 0; i < 8; i++) printf("%d ", files[i] = open("kept", O_CREAT | O_WRONLY | O_APPEND, 0600));
    work(0.03);
    for (int i = 0; i < 8; i++) CHECK(dprintf(files[i], "%s\n", round) > 0);
}

static void closes(void) {
    int closed = 0;
    use_low_descriptors("start");
    for (int fd = 3; fd < 4096; fd++) closed += close(fd) == 0;
    printf("closed %d\n", closed);
    use_low_descriptors("close");
    closefrom(3);
    use_low_descriptors("closefrom");
    CHECK(close_range(3, ~0U, 0) == 0);
    use_low_descriptors("close_range");
    CHECK(syscall(SYS_close_range, 3, ~0U, 0) == 0);
    use_low_descriptors("syscall");
    if (fork() == 0) closefrom(0), work(0.03), exit(0);
    wait(NULL);
}

static void takes_descriptors(void) {
    const int file = open("kept", O_CREAT | O_WRONLY, 0600);
    for (int fd = file + 1; fd < 1000; fd++) CHECK(dup2(file, fd) == fd);
    work(0.05);
    for (int fd = file; fd < 1000; fd++) CHECK(write(fd, "x", 1) == 1);
}

static void* outlive_main(void* nothing) {
    work(0.1);
    puts("the last thread ends");
    return nothing;
}

static void main_thread_ends(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, outlive_main, NULL) == 0);
    pthread_exit(NULL);
}

static void leave(int number) {
    _exit(number);
}

/* The signal mostly comes inside malloc, which has a lock once there has been a second thread. */
static void exits_in_handler(void) {
    signal(SIGALRM, leave);
    ualarm(20000, 0);
    for (;;) free(*(void* volatile*)&(void*){malloc(50000)});
}

static void unshares(void) {
    printf("%d\n", unshare(CLONE_NEWUSER));
    work(0.02);
}

static volatile sig_atomic_t signals;
static void count(int number) {
    signals += number == SIGUSR1;
}

static void counts_signals(void) {
    signal(SIGUSR1, count);
    puts("ready");
    while (signals == 0) usleep(1000);
    for (int i = 0; i < 20; i++) usleep(10000);
    printf("%d\n", signals);
}

int main(int argc, char** argv) {
    static const struct {
        const char* name;
        void (*run)(void);
    } cases[] = {{"starts", starts},
                 {"fails_to_exec", fails_to_exec},
                 {"closes", closes},
                 {"takes_descriptors", takes_descriptors},
                 {"main_thread_ends", main_thread_ends},
                 {"exits_in_handler", exits_in_handler},
                 {"unshares", unshares},
                 {"counts_signals", counts_signals}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) return cases[i].run(), 0;
    }
    return 2;
}
