mpianalyze_mpi_program(bench SOURCES bench.c OPTIONS -O2)

add_executable(clock-accuracy clock_accuracy.cpp)
target_link_libraries(clock-accuracy PRIVATE clocksync)
set_target_properties(clock-accuracy PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")

foreach(kind halo stress)
    add_executable(${kind}-trace ${kind}_trace.cpp)
    target_link_libraries(${kind}-trace PRIVATE OTF2::OTF2)
    set_target_properties(${kind}-trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
endforeach()
mpianalyze_mpi_program(footprint SOURCES footprint.c OPTIONS -O2)

add_executable(encoding encoding.cpp)
target_link_libraries(encoding PRIVATE otf2writer)
set_target_properties(encoding PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")

mpianalyze_mpi_program(in_situ SOURCES in_situ.c OPTIONS -O2)
mpianalyze_mpi_program(whatif SOURCES whatif.c OPTIONS -O2 "-I${PROJECT_SOURCE_DIR}/pmpi/include")
mpianalyze_mpi_program(rewritten SOURCES rewritten.c OPTIONS -O2)
mpianalyze_mpi_program(hits SOURCES hits.c OPTIONS -O2)
mpianalyze_mpi_program(locks SOURCES locks.c OPTIONS -O2 LIBRARIES Threads::Threads)
