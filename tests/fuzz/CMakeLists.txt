# mpianalyze_fuzzer(NAME LIBRARY...) builds NAME.cpp and gives it a short, seeded run as a test.
function(mpianalyze_fuzzer name)
    add_executable(fuzz-${name} ${name}.cpp)
    target_link_libraries(fuzz-${name} PRIVATE ${ARGN})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz-${name})
    add_test(NAME fuzz.${name} COMMAND fuzz-${name} -seed=1 -max_total_time=8 -timeout=10 -verbosity=0)
    set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz)
endfunction()

add_custom_target(fuzzers)
mpianalyze_fuzzer(perf_records kernelbridge)
mpianalyze_fuzzer(journal otf2writer)
mpianalyze_fuzzer(settings pmpi_settings)
