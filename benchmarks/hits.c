// Calls a function that does a fixed amount of work, and writes a line after each 1000 calls.
//   hits                      prints the rounds of work that take 250 microseconds
//   hits ROUNDS STEPS FILE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static volatile double sink = 1;

// It has no instruction near its start that the kernel emulates, which is the dearest kind of function.
double bare(double value, long rounds);
#ifdef __x86_64__
__asm__(
    ".pushsection .text\n.globl bare\n.type bare, @function\n.p2align 6\nbare:\n.cfi_startproc\nmov %rdi, %rax\n"
    "1: sqrtsd %xmm0, %xmm0\ndec %rax\njg 1b\nret\n.cfi_endproc\n.size bare, . - bare\n.popsection");
#else
double bare(double value, long rounds) {
    while (rounds-- > 0) value = value / 2 + 1;
    return value;
}
#endif

__attribute__((noinline)) void work(long rounds) {
    sink = bare(sink, rounds);
}

// Its address is taken, so its callers are not known, and the kernel has to single-step its return.
__attribute__((noinline)) void indirect(long rounds) {
    work(rounds);
    if (sink < 0) abort();
}
void (*volatile pointer)(long) = indirect;

int main(int argc, char** argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc < 4) {
        const long rounds = 1000000;
        double fastest = 1e9;
        for (int turn = 0; turn < 50; ++turn) {
            const double start = MPI_Wtime();
            work(rounds);
            const double time = MPI_Wtime() - start;
            fastest = time < fastest ? time : fastest;
        }
        printf("%.0f\n", 250e-6 / fastest * (double)rounds);
        return MPI_Finalize();
    }
    FILE* lines = rank == 0 ? fopen(argv[3], "w") : NULL;
    const long rounds = atol(argv[1]);
    for (long step = atol(argv[2]); step > 0; --step) {
        for (int call = 0; call < 1000; ++call) pointer(rounds);
        MPI_Barrier(MPI_COMM_WORLD);
        if (lines != NULL) fprintf(lines, "step\n"), fflush(lines);
    }
    return MPI_Finalize();
}
