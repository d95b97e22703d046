// Tells what an MPI library is from what it holds, since vendors name its file as they please.
#include <dlfcn.h>

#include <array>
#include <cstring>
#include <string_view>

#include "pmpi/front/parts.hpp"

namespace pmpi {

const char* family_of(void* library, const char* open_mpi_version) {
    const auto has = [&](const char* name) { return dlsym(library, name) != nullptr; };
    // The standard allows this call at any time. A library without the ABI answers -1, if it has the function at all.
    const Slot* query = mpi_slot("PMPI_Abi_get_version");
    void* const abi_version = query != nullptr ? query->real : dlsym(library, "PMPI_Abi_get_version");
    int major = -1, minor = -1;
    if (abi_version != nullptr) reinterpret_cast<int (*)(int*, int*)>(abi_version)(&major, &minor);

    const std::string_view soname = mpi_library().soname;
    // Only MPICH and its derivatives have the first, which is part of their ABI. That has been fixed since MPICH 3.1,
    // whose soname most of them keep. The second came just after it.
    if (has("MPIR_Dup_fn")) return soname.ends_with(".12") || has("PMPI_Aint_add") ? "mpich" : "";
    // Libraries from a draft of the standard give the same version, but have other values and lack this function.
    if (major == 1) return has("PMPI_Abi_set_fortran_info") ? "abi" : "";
    return has("ompi_mpi_comm_world") && soname.ends_with(open_mpi_version) ? "openmpi" : "";
}

bool may_communicate(const char* function) {
    static constexpr std::array words{"send",       "recv",       "probe",       "bcast",   "gather",   "scatter",
                                      "alltoall",   "reduce",     "scan",        "barrier", "pready",   "_rput",
                                      "_put",       "accumulate", "_read",       "_write",  "comm_dup", "comm_idup",
                                      "comm_split", "from_group", "session_init"};
    if (std::strncmp(function + (*function == 'P' ? 1 : 0), "MPI", 3) != 0) return false;
    // Fortran's functions are in upper case, and call the ones of C.
    if (std::strpbrk(function, "abcdefghijklmnopqrstuvwxyz") == nullptr) return false;
    const char* const name = std::strchr(function, '_');
    if (name == nullptr || (name[-1] != 'I' && name[-1] != 'X') || name[1] == 'T' || std::strstr(name, "_local"))
        return false;
    for (const char* word : words) {
        if (strcasestr(name, word) != nullptr) return true;
    }
    return false;
}

}  // namespace pmpi
