add_subdirectory(completion)
add_subdirectory(man)
add_subdirectory(slurm)
install(DIRECTORY examples modulefiles DESTINATION share/mpianalyze)
# mpianalyze finds the example patterns by their names, in the build folder too.
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/mpianalyze")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/examples" "${CMAKE_CURRENT_BINARY_DIR}/mpianalyze/examples" SYMBOLIC)

mpianalyze_ship_plugin(mpirecord slow-calls examples/plugins/slow_calls.c)
foreach(name focus memory polling storage values)
    mpianalyze_ship_plugin(mpirecord ${name} examples/plugins/${name}.c)
endforeach()
mpianalyze_ship_plugin(mpianalyze trend examples/plugins/trend.c)
