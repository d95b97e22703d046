/* Programs whose events, sections and calls to plugins are known. */
#define _GNU_SOURCE
#include <mpirecord/sections.h>
#include <mpirecord/trigger.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static void* sections_of_a_thread(void* nothing) {
    MPIRECORD_SECTION_BEGIN("threaded");
    MPIRECORD_SECTION_END("threaded");
    return nothing;
}

/* For three ranks. The tag of each message tells the kind of its communicator. */
static void peers(void) {
    char data[100] = "", other[100];
    MPI_Comm reversed, side, across;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    const int mine = size - 1 - rank;
    MPI_Sendrecv(data, 10, MPI_CHAR, (mine + 1) % size, 1, other, 10, MPI_CHAR, MPI_ANY_SOURCE, 1, reversed,
                 MPI_STATUS_IGNORE);
    MPI_Bcast(data, 7, MPI_CHAR, 0, reversed);
    MPI_Sendrecv(data, 20, MPI_CHAR, 0, 2, other, 20, MPI_CHAR, 0, 2, MPI_COMM_SELF, MPI_STATUS_IGNORE);

    MPI_Comm_split(WORLD, rank == 0, rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 9, &across);
    if (rank == 0) MPI_Send(data, 30, MPI_CHAR, 1, 3, across);
    if (rank == 2) MPI_Recv(data, 30, MPI_CHAR, 0, 3, across, MPI_STATUS_IGNORE);

    MPI_Win window;
    void* base = NULL;
    MPI_Win_allocate(100, 1, MPI_INFO_NULL, reversed, &base, &window);
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(data, 40, MPI_CHAR, 0, 0, 40, MPI_CHAR, window);
    if (rank == 0) MPI_Get(other, 50, MPI_CHAR, 1, 0, 50, MPI_CHAR, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, rank * 60, data, 60, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    pthread_t thread;
    pthread_create(&thread, NULL, sections_of_a_thread, NULL);
    pthread_join(thread, NULL);
}

static void talk_to_self(int times) {
    for (int i = 0, got = 0; i < times; i++) {
        MPI_Request request;
        MPI_Isend(&i, 1, MPI_INT, 0, i % 1000, MPI_COMM_SELF, &request);
        MPI_Recv(&got, 1, MPI_INT, 0, i % 1000, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(got == i);
    }
}

/* Several chunks of the event file. */
static void many(void) {
    talk_to_self(10000);
    usleep(20000);
}

/* More than a plugin's queue holds. */
static void flood(void) {
    talk_to_self(250000);
}

static void touch_pages(int pages) {
    const size_t page = sysconf(_SC_PAGESIZE);
    char* memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (int i = 0; i < pages; i++) memory[i * page] = 1;
}

__attribute__((noinline)) void kernel_of_step(void) {
    __asm__ volatile("" ::: "memory");
}

static void steps(void) {
    for (int step = 0; step < 5; step++) {
        MPIRECORD_SECTION_BEGIN("step");
        touch_pages(200);
        for (int i = 0; i < 10 + step; i++) kernel_of_step();
        MPIRECORD_SECTION_END("step");
        MPIRECORD_SECTION_BEGIN("between");
        touch_pages(200);
        kernel_of_step();
        MPIRECORD_TRIGGER("residual", 10 - step);
        MPIRECORD_TRIGGER("moved", rank + 1);
        usleep(10000);
        MPIRECORD_SECTION_END("between");
    }
}

static void energy(void) {
    MPIRECORD_TRIGGER("energy", -0.00125);
    usleep(1000000);
}

static void late(void) {
    char data[24] = "";
    MPI_Barrier(WORLD);
    if (rank == 1) usleep(500000);
    if (rank == 1) MPI_Send(data, 24, MPI_CHAR, 0, 0, WORLD);
    if (rank == 0) MPI_Recv(data, 24, MPI_CHAR, 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static void grows(void) {
    usleep(50000);
    touch_pages((64 << 20) / (int)sysconf(_SC_PAGESIZE));
    usleep(50000);
}

static void forks(void) {
    const pid_t child = fork();
    if (child == 0) {
        MPIRECORD_TRIGGER("child", 1);
        exit(5);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 5);
    MPIRECORD_TRIGGER("parent", 1);
}

static void exits(void) {
    steps();
    exit(7);
}

static void killed(void) {
    steps();
    sleep(1);
    raise(SIGKILL);
}

static void awaits_demotion(void) {
    for (int i = 0; i < 3000 && access("demoted", F_OK) != 0; i++) usleep(10000);
    CHECK(access("demoted", F_OK) == 0);
}

int main(int argc, char** argv) {
    const struct Case cases[] = {CASE(peers), CASE(many),   CASE(flood),          CASE(steps),
                                 CASE(late),  CASE(energy), CASE(grows),          CASE(forks),
                                 CASE(exits), CASE(killed), CASE(awaits_demotion)};
    int provided = 0;
    MPIRECORD_TRIGGER("too early", 0);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    learn_rank();
    RUN_CASE(argv[1], cases);
    MPI_Finalize();
    MPIRECORD_TRIGGER("too late", 0);
    puts("done");
    return 0;
}
