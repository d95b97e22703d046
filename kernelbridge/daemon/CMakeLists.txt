find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(DAEMON_LIBRARIES QUIET IMPORTED_TARGET GLOBAL libtracefs libtraceevent libcap)
endif()
if(NOT DAEMON_LIBRARIES_FOUND)
    message(WARNING "mpirecordd is not built, so the privileged kernel classes will be missing. "
        "It needs pkg-config, libtracefs-dev, libtraceevent-dev and libcap-dev.")
    return()
endif()

find_package(Boost REQUIRED COMPONENTS program_options)

add_library(kernelbridge-daemon STATIC
    access.cpp attribution.cpp node_events.cpp options.cpp prober.cpp server.cpp thread_sources.cpp tracefs_format.c
    tracepoints.cpp)
mpianalyze_compile_by_folder(kernelbridge-daemon)
target_link_libraries(kernelbridge-daemon
    PUBLIC kernelbridge PRIVATE Boost::program_options PkgConfig::DAEMON_LIBRARIES Threads::Threads)
if(TARGET probes-code)
    target_link_libraries(kernelbridge-daemon PRIVATE probes-code)
    set_property(SOURCE prober.cpp PROPERTY COMPILE_DEFINITIONS MPIANALYZE_PROBES)
endif()
if(MPIANALYZE_SANITIZE)
    set_property(SOURCE prober.cpp APPEND PROPERTY COMPILE_DEFINITIONS MPIANALYZE_SANITIZED)
endif()

add_executable(mpirecordd main.cpp)
target_link_libraries(mpirecordd PRIVATE kernelbridge-daemon PkgConfig::DAEMON_LIBRARIES)
set_target_properties(mpirecordd PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/sbin"
    INSTALL_RPATH "")
install(TARGETS mpirecordd DESTINATION sbin)
