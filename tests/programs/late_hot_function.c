/* Is sampled at tens of thousands of addresses, as a large program is in its first minutes, before `solve` gets hot. */
#include <mpi.h>
#include <time.h>

__attribute__((noinline)) void set_up(void) {
#ifdef __x86_64__
    __asm__ volatile(".rept 60000\n pause\n .endr");
#else
    __asm__ volatile(".rept 60000\n isb\n .endr");
#endif
}

__attribute__((noinline)) void solve(void) {
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;) {
        for (volatile int i = 0; i < 1000000; i++) {
        }
    }
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    while (clock() < 2 * CLOCKS_PER_SEC) set_up();
    MPI_Barrier(MPI_COMM_WORLD);
    solve();
    return MPI_Finalize();
}
