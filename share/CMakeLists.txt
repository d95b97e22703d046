add_subdirectory(slurm)
install(DIRECTORY examples modulefiles DESTINATION share/mpianalyze)
install(DIRECTORY examples DESTINATION share/mpianalyze)
