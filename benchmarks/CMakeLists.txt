mpianalyze_mpi_program(bench SOURCES bench.c OPTIONS -O2)
