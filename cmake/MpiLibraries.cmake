# Finds every MPI library, where CMake's FindMPI finds one. For each family in MPI_LIBRARIES_FOUND
# (openmpi, mpich) it defines the target mpi::<family> and the variable MPI_<family>_COMPILER.

set(MPIANALYZE_MPI_COMPILERS "${MPI_C_COMPILER};mpicc;mpicc.openmpi;mpicc.mpich" CACHE STRING
    "MPI compiler wrappers to build for; the first of each family is used")

function(mpianalyze_add_mpi compiler)
    # Both families print their command line for -show.
    execute_process(COMMAND "${compiler}" -show OUTPUT_VARIABLE shown RESULT_VARIABLE failed ERROR_QUIET)
    if(failed)
        return()
    endif()
    separate_arguments(words UNIX_COMMAND "${shown}")
    foreach(word IN LISTS words)
        if(word MATCHES "^-I(.+)")
            list(APPEND includes "${CMAKE_MATCH_1}")
        elseif(word MATCHES "^-L(.+)")
            list(APPEND directories "${CMAKE_MATCH_1}")
        elseif(word MATCHES "^-l(mpi.*)")
            list(APPEND names "${CMAKE_MATCH_1}")
        endif()
    endforeach()
    find_file(header mpi.h PATHS ${includes} NO_DEFAULT_PATH NO_CACHE)
    if(NOT header OR NOT names)
        return()
    endif()
    find_library(library NAMES ${names} HINTS ${directories} NAMES_PER_DIR NO_CMAKE_PATH
        NO_CMAKE_ENVIRONMENT_PATH NO_CACHE)
    file(STRINGS "${header}" mark REGEX "^#define +(OPEN_MPI|MPICH_VERSION)[ \t]")
    if(mark MATCHES OPEN_MPI)
        set(family openmpi)
    elseif(mark MATCHES MPICH)
        set(family mpich)
    else()
        message(STATUS "Skipping ${compiler}: neither Open MPI nor derived from MPICH")
        return()
    endif()
    if(NOT library OR TARGET mpi::${family})
        return()
    endif()
    add_library(mpi::${family} SHARED IMPORTED GLOBAL)
    set_target_properties(mpi::${family} PROPERTIES
        IMPORTED_LOCATION "${library}"
        INTERFACE_INCLUDE_DIRECTORIES "${includes}"
        INTERFACE_COMPILE_DEFINITIONS "OMPI_SKIP_MPICXX;MPICH_SKIP_MPICXX")
    message(STATUS "Found MPI (${family}): ${library}")
    set(MPI_${family}_COMPILER "${compiler}" PARENT_SCOPE)
    set(MPI_LIBRARIES_FOUND ${MPI_LIBRARIES_FOUND} ${family} PARENT_SCOPE)
endfunction()

set(MPI_LIBRARIES_FOUND "")
foreach(name IN LISTS MPIANALYZE_MPI_COMPILERS)
    unset(wrapper)
    if(name)
        find_program(wrapper "${name}" NO_CACHE)
    endif()
    if(wrapper)
        mpianalyze_add_mpi("${wrapper}")
    endif()
endforeach()
if(NOT MPI_LIBRARIES_FOUND)
    message(WARNING "No Open MPI or MPICH was found, so nothing can be recorded. "
        "Put mpicc on the PATH, or set MPIANALYZE_MPI_COMPILERS.")
endif()
