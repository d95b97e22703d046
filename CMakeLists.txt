cmake_minimum_required(VERSION 3.22)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
    # With a base directory, checkouts in different places share one cache.
    set(CMAKE_CXX_COMPILER_LAUNCHER
        env "CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 CCACHE_SLOPPINESS=locale
        "${CCACHE_PROGRAM}")
endif()

project(mpianalyze VERSION 0.1.0 LANGUAGES C CXX ASM
    DESCRIPTION "Records MPI programs and explains what made them slow")

option(BUILD_TESTING "Build the tests" OFF)
option(MPIANALYZE_BENCHMARKS "Build the programs that benchmarks/ runs" ${BUILD_TESTING})
option(MPIANALYZE_WERROR "Treat compiler warnings as errors" OFF)
option(MPIANALYZE_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)
set(MPIANALYZE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Modules)
include(Dependencies)
include(Gpu)
include(MpiLibraries)
include(Plugins)

add_subdirectory(support)
add_subdirectory(otf2writer)
add_subdirectory(naming)
add_subdirectory(probes)
add_subdirectory(kernelbridge)
add_subdirectory(pmpi)
add_subdirectory(sync)
add_subdirectory(analyzer)
add_subdirectory(python)
add_subdirectory(share)
if(MPIANALYZE_BENCHMARKS)
    add_subdirectory(benchmarks)
endif()
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
include(Packaging)
