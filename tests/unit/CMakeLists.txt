find_package(GTest REQUIRED)

# mpianalyze_unit_tests(MODULE LIBRARY...) builds the sources in the folder MODULE as one test program.
function(mpianalyze_unit_tests module)
    file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${module}/*.cpp")
    add_executable(${module}-tests ${sources})
    # Tests take longer to optimize than to run.
    target_compile_options(${module}-tests PRIVATE -O0)
    target_link_libraries(${module}-tests PRIVATE ${ARGN} GTest::gtest_main Threads::Threads)
    set_target_properties(${module}-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    add_dependencies(unit-tests ${module}-tests)
    add_test(NAME unit.${module} COMMAND ${module}-tests --gtest_brief=1)
    set_tests_properties(unit.${module} PROPERTIES LABELS unit TIMEOUT 600)
    if(DEFINED ENV{CI})
        set_tests_properties(unit.${module} PROPERTIES FAIL_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
    endif()
endfunction()

add_custom_target(unit-tests)

mpianalyze_unit_tests(support support)
mpianalyze_unit_tests(sync clocksync)
target_include_directories(sync-tests PRIVATE "${PROJECT_SOURCE_DIR}/benchmarks")
mpianalyze_unit_tests(kernelbridge kernelbridge)
if(TARGET kernelbridge-daemon)
    mpianalyze_unit_tests(mpirecordd kernelbridge-daemon)
endif()
mpianalyze_unit_tests(analyzer analyzer)
