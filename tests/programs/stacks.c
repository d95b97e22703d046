/* usage: stacks CASE...  Each case reaches `work`, which computes and calls MPI, through frames that are hard to
 * unwind. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#include "cases.h"

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
/* Work after a call keeps it from becoming a jump. */
#define CALL(call) ((call), (void)sink++)

static volatile unsigned long sink;

KEEP static void compute(int milliseconds) {
    for (const clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
        for (int i = 0; i < 20000; i++) sink++;
    }
}

KEEP static void work(int milliseconds) {
    CALL(compute(milliseconds));
    CALL(MPI_Barrier(MPI_COMM_SELF));
}

KEEP static void short_work(void) {
    CALL(work(5));
}

/* Two callers of one function at one stack pointer. */
KEEP static void left(void (*callee)(void)) {
    CALL(callee());
}
KEEP static void right(void (*callee)(void)) {
    CALL(callee());
}

KEEP static void wrapped(void) {
    for (int i = 0; i < 4; i++) CALL(left(short_work)), CALL(right(short_work)), CALL(right(short_work));
}

/* However the bytes are shared, `short_work` has the same stack pointer, and old return addresses lie in the arrays. */
KEEP static void inner_array(int bytes) {
    volatile char array[bytes];
    array[0] = 0;
    CALL(short_work());
    sink += array[0];
}
KEEP static void outer_array(int bytes) {
    volatile char array[bytes];
    array[0] = 0;
    CALL(inner_array(4096 - bytes));
    sink += array[0];
}
KEEP static void small_share(void) {
    CALL(outer_array(1024));
}
KEEP static void large_share(void) {
    CALL(outer_array(2048));
}
KEEP static void varying(void) {
    for (int i = 0; i < 4; i++) CALL(small_share()), CALL(large_share());
}

KEEP static void aligned_array(int bytes) {
    _Alignas(256) volatile char aligned[256];
    volatile char array[bytes];
    aligned[0] = array[0] = 0;
    CALL(short_work());
    sink += aligned[0] + array[0];
}
KEEP static void realigned(void) {
    for (int i = 0; i < 8; i++) CALL(aligned_array(16 + i % 2 * 512));
}

KEEP static void large_frame(void) {
    volatile char array[1 << 20];
    array[0] = 0;
    CALL(work(100));
    sink += array[0];
}
KEEP static void large(void) {
    CALL(large_frame());
    CALL(left(large_frame));
}

KEEP static void handler(int number) {
    CALL(work(number == SIGUSR1 ? 20 : 50));
}
KEEP static void signalled(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    for (int i = 0; i < 2; i++) CALL(raise(SIGUSR1));
}
KEEP static void on_signal_stack(void) {
    static char memory[256 << 10];
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    for (int i = 0; i < 2; i++) CALL(raise(SIGUSR2));
}

/* Through the procedure linkage table into the vDSO. */
KEEP static void clocks(void) {
    struct timespec now;
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
        for (int i = 0; i < 1000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

KEEP static void* thread_start(void* unused) {
    CALL(work(0)), CALL(work(40));
    return unused;
}
KEEP static void threads(void) {
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, thread_start, NULL);
        pthread_join(thread, NULL);
    }
}

/* Each has memory above its stack at first, and none the second time. */
KEEP static void coroutines(void) {
    const size_t bytes = 256 << 10;
    char* memory = mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 8; i++) {
        ucontext_t here, there;
        getcontext(&there);
        there.uc_stack = (stack_t){.ss_sp = memory, .ss_size = bytes};
        there.uc_link = &here;
        makecontext(&there, short_work, 0);
        swapcontext(&here, &there);
        mprotect(memory + bytes, bytes, PROT_NONE);
    }
    munmap(memory, 2 * bytes);
}

KEEP static void descend(int depth) {
    CALL(depth > 0 ? descend(depth - 1) : work(20));
}
KEEP static void deep(void) {
    CALL(descend(100)), CALL(descend(5000));
}

/* 2^depth stacks. */
KEEP static void branch(int depth) {
    if (depth == 0) CALL(MPI_Barrier(MPI_COMM_SELF));
    if (depth > 0) CALL(branch(depth - 1)), CALL(branch(depth - 1));
}
KEEP static void search(void) {
    CALL(branch(13));
}
KEEP static void search_below(int depth) {
    CALL(depth > 0 ? search_below(depth - 1) : branch(14));
}
KEEP static void deep_search(void) {
    CALL(search_below(480));
    nanosleep(&(struct timespec){0, 600000000}, NULL); /* earns time for unwinding */
    CALL(work(0));
}

KEEP static void poll_often(void) {
    int flag = 0;
    for (int i = 0; i < 50000; i++) MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
}
KEEP static void polls(void) {
    CALL(left(poll_often)), CALL(right(poll_often)), CALL(right(poll_often));
}

KEEP static void killed(void) {
    CALL(work(20));
    nanosleep(&(struct timespec){0, 600000000}, NULL); /* for the samples to be drained */
    CALL(left(short_work));
    raise(SIGKILL);
}

#ifdef __x86_64__
/* None of these has a true unwind table. The first is built like a kernel of OpenBLAS. */
void blas_kernel(long rounds), without_table(void (*callee)(void)), with_false_table(void (*callee)(void));
#define FUNCTION(name, code) \
    __asm__(".text; .type " #name ", @function; " #name ": " code "; .size " #name ", . - " #name)
FUNCTION(
    blas_kernel,
    "sub $96, %rsp; mov %rbx, (%rsp); mov %rbp, 8(%rsp); mov %rsp, %rbx; sub $28800, %rsp; and $-4096, %rsp;"
    "mov %rdi, %rbp; 1: dec %rbp; jnz 1b; mov %rbx, %rsp; mov (%rsp), %rbx; mov 8(%rsp), %rbp; add $96, %rsp; ret");
FUNCTION(without_table, "push %rbx; push %r12; push %r13; call *%rdi; pop %r13; pop %r12; pop %rbx; ret");
FUNCTION(
    with_false_table,
    ".cfi_startproc; push %rbp; .cfi_def_cfa %rbp, 16; mov $0x1000, %ebp; call *%rdi; pop %rbp; ret; .cfi_endproc");

/* A real kernel writes to its buffer, and Linux copies a stack only up to a page that was never touched. */
KEEP static void touch_buffer(void) {
    volatile char pages[40][1024];
    for (int page = 0; page < 40; page++) pages[page][0] = 0;
    sink += pages[0][0];
}
KEEP static void blas_driver(int bytes) {
    volatile char array[bytes];
    array[0] = 0;
    touch_buffer();
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) blas_kernel(1000000);
    sink += array[0];
}
KEEP static void assembly(void) {
    CALL(blas_driver(100));
    for (int i = 0; i < 8; i++) CALL(without_table(short_work));
}
KEEP static void false_table(void) {
    for (int i = 0; i < 8; i++) CALL(with_false_table(short_work));
}
KEEP static void generated(void) {
    const unsigned char code[] = {0x50, 0xff, 0xd7, 0x58, 0xc3}; /* push, call the argument, pop, ret */
    void* memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy((char*)memory + 64, code, sizeof code);
    CHECK(mprotect(memory, 4096, PROT_READ | PROT_EXEC) == 0);
    for (int i = 0; i < 8; i++) CALL(((void (*)(void (*)(void)))((char*)memory + 64))(short_work));
}
#endif

int main(int argc, char** argv) {
    static const struct Case cases[] = {
        CASE(wrapped),         CASE(varying),     CASE(realigned), CASE(large),       CASE(signalled),
        CASE(on_signal_stack), CASE(clocks),      CASE(threads),   CASE(coroutines),  CASE(deep),
        CASE(search),          CASE(polls),       CASE(killed),    CASE(deep_search),
#ifdef __x86_64__
        CASE(assembly),        CASE(false_table), CASE(generated),
#endif
    };
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    for (int i = 1; i < argc; i++) RUN_CASE(argv[i], cases);
    CALL(MPI_Finalize());
    return 0;
}
