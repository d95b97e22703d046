// Prints in every way, and makes rank 1 wait for rank 0 between two lines.
//   printing            the lines of test_logs.py
//   printing killed     rank 0 is killed while its lines are still in stdio's buffer
//   printing many N     N lines on each rank
#include <mpi.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>

namespace {

void write_text(int descriptor, const std::string& text) {
    if (write(descriptor, text.data(), text.size()) < 0) std::abort();
}

void print_in_every_way() {
    std::printf("printf %d and %s\n", 42, "more");
    std::puts("puts");
    for (const char letter : std::string("putchar\n")) std::putchar(letter);
    std::cout << "cout " << 1.5 << '\n';
    std::fprintf(stderr, "stderr %d\n", 7);
    std::thread([] { std::fputs("from a thread\n", stdout); }).join();
    std::printf("</script><img src=x onerror=alert(1)> \033[31m \xff\n");
    std::fflush(stdout);
    write_text(STDOUT_FILENO, "write, ");
    std::string first = "and wri", second = "tev\r\n";
    const std::array<iovec, 2> pieces{{{first.data(), first.size()}, {second.data(), second.size()}}};
    if (writev(STDOUT_FILENO, pieces.data(), pieces.size()) < 0) std::abort();
}

}  // namespace

int main(int argc, char** argv) {
    static std::array<char, 4096> buffer;
    write_text(STDERR_FILENO, "before MPI_Init\n");
    MPI_Init(&argc, &argv);
    std::setvbuf(stdout, buffer.data(), _IOFBF, buffer.size());
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const std::string mode = argc > 1 ? argv[1] : "";
    if (mode == "many") {
        for (int line = 0, count = std::atoi(argv[2]); line < count; ++line)
            std::printf("rank %d has come to line %d of its output\n", rank, line);
    } else if (rank == 0) {
        print_in_every_way();
        std::printf("solving\n");
        usleep(300'000);
        std::printf("solved\n");
        if (mode == "killed") raise(SIGKILL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
