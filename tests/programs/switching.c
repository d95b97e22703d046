// Between two barriers, sleeps 50 times and moves 20 times between the first two CPUs that it may use.
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    int cpus[2] = {0, 0};
    for (int cpu = 0, found = 0; cpu < CPU_SETSIZE && found < 2; ++cpu) {
        if (CPU_ISSET(cpu, &allowed)) cpus[found++] = cpu;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int count = 0; count < 50; ++count) usleep(1000);
    for (int count = 0; count <= 20; ++count) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpus[count % 2], &one);
        sched_setaffinity(0, sizeof one, &one);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
