add_subdirectory(slurm)
install(DIRECTORY modulefiles DESTINATION share/mpianalyze)
