add_subdirectory(completion)
add_subdirectory(man)
add_subdirectory(slurm)
install(DIRECTORY examples modulefiles DESTINATION share/mpianalyze)

mpianalyze_ship_plugin(mpirecord slow-calls examples/plugins/slow_calls.c)
foreach(name focus memory polling storage values)
    mpianalyze_ship_plugin(mpirecord ${name} examples/plugins/${name}.c)
endforeach()
