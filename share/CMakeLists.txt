add_subdirectory(slurm)
install(DIRECTORY modulefiles DESTINATION share/mpianalyze)
install(DIRECTORY examples DESTINATION share/mpianalyze)
