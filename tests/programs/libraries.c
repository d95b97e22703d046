/* usage: libraries FILE...  Loads each library, and calls its function `step`. */
#include <dlfcn.h>

#include "cases.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    for (int at = 1; at < argc; ++at) {
        void* library = dlopen(argv[at], RTLD_NOW);
        void (*step)(void) = NULL;
        CHECK(library != NULL);
        *(void**)&step = dlsym(library, "step");
        step();
    }
    return MPI_Finalize();
}
