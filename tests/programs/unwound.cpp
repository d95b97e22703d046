// Functions that end without their exit hook, by an exception or, with an argument, by longjmp. Each of 250 steps
// sleeps for 1 ms in `solve` afterwards, and the last for 400 ms more. Built with -finstrument-functions.
#include <mpi.h>
#include <unistd.h>

#include <csetjmp>

static std::jmp_buf escape;
static bool jumps;

[[gnu::noinline]] void check() {
    if (jumps) std::longjmp(escape, 1);
    throw 1;
}

[[gnu::noinline]] void parse() {
    check();
}

[[gnu::noinline]] void solve(int last_sleep) {
    for (volatile int step = 0; step < 250; step = step + 1) {
        try {
            if (setjmp(escape) == 0) parse();
        } catch (int) {
        }
        usleep(step == 249 ? last_sleep : 1000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

int main(int argc, char** argv) {
    jumps = argc > 1;
    MPI_Init(&argc, &argv);
    solve(401'000);
    return MPI_Finalize();
}
