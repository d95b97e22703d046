/* Looks for MPI's functions in every way that a program can, and prints which it finds. If it is given the name of a
 * library and `global` or `local`, it loads that one and makes 10 barriers through its handle, as Julia and ctypes do.
 * It needs no mpi.h, and may be linked to an MPI library or not. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NAMES(X) X(MPI_Init) X(PMPI_Send) X(MPI_Isend_c) X(PMPI_Session_init) X(MPI_Comm_c2f) X(ompt_start_tool)
#define DECLARE(name) __attribute__((weak)) int name(void);
NAMES(DECLARE)

static void look(const char* when, void* library) {
#define PRINT(name)                                                                                 \
    printf("%s %s: weak %d default %d next %d program %d handle %d\n", when, #name, (name) != NULL, \
           dlsym(RTLD_DEFAULT, #name) != NULL, dlsym(RTLD_NEXT, #name) != NULL,                     \
           dlsym(dlopen(NULL, RTLD_LAZY), #name) != NULL, library != NULL && dlsym(library, #name) != NULL);
    NAMES(PRINT)
}

int main(int argc, char** argv) {
    look("start", NULL);
    if (argc < 3) return 0;
    /* Programs try a library first, and another may be loaded where it was. */
    dlclose(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL));
    void* library = dlopen(argv[1], RTLD_NOW | (strcmp(argv[2], "global") == 0 ? RTLD_GLOBAL : RTLD_LOCAL));
    look("loaded", library);
    Dl_info place;
    dladdr(dlsym(library, "MPI_Init"), &place);
    printf("MPI_Init is in %s\n", place.dli_fname);
    int started = 1;
    ((int (*)(int*))dlsym(library, "MPI_Initialized"))(&started);
    look("asked", library);
    ((int (*)(int*, char***))dlsym(library, "MPI_Init"))(NULL, NULL);
    look("started", library);
    int (*finalized)(int*) = (int (*)(int*))dlsym(library, "MPI_Finalized");
    if (dlsym(library, "no_such_function") != NULL) return 1;
    finalized(&started);
    printf("the error is kept: %d\n", dlerror() != NULL);
    const uintptr_t mpich_world = 0x44000000, open_mpi_world = (uintptr_t)dlsym(library, "ompi_mpi_comm_world");
    for (int i = 0; i < 10; i++) {
        ((int (*)(uintptr_t))dlsym(library, i % 2 == 0 ? "MPI_Barrier" : "PMPI_Barrier"))(
            open_mpi_world != 0 ? open_mpi_world : mpich_world);
    }
    return started + ((int (*)(void))dlsym(library, "MPI_Finalize"))();
}
