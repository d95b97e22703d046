# mpianalyze_module(NAME SOURCE...) declares the static library of the current top-level folder.
#
# Headers are included as "folder/header.hpp". The include path holds a link to that folder alone,
# so including a module that a target does not link fails to compile.
function(mpianalyze_module name)
    add_library(${name} STATIC ${ARGN})
    mpianalyze_expose_headers(${name} PUBLIC)
    mpianalyze_compile_by_folder(${name})
endfunction()

# Compiles a target's C++ files of one folder as one unit, which takes half the time: they instantiate the same
# templates. So the names in their unnamed namespaces must differ. Files with settings of their own stay apart.
function(mpianalyze_compile_by_folder target)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source IN LISTS sources)
        cmake_path(ABSOLUTE_PATH source)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(GET folder FILENAME folder)
        set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder})
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endfunction()

# mpianalyze_expose_headers(TARGET SCOPE [FOLDER]) lets a target include the headers of one folder, given from the
# project's root. The default is the current top-level folder.
function(mpianalyze_expose_headers target scope)
    file(RELATIVE_PATH path "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
    string(REGEX MATCH "^[^/]+" folder "${path}")
    if(ARGN)
        set(folder ${ARGN})
    endif()
    string(REPLACE "/" "-" name "${folder}")
    set(root "${PROJECT_BINARY_DIR}/modules/${name}")
    get_filename_component(parent "${root}/${folder}" DIRECTORY)
    file(MAKE_DIRECTORY "${parent}")
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${root}/${folder}" SYMBOLIC)
    target_include_directories(${target} ${scope} "${root}")
endfunction()

# mpianalyze_mpi_program(NAME SOURCES ... [OPTIONS ...] [LIBRARIES ...]) builds an MPI program for
# tests or benchmarks once per MPI library, as programs/<mpi>/NAME.
function(mpianalyze_mpi_program name)
    cmake_parse_arguments(ARG "" "" "SOURCES;OPTIONS;LIBRARIES" ${ARGN})
    foreach(mpi IN LISTS MPI_LIBRARIES_FOUND)
        add_executable(${name}-${mpi} ${ARG_SOURCES})
        target_compile_options(${name}-${mpi} PRIVATE -g -O1 ${ARG_OPTIONS})
        # GCC takes MPICH's MPI_STATUSES_IGNORE for an array of no elements.
        target_compile_options(${name}-${mpi} PRIVATE $<$<COMPILE_LANG_AND_ID:C,GNU>:-Wno-stringop-overflow>)
        target_link_libraries(${name}-${mpi} PRIVATE ${ARG_LIBRARIES} mpi::${mpi})
        set_target_properties(${name}-${mpi} PROPERTIES
            OUTPUT_NAME ${name}
            RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs/${mpi}")
    endforeach()
endfunction()
