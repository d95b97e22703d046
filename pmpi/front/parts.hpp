// What the files of libmpirecord.so share. This library is preloaded into shells and launchers too, so it links the C
// library alone and loads nothing until one of its functions is called.
#pragma once

#include <atomic>
#include <cstdint>

namespace pmpi {

/// Where one exported function jumps to. The layout is that of slots.S.
struct Slot {
    std::atomic<void*> target;
    const char* name;
    std::uintptr_t entry;  // of the function that jumps
    void* real;            // the MPI library's function of that name, or null
};

/// Null if it is not the name of an MPI function, or of its profiling twin. One that no mpi.h of the build had gets a
/// slot only if the program's library has it, and it may communicate.
Slot* mpi_slot(const char* name);

/// Loads lib/mpirecord/libmpirecord-PART.so. Null if that fails.
void* load_part(const char* part);

/// A function of the core, which is loaded for it. Null if that fails.
void* core_symbol(const char* name);

template <class Function>
Function* from_core(const char* name) {
    return reinterpret_cast<Function*>(core_symbol(name));
}

/// Catches up with the libraries that the process has loaded.
void follow_loader();
/// Tells the core, if it is there, that more have been loaded.
void announce_libraries();
/// Whether the program or one of its libraries was linked to this one for its MPI functions.
bool is_linked_for_mpi();

/// The first definition in another module than this one, or null.
void* find_other(const char* name);

/// A variable or an internal function of the MPI library, or null. Unlike dlsym, it waits for no constructor.
void* find_in_mpi_library(const char* name);

/// The loader's name for the MPI library whose functions have been redirected, and its soname.
struct MpiLibrary {
    const char* path = nullptr;  // null if there is none
    const char* soname = "";
};
MpiLibrary mpi_library();
/// Which back end serves the library with that handle: openmpi, mpich, abi, or empty. The soname of an Open MPI must
/// end as that of the build did.
const char* family_of(void* library, const char* open_mpi_version);
/// Whether the name is that of a function of MPI, or of an extension, that the analysis would miss.
bool may_communicate(const char* function);

/// Whether MPIRECORD_OPENMP is set. The core reads its value.
bool openmp_may_be_wanted();

}  // namespace pmpi
