find_package(GTest REQUIRED)

# mpianalyze_unit_tests(MODULE LIBRARY...) builds the sources in the folder MODULE as one test program.
function(mpianalyze_unit_tests module)
    file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${module}/*.cpp")
    add_executable(${module}-tests ${sources})
    mpianalyze_compile_by_folder(${module}-tests)
    # Tests take longer to optimize than to run.
    target_compile_options(${module}-tests PRIVATE -O0)
    target_link_libraries(${module}-tests PRIVATE ${ARGN} GTest::gtest_main Threads::Threads)
    set_target_properties(${module}-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    add_dependencies(unit-tests ${module}-tests)
    # In two halves, so that the longest program does not leave a core idle.
    foreach(half 0 1)
        set(test unit.${module}.${half})
        add_test(NAME ${test} COMMAND ${module}-tests --gtest_brief=1)
        set_tests_properties(${test} PROPERTIES
            LABELS unit TIMEOUT 600 ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${half};DEBUGINFOD_URLS=")
        if(DEFINED ENV{CI})
            set_tests_properties(${test} PROPERTIES FAIL_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
        endif()
    endforeach()
endfunction()

add_custom_target(unit-tests)

mpianalyze_unit_tests(analyzer analyzer-apps)
target_compile_definitions(analyzer-tests PRIVATE "SOURCE_DIRECTORY=\"${PROJECT_SOURCE_DIR}\"")
set_tests_properties(unit.analyzer.0 unit.analyzer.1 PROPERTIES COST 100)  # so they start first
mpianalyze_unit_tests(kernelbridge kernelbridge)
mpianalyze_unit_tests(otf2writer otf2writer)
mpianalyze_unit_tests(pmpi pmpi_core)
if(MPIANALYZE_SANITIZE STREQUAL thread)
    return()  # the rest start no threads
endif()
mpianalyze_unit_tests(naming naming)
target_compile_options(naming-tests PRIVATE -g)
mpianalyze_unit_tests(support support)
mpianalyze_unit_tests(sync clocksync)
target_include_directories(sync-tests PRIVATE "${PROJECT_SOURCE_DIR}/benchmarks")
mpianalyze_unit_tests(probes probes)
if(TARGET kernelbridge-daemon)
    mpianalyze_unit_tests(mpirecordd kernelbridge-daemon)
endif()
