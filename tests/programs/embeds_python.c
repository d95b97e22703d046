/* usage: embeds_python LIBPYTHON CODE. Loads Python after MPI has started, and calls MPI again after it has ended. */
#include <dlfcn.h>
#include <mpi.h>

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    void* python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!python) return 1;
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    const int status = ((int (*)(const char*))dlsym(python, "PyRun_SimpleString"))(argv[2]);
    MPI_Barrier(MPI_COMM_WORLD);
    ((void (*)(void))dlsym(python, "Py_Finalize"))();
    dlclose(python);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return status;
}
