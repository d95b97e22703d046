/* Functions, sections and pauses. Built with -finstrument-functions, and not linked to the recorder. */
#include <mpi.h>
#include <mpirecord/sections.h>
#include <setjmp.h>

#define REGION __attribute__((noinline))

static volatile int sink;
static jmp_buf escape;

REGION static void early(void) {
    sink++;
}

REGION static void open_section(void) {
    MPIRECORD_SECTION_BEGIN("solve <a> \"b\"");
}

REGION static void never_returns(void) {
    longjmp(escape, 1);
}

REGION static void jumps(void) {
    if (setjmp(escape) == 0) never_returns();
}

REGION static void recurse(int depth) {
    if (depth > 0) recurse(depth - 1);
    sink++;
}

REGION static void unseen(void) {
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
    for (int i = 0; i < 20000; i++) early();
    MPI_Init(&argc, &argv);
    open_section();
    MPI_Barrier(MPI_COMM_WORLD);
    MPIRECORD_SECTION_END("solve <a> \"b\"");
    jumps();
    recurse(1000);
    MPI_Pcontrol(0);
    unseen();
    MPI_Pcontrol(1);
    sink = (int)MPI_Wtime();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
