add_library(mpich_aid MODULE ../testbed/mpich_aid.c)
set_target_properties(mpich_aid PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")

mpianalyze_mpi_program(planted SOURCES planted.c OPTIONS -finstrument-functions)
mpianalyze_mpi_program(planted_plain SOURCES planted.c)
mpianalyze_mpi_program(die SOURCES die.c)
mpianalyze_mpi_program(stalled SOURCES stalled.c)
mpianalyze_mpi_program(counted SOURCES counted.c)
mpianalyze_mpi_program(groups SOURCES groups.c)
mpianalyze_mpi_program(lifetimes SOURCES lifetimes.c LIBRARIES Threads::Threads)
mpianalyze_mpi_program(messages SOURCES messages.c)
mpianalyze_mpi_program(regions SOURCES regions.c OPTIONS -finstrument-functions -I${PROJECT_SOURCE_DIR}/pmpi/include)

add_library(other_mpi SHARED other_mpi.c)
add_executable(other_mpi_user other_mpi_user.c)
target_link_libraries(other_mpi_user PRIVATE other_mpi)
set_target_properties(other_mpi other_mpi_user PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs" RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
mpianalyze_mpi_program(deadlock SOURCES deadlock.c)
