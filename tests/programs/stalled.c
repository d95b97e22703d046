// Ranks do equal work between barriers, each on a CPU of its own, and the kernel stalls the last rank in one way.
//
//   stalled quiet | shared | fsync | faults | unread | mapped | moves | sleep | syscalls | exchange | drops [ROUNDS]
//
// Each rank prints "RANK READY STALLED OTHERS": the seconds that the scheduler says it waited for a CPU, those that
// it spent in the stall, and the CPU time of its other threads.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <mpi.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { calls_per_round = 50000 };

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void require(int condition, const char* what) {
    if (condition) return;
    perror(what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static double ready_time(void) {
    long long running = 0;
    long long ready = 0;
    FILE* file = fopen("/proc/thread-self/schedstat", "r");
    require(file != NULL && fscanf(file, "%lld %lld", &running, &ready) == 2, "schedstat");
    fclose(file);
    return 1e-9 * (double)ready;
}

static double other_threads_time(void) {
    return seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID);
}

/// To the index-th of the CPUs that the process may use, going round.
static void pin(int index) {
    static cpu_set_t allowed;
    if (CPU_COUNT(&allowed) == 0) sched_getaffinity(0, sizeof allowed, &allowed);
    cpu_set_t cpus = allowed;
    int cpu = -1;
    for (index %= CPU_COUNT(&cpus); index >= 0; index -= CPU_ISSET(cpu, &cpus) != 0) ++cpu;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "sched_setaffinity");
}

__attribute__((noinline)) static void compute(double duration) {
    for (const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + duration; seconds(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (volatile int count = 0; count < 200000; ++count) {
        }
    }
}

__attribute__((noinline)) static void checkpoint(void) {
    static char data[4096];
    const int file = open("checkpoint", O_WRONLY | O_CREAT | O_APPEND, 0600);
    for (const double end = seconds(CLOCK_MONOTONIC) + 0.03; seconds(CLOCK_MONOTONIC) < end;) {
        require(write(file, data, sizeof data) > 0 && fsync(file) == 0, "checkpoint");
    }
    close(file);
    unlink("checkpoint");
}

__attribute__((noinline)) static void touch_fresh_memory(void) {
    const size_t size = 32 << 20;
    volatile char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    madvise((void*)memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += 4096) memory[offset] = 1;
    munmap((void*)memory, size);
}

__attribute__((noinline)) static void read_mapped_table(void) {
    static char page[4096];
    enum { pages = 1024 };
    static int file = -1;
    if (file < 0) {
        file = open(".", O_RDWR | O_TMPFILE, 0600);
        for (int count = 0; count < pages; ++count) require(write(file, page, sizeof page) > 0, "table");
        fsync(file);
    }
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    volatile char* table = mmap(NULL, pages * sizeof page, PROT_READ, MAP_SHARED, file, 0);
    require(table != MAP_FAILED, "mmap");
    madvise((void*)table, pages * sizeof page, MADV_RANDOM);
    for (size_t index = 0; index < pages; ++index) (void)table[index * sizeof page];
    munmap((void*)table, pages * sizeof page);
}

/// Has the kernel drop what arrives on this process's TCP connections for a while.
static void drop_segments(void) {
    struct sock_filter nothing = BPF_STMT(BPF_RET | BPF_K, 0);
    const struct sock_fprog filter = {1, &nothing};
    for (int option = SO_ATTACH_FILTER; option <= SO_DETACH_FILTER; ++option) {
        for (int fd = 0; fd < 256; ++fd) {
            int protocol = 0;
            socklen_t size = sizeof protocol;
            getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size);
            if (protocol == IPPROTO_TCP) setsockopt(fd, SOL_SOCKET, option, &filter, sizeof filter);
        }
        if (option == SO_ATTACH_FILTER) compute(0.05);
    }
}

/// Has the process's other threads, the recorder's among them, wait for this one's CPU until it is idle.
static void starve_other_threads(void) {
    cpu_set_t own;
    sched_getaffinity(0, sizeof own, &own);
    DIR* threads = opendir("/proc/self/task");
    require(threads != NULL, "threads");
    for (const struct dirent* entry = readdir(threads); entry != NULL; entry = readdir(threads)) {
        const pid_t thread = atoi(entry->d_name);
        if (thread == 0 || thread == getpid()) continue;
        sched_setaffinity(thread, sizeof own, &own);
        sched_setscheduler(thread, SCHED_IDLE, &(struct sched_param){0});
    }
    closedir(threads);
}

static void stall(const char* way) {
    if (strcmp(way, "mapped") == 0) read_mapped_table();
    if (strcmp(way, "drops") == 0) drop_segments();
    for (int count = 0; strcmp(way, "moves") == 0 && count < 1000; ++count) pin(count);
    if (strcmp(way, "fsync") == 0) checkpoint();
    if (strcmp(way, "faults") == 0) touch_fresh_memory();
    if (strcmp(way, "unread") == 0) {
        starve_other_threads();
        touch_fresh_memory();
        usleep(200000);  // the kernel gives the number of lost records once the ring has been read
    }
    if (strcmp(way, "sleep") == 0) usleep(30000);
    for (int count = 0; strcmp(way, "syscalls") == 0 && count < calls_per_round; ++count) syscall(SYS_getppid);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const char* way = argc > 1 ? argv[1] : "quiet";
    const int rounds = argc > 2 ? atoi(argv[2]) : 15;
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const double ready_before = ready_time();
    const double others_before = other_threads_time();
    pin(strcmp(way, "shared") == 0 ? 0 : rank);

    double stalled = 0;
    for (int round = 0; round < rounds; ++round) {
        // A segment is dropped only if it is sent after the stall has begun.
        compute(strcmp(way, "drops") == 0 && rank == 0 ? 0.04 : 0.02);
        const double start = seconds(CLOCK_MONOTONIC);
        if (rank == ranks - 1) stall(way);
        stalled += seconds(CLOCK_MONOTONIC) - start;
        if (strcmp(way, "exchange") == 0) {
            static char message[100000];
            MPI_Sendrecv_replace(message, sizeof message, MPI_CHAR, rank ^ 1, 0, rank ^ 1, 0, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    printf("%d %f %f %f\n", rank, ready_time() - ready_before, stalled, other_threads_time() - others_before);
    MPI_Finalize();
    return 0;
}
