# libmpirecord.so (front/) loads lib/mpirecord/libmpirecord-<mpi>.so (mpi/), which links libmpirecord-core.so (core/).

# The front must not load a C++ library, and the loader calls into it before a sanitizer's runtime has started.
mpianalyze_module(pmpi_base base/loaded_module.cpp base/own_stack.cpp base/switch_stack.S)
target_compile_options(pmpi_base PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions> -fno-sanitize=all)

# The core and the sources. A new folder is picked up by itself.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/pmpi/(base|front|launcher|mpi|vendors)/[^/]+$|/(tied_tasks|main)\\.cpp$")
add_library(pmpi_core OBJECT ${sources} libc/vfork.S)
mpianalyze_compile_by_folder(pmpi_core)
target_link_libraries(pmpi_core PUBLIC pmpi_base kernelbridge otf2writer Threads::Threads ${CMAKE_DL_LIBS})

add_executable(mpirecord-courier courier/courier.cpp courier/main.cpp)
mpianalyze_compile_by_folder(mpirecord-courier)
target_link_libraries(mpirecord-courier PRIVATE pmpi_base probes otf2writer)
set_target_properties(mpirecord-courier PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/mpirecord")
install(TARGETS mpirecord-courier RUNTIME DESTINATION lib/mpirecord)

add_executable(mpirecord launcher/main.cpp launcher/processes.cpp launcher/supervisor.cpp)
mpianalyze_compile_by_folder(mpirecord)
target_link_libraries(mpirecord PRIVATE pmpi_core)
target_compile_definitions(mpirecord PRIVATE MPIANALYZE_VERSION="${PROJECT_VERSION}")
add_dependencies(mpirecord mpirecord-keeper mpirecord-courier)
if(TARGET mpirecord-probe-helper)
    add_dependencies(mpirecord mpirecord-probe-helper)
endif()

# With a C++ library of its own, the recorder calls no operator new of the program's, and does not mind an older
# libstdc++ in the process.
include(CheckLinkerFlag)
if(NOT MPIANALYZE_SANITIZE)
    check_linker_flag(CXX -static-libstdc++ HAS_STATIC_LIBSTDCXX)
endif()
add_library(pmpi_heap OBJECT base/heap.cpp)

# A part of the recorder exports only what exports.map in `folder` lists, and stays loaded. It is bound at once, since
# lazy binding takes kilobytes of the program's stack.
function(mpianalyze_recorder_part target folder)
    set(exports "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,nodelete,-z,now LINKER:--as-needed)
    set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}")
    if(folder STREQUAL front)
        install(TARGETS ${target} LIBRARY DESTINATION lib)
    else()
        set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/mpirecord")
        target_link_options(${target} PRIVATE $<$<BOOL:${HAS_STATIC_LIBSTDCXX}>:-static-libstdc++> LINKER:--gc-sections)
        if(HAS_STATIC_LIBSTDCXX)
            target_link_libraries(${target} PRIVATE pmpi_heap)
        endif()
        install(TARGETS ${target} LIBRARY DESTINATION lib/mpirecord)
    endif()
    add_dependencies(mpirecord ${target})
endfunction()

add_library(mpirecord-core SHARED)
target_link_libraries(mpirecord-core PRIVATE pmpi_core)
target_link_options(mpirecord-core PRIVATE LINKER:-Bsymbolic-functions)
mpianalyze_recorder_part(mpirecord-core core)

add_library(mpirecord-tied MODULE openmp/tied_tasks.cpp)
target_compile_options(mpirecord-tied PRIVATE -O2 -fno-sanitize=all)
target_link_libraries(mpirecord-tied PRIVATE ${CMAKE_DL_LIBS})
mpianalyze_recorder_part(mpirecord-tied openmp)

# For --gpu. A vendor's library loads its module, which links nothing of the vendor's.
function(mpianalyze_vendor name)
    add_library(mpirecord-${name} MODULE ${ARGN})
    target_include_directories(mpirecord-${name} PRIVATE $<TARGET_PROPERTY:pmpi_core,INCLUDE_DIRECTORIES>)
    target_link_libraries(mpirecord-${name} PRIVATE mpirecord-core ${CMAKE_DL_LIBS})
    mpianalyze_compile_by_folder(mpirecord-${name})
    mpianalyze_recorder_part(mpirecord-${name} vendors)
endfunction()

mpianalyze_vendor(nvtx vendors/nvtx.cpp)
if(OPENCL_LAYER_INCLUDE_DIR)
    mpianalyze_vendor(opencl vendors/opencl.cpp vendors/opencl_queues.cpp)
    target_include_directories(mpirecord-opencl SYSTEM PRIVATE "${OPENCL_LAYER_INCLUDE_DIR}")
endif()
if(CUPTI_INCLUDE_DIRS)
    mpianalyze_vendor(cuda vendors/cuda.cpp vendors/cuda_calls.cpp)
    target_include_directories(mpirecord-cuda SYSTEM PRIVATE ${CUPTI_INCLUDE_DIRS})
    target_compile_definitions(mpirecord-cuda PRIVATE "PMPI_CUDA_TOOLKIT=\"${CUDA_TOOLKIT}\"")
endif()

set(generator "${CMAKE_CURRENT_SOURCE_DIR}/generator/generate.py")
set(generator_sources "${generator}" "${CMAKE_CURRENT_SOURCE_DIR}/generator/calls.py")
set(back_ends "")
file(GLOB back_end CONFIGURE_DEPENDS mpi/*.cpp)

# Makes libmpirecord-NAME.so for the types of the header `own`. It wraps the functions of all `headers` that fit them.
function(mpianalyze_back_end mpi own includes definitions)
    set(generated "${CMAKE_CURRENT_BINARY_DIR}/${mpi}")
    file(MAKE_DIRECTORY "${generated}")
    add_custom_command(OUTPUT "${generated}/wrappers.cpp" "${generated}/real_functions.hpp"
        COMMAND Python3::Interpreter -B "${generator}" wrappers "${generated}" "${own}" ${headers}
        DEPENDS ${generator_sources} "${own}" ${headers} mpi-headers
        VERBATIM)

    # It links no MPI, so that it serves any library with the same ABI, whatever that one's file is called.
    add_library(mpirecord-${mpi} MODULE "${generated}/wrappers.cpp" ${back_end})
    target_include_directories(mpirecord-${mpi} PRIVATE $<TARGET_PROPERTY:pmpi_core,INCLUDE_DIRECTORIES>)
    target_include_directories(mpirecord-${mpi} SYSTEM PRIVATE "${generated}" ${includes})
    target_compile_definitions(mpirecord-${mpi} PRIVATE ${definitions})
    target_link_libraries(mpirecord-${mpi} PRIVATE mpirecord-core)
    # This also lets the wrappers inline the files that every message passes through.
    mpianalyze_compile_by_folder(mpirecord-${mpi})
    set_source_files_properties("${generated}/wrappers.cpp" PROPERTIES UNITY_GROUP mpi)
    # Packing a record's fields into vectors takes more instructions than storing them.
    target_compile_options(mpirecord-${mpi} PRIVATE -fno-tree-vectorize -fno-tree-slp-vectorize)
    mpianalyze_recorder_part(mpirecord-${mpi} mpi)
endfunction()

foreach(mpi IN LISTS MPI_LIBRARIES_FOUND)
    get_target_property(includes mpi::${mpi} INTERFACE_INCLUDE_DIRECTORIES)
    find_file(${mpi}_HEADER mpi.h PATHS ${includes} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
    list(TRANSFORM includes PREPEND -I OUTPUT_VARIABLE include_flags)
    add_custom_command(OUTPUT ${mpi}.i
        COMMAND "${CMAKE_C_COMPILER}" -E -P ${include_flags} -x c "${${mpi}_HEADER}" -o ${mpi}.i
        DEPENDS "${${mpi}_HEADER}"
        VERBATIM)
    list(APPEND headers "${CMAKE_CURRENT_BINARY_DIR}/${mpi}.i")
endforeach()
add_custom_target(mpi-headers DEPENDS ${headers})

if(MPI_LIBRARIES_FOUND)
    mpianalyze_back_end(abi "${CMAKE_CURRENT_SOURCE_DIR}/mpi/abi/mpi.h" "${CMAKE_CURRENT_SOURCE_DIR}/mpi/abi" "")
endif()
foreach(mpi IN LISTS MPI_LIBRARIES_FOUND)
    get_target_property(includes mpi::${mpi} INTERFACE_INCLUDE_DIRECTORIES)
    get_target_property(definitions mpi::${mpi} INTERFACE_COMPILE_DEFINITIONS)
    mpianalyze_back_end(${mpi} "${CMAKE_CURRENT_BINARY_DIR}/${mpi}.i" "${includes}" "${definitions}")

    get_target_property(library mpi::${mpi} IMPORTED_LOCATION)
    execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${library}" OUTPUT_VARIABLE dump COMMAND_ERROR_IS_FATAL ANY)
    if(NOT dump MATCHES "SONAME +([^ \n]+(\\.[0-9]+))\n")
        message(FATAL_ERROR "${library} is not a shared library with a version in its soname.")
    endif()
    set(soname "${CMAKE_MATCH_1}")
    set(abi_version "${CMAKE_MATCH_2}")
    file(REAL_PATH "${library}" library)
    cmake_path(REPLACE_FILENAME library "${soname}")
    string(APPEND back_ends "{\"${mpi}\", \"${abi_version}\", \"${library}\"},\n")
endforeach()

file(CONFIGURE OUTPUT back_ends.inc CONTENT "${back_ends}")
add_custom_command(OUTPUT mpi_exports.inc
    COMMAND Python3::Interpreter -B "${generator}" exports mpi_exports.inc ${headers}
    DEPENDS ${generator_sources} ${headers} mpi-headers
    VERBATIM)
add_library(mpirecord-front SHARED front/families.cpp front/front.cpp front/interposition.cpp front/openmp.cpp front/slots.S mpi_exports.inc)
set_source_files_properties(front/slots.S PROPERTIES OBJECT_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/mpi_exports.inc")
mpianalyze_expose_headers(mpirecord-front PRIVATE)
target_include_directories(mpirecord-front PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(mpirecord-front INTERFACE include)
target_compile_options(mpirecord-front PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions> -fno-sanitize=all)
target_link_libraries(mpirecord-front PRIVATE pmpi_base ${CMAKE_DL_LIBS})
set_target_properties(mpirecord-front PROPERTIES OUTPUT_NAME mpirecord)
foreach(mpi IN LISTS MPI_LIBRARIES_FOUND)
    add_dependencies(mpirecord-front mpirecord-${mpi})
endforeach()
mpianalyze_recorder_part(mpirecord-front front)

install(TARGETS mpirecord RUNTIME DESTINATION bin)
install(DIRECTORY include/ DESTINATION include)
