# Libraries that more than one module uses. A module finds the others itself.

find_package(Threads REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# mpianalyze_find_library(TARGET HEADER h NAMES n... PACKAGE p [HINTS prefix...]) defines an imported
# target from CMAKE_PREFIX_PATH, <TARGET>_ROOT or the system's directories.
function(mpianalyze_find_library target)
    cmake_parse_arguments(ARG "" "HEADER;PACKAGE" "NAMES;HINTS" ${ARGN})
    set(hints ${${target}_ROOT} $ENV{${target}_ROOT} ${ARG_HINTS})
    find_path(${target}_INCLUDE_DIR ${ARG_HEADER} HINTS ${hints} ENV CPATH PATH_SUFFIXES include)
    find_library(${target}_LIBRARY NAMES ${ARG_NAMES} HINTS ${hints} PATH_SUFFIXES lib lib64)
    if(NOT ${target}_INCLUDE_DIR OR NOT ${target}_LIBRARY)
        message(FATAL_ERROR "${target} was not found. Install ${ARG_PACKAGE} (scripts/install-deps does), "
            "or add its prefix to CMAKE_PREFIX_PATH.")
    endif()
    add_library(${target}::${target} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(${target}::${target} PROPERTIES
        IMPORTED_LOCATION "${${target}_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${${target}_INCLUDE_DIR}")
endfunction()

find_program(OTF2_CONFIG otf2-config)
if(OTF2_CONFIG)
    cmake_path(GET OTF2_CONFIG PARENT_PATH otf2_bin)
    cmake_path(GET otf2_bin PARENT_PATH otf2_prefix)
endif()
mpianalyze_find_library(OTF2 HEADER otf2/otf2.h NAMES otf2 open-trace-format2 open_trace_format2
    PACKAGE libopen-trace-format2-dev HINTS ${otf2_prefix})
mpianalyze_find_library(DW HEADER elfutils/libdwfl.h NAMES dw PACKAGE libdw-dev)
mpianalyze_find_library(ELF HEADER gelf.h NAMES elf PACKAGE libelf-dev)
mpianalyze_find_library(ZSTD HEADER zstd.h NAMES zstd PACKAGE libzstd-dev)
# A static OTF2 needs it.
set_property(TARGET OTF2::OTF2 PROPERTY INTERFACE_LINK_LIBRARIES m)

# Before glibc 2.34, parts of the C library are libraries of their own, and some system calls have no wrappers.
include(CheckFunctionExists)
check_function_exists(closefrom HAS_CLOSEFROM)
if(NOT HAS_CLOSEFROM)
    add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-include${PROJECT_SOURCE_DIR}/cmake/old_glibc.h>")
    link_libraries(dl pthread rt util)
    add_link_options(LINKER:--as-needed)
endif()
