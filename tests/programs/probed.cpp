// Functions that are called a known number of times, in every way that could confuse a probe. It is built with -O2, and
// without the recorder's interface. Usage: probed CASE [COUNT]
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#ifdef __clang__
#define KEEP [[gnu::noinline]]
#else
#define KEEP [[gnu::noipa]]
#endif

namespace {

thread_local volatile long sum;
std::jmp_buf jump_target;
int rank;

double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void only_inlined() {
    sum = sum + 3;
}

}  // namespace

extern "C" {

KEEP void spin(double seconds) {
    for (const double end = now() + seconds; now() < end;) sum = sum + 1;
}

KEEP void tick() {
    sum = sum + 1;  // the line of tick
}

KEEP void work() {
    spin(0.002 * (rank + 1));
    sum = sum + 1;
}

KEEP void exchange() {
    MPI_Barrier(MPI_COMM_WORLD);  // a jump
}

KEEP void by_pointer() {
    spin(0.002);  // a jump
}

KEEP void idle() {
    asm volatile("");
}

KEEP long recurse(long depth) {
    if (depth == 0) spin(0.005);
    const volatile long below = depth == 0 ? 0 : recurse(depth - 1);
    return below + 1;
}

KEEP void throws(int round) {
    spin(0.001);
    if (round % 2 == 1) throw std::runtime_error("odd");
    sum = sum + 1;
}

KEEP void jumps(int round) {
    spin(0.001);
    if (round % 2 == 1) std::longjmp(jump_target, 1);
    sum = sum + 1;
}

KEEP void touch(std::size_t pages) {
    void* const memory = mmap(nullptr, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (std::size_t page = 0; page < pages; ++page) static_cast<volatile char*>(memory)[page * 4096] = 1;
    munmap(memory, pages * 4096);
    sum = sum + 1;
}

KEEP void stuck() {
    spin(1);
    raise(SIGKILL);
    sum = sum + 1;
}

KEEP void wait_for_file(const char* name) {
    for (int found = 0; found == 0; MPI_Bcast(&found, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
        found = access(name, F_OK) == 0;
        usleep(2000);
    }
}

// Its first instruction is also the top of its loop.
void count_down(int rounds);
#ifdef __x86_64__
asm(".pushsection .text\n.globl count_down\n.type count_down, @function\ncount_down:\n.cfi_startproc\n"
    "1: dec %edi\njnz 1b\nret\n.cfi_endproc\n.size count_down, . - count_down\n.popsection");
#else
void count_down(int /*rounds*/) {}
#endif
}

namespace grid {

struct Solver {
    KEEP void step(int) { tick(); }
    KEEP void step(double, int) { sum = sum + 2; }
    KEEP void operator()(long) const { sum = sum + 4; }
};

template <class A, class B>
KEEP A mix(A a, B b) {
    sum = sum + 1;
    return a + b;
}

}  // namespace grid

namespace {

void (*volatile pointer)() = by_pointer;

void plain(int count) {
    for (int round = 0; round < 50; ++round) {
        work();
        exchange();
        idle();
        count_down(10);
        only_inlined();
    }
    for (int round = 0; round < count * (rank + 1); ++round) tick();
}

void names() {
    grid::Solver solver;
    for (int round = 0; round < 3; ++round) solver.step(round);
    for (int round = 0; round < 5; ++round) solver.step(1.0, round);
    for (int round = 0; round < 7; ++round) solver(round);
    for (int round = 0; round < 11; ++round) sum = grid::mix(round, 2.0);
    for (int round = 0; round < 13; ++round) sum = grid::mix(2L, round);
}

/// The time after each call belongs to none of them.
void unwinding() {
    static int caught, round;
    for (; round < 20; ++round) {
        try {
            throws(round);
        } catch (const std::runtime_error&) {
            ++caught;
        }
        spin(0.01);
        if (setjmp(jump_target) == 0) {
            jumps(round);
        } else {
            ++caught;
        }
        spin(0.01);
    }
    const long depth = recurse(499) + recurse(499);
    if (rank == 0) std::printf("caught %d, depth %ld\n", caught, depth);
}

void threads(int count) {
    for (int wave = 0; wave < 2; ++wave) {
        std::vector<std::thread> team(3);
        for (std::thread& member : team) {
            member = std::thread([count] {
                for (int round = 0; round < count; ++round) tick();
            });
        }
        for (std::thread& member : team) member.join();
    }
}

void before_mpi(int count) {
    std::thread(idle).join();
    for (int round = 0; round < count; ++round) tick();
}

/// A trap changes it.
std::uint64_t code() {
    return *reinterpret_cast<const volatile std::uint64_t*>(&tick);
}

/// At each of three stages it makes the file ready.N, waits for go.N, and then prints whether tick has a trap.
void staged(int count) {
    const std::uint64_t untouched = code();
    pid_t child = -1;
    for (int stage = 0; stage < 3; ++stage) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) std::fclose(std::fopen(("ready." + std::to_string(stage)).c_str(), "w"));
        wait_for_file(("go." + std::to_string(stage)).c_str());
        for (int round = 0; round < count << stage; ++round) tick();
        // A child that lives on must not keep the traps.
        if (stage == 1) child = fork();
        if (child == 0) _exit(static_cast<int>(sleep(60)));
        std::printf("stage %d rank %d %s\n", stage, rank, code() == untouched ? "untouched" : "trapped");
    }
    if (child > 0) kill(child, SIGKILL);
}

}  // namespace

int main(int argc, char** argv) {
    int provided = 0;
    if (argc > 2 && argv[1] == std::string("early")) before_mpi(std::atoi(argv[2]));
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const std::string which = argc > 1 ? argv[1] : "plain";
    const int count = argc > 2 ? std::atoi(argv[2]) : 1000;
    if (which == "plain" || which == "killed") plain(count);
    if (which == "killed") stuck();
    if (which == "code") std::puts(std::to_string(code()).c_str());
    if (which == "names") names();
    if (which == "unwinding") unwinding();
    if (which == "threads") threads(count);
    if (which == "staged") staged(count);
    for (int round = 0; which == "faults" && round < 10; ++round) touch(20);
    for (int round = 0; which == "pointer" && round < count; ++round) pointer();
    MPI_Finalize();
}
