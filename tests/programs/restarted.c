/* restarted STYLE FIRST LAST: does the steps from FIRST on, with a checkpoint after every third, and is killed after
 * LAST unless that is the job's end. Every run also reads an input file, and writes results and a mesh. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { steps = 14, every = 3, step_us = 40000 };

static int rank;
static char state[1 << 16];

static void transfer(const char* name, const char* mode, size_t bytes) {
    FILE* file = fopen(name, mode);
    if (!file || (*mode == 'r' ? fread(state, 1, bytes, file) : fwrite(state, 1, bytes, file)) != bytes) abort();
    fclose(file);
}

static void checkpoint(const char* style, int step, const char* mode) {
    char name[64];
    if (!strcmp(style, "ranks")) {
        snprintf(name, sizeof name, "state-%d.%d", step, rank);
        transfer(name, mode, sizeof state);
    } else if (!strcmp(style, "alternating") && rank == 0) {
        transfer(step / every % 2 ? "odd" : "even", mode, sizeof state);
    } else if (!strcmp(style, "renamed") && rank == 0) {
        transfer(*mode == 'w' ? "partial" : "state", mode, sizeof state);
        if (*mode == 'w') rename("state", "previous");
        if (*mode == 'w') rename("partial", "state");
    } else if (!strcmp(style, "mpi-io")) {
        MPI_File file;
        const MPI_Offset offset = (MPI_Offset)sizeof state * rank;
        snprintf(name, sizeof name, "state-%d", step);
        MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
        if (*mode == 'w') MPI_File_write_at_all(file, offset, state, sizeof state, MPI_BYTE, MPI_STATUS_IGNORE);
        if (*mode == 'r') MPI_File_read_at_all(file, offset, state, sizeof state, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_File_close(&file);
    }
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int first = atoi(argv[2]), last = atoi(argv[3]);
    transfer("input", "r", 1);
    if (rank == 0) transfer("mesh", first == 0 ? "w" : "r", sizeof state / 4);
    if (first > 0) checkpoint(argv[1], first, "r");
    for (int step = first + 1; step <= last; step++) {
        usleep(step_us);
        MPI_Barrier(MPI_COMM_WORLD);
        if (step % every == 0) checkpoint(argv[1], step, "w");
        if (rank == 0) transfer("results", "a", 100);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (last < steps) raise(SIGKILL);
    return MPI_Finalize();
}
