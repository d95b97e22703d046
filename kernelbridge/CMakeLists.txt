mpianalyze_module(kernelbridge check.cpp classes.cpp counters.cpp daemon_client.cpp decoder.cpp
    generic_events.cpp papi_counters.cpp perf.cpp protocol.cpp sample_bursts.cpp sampler.cpp tcp_streams.cpp thread_events.cpp uprobes.cpp)
target_link_libraries(kernelbridge PUBLIC probes support PRIVATE ${CMAKE_DL_LIBS})

# PAPI is loaded when counters are asked for, by its soname or else from where it was at build time.
mpianalyze_find_library(PAPI HEADER papi.h NAMES papi PACKAGE libpapi-dev HINTS $ENV{PAPI_DIR})
file(REAL_PATH "${PAPI_LIBRARY}" papi_path)
execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${papi_path}" OUTPUT_VARIABLE papi_headers ERROR_QUIET)
set(papi_soname libpapi.so)
if(papi_headers MATCHES "SONAME +([^ \n]+)")
    set(papi_soname "${CMAKE_MATCH_1}")
endif()
target_include_directories(kernelbridge SYSTEM PRIVATE "${PAPI_INCLUDE_DIR}")
set_property(SOURCE papi_counters.cpp PROPERTY COMPILE_DEFINITIONS
    MPIANALYZE_PAPI_SONAME="${papi_soname}" MPIANALYZE_PAPI_PATH="${papi_path}")

# The names of system calls come from this architecture's header.
execute_process(COMMAND "${CMAKE_C_COMPILER}" -dM -E -include sys/syscall.h -x c /dev/null
    OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define SYS_[a-z0-9_]+" system_calls "${macros}")
list(SORT system_calls)
list(TRANSFORM system_calls REPLACE "#define SYS_(.+)" "{SYS_\\1, \"\\1\"},")
list(JOIN system_calls "\n" system_calls)
file(CONFIGURE OUTPUT system_call_names.inc CONTENT "${system_calls}\n")
target_include_directories(kernelbridge PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

add_subdirectory(daemon)
