add_library(mpich_aid MODULE ../testbed/mpich_aid.c)
set_target_properties(mpich_aid PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")

mpianalyze_mpi_program(planted SOURCES planted.c OPTIONS -finstrument-functions)
mpianalyze_mpi_program(planted_plain SOURCES planted.c)
mpianalyze_mpi_program(die SOURCES die.c)
mpianalyze_mpi_program(stalled SOURCES stalled.c)
