find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Boost REQUIRED COMPONENTS program_options)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(Iconv REQUIRED)
find_package(SQLite3 3.31 REQUIRED)

# add_layer(NAME LIBRARY...) makes the library analyzer-NAME of every source below the folder NAME. It can include its
# own headers and those of the libraries, so an include against the order of the layers does not compile.
function(add_layer name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "/(main|mpi_transport)\\.cpp$")
    add_library(analyzer-${name} STATIC ${sources})
    mpianalyze_expose_headers(analyzer-${name} PUBLIC analyzer/${name})
    mpianalyze_compile_by_folder(analyzer-${name})
    target_link_libraries(analyzer-${name} PUBLIC ${ARGN})
endfunction()

add_layer(base support fmt::fmt Iconv::Iconv Threads::Threads)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
    # Its light header has fmt::format only on request.
    target_compile_definitions(analyzer-base PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
add_layer(model analyzer-base otf2writer)
add_layer(import analyzer-model naming)
add_layer(core analyzer-import clocksync)
add_layer(analyses analyzer-core)
add_layer(export analyzer-analyses)
add_layer(apps analyzer-export probes)

target_link_libraries(analyzer-base PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_link_libraries(analyzer-analyses PRIVATE public_headers Boost::headers SQLite::SQLite3)
target_link_libraries(analyzer-export PRIVATE HDF5::HDF5 Boost::headers)
target_link_libraries(analyzer-apps PRIVATE Boost::program_options)
# The times of a damaged trace can be anything. Their sums may be nonsense, but must not be undefined.
target_compile_options(analyzer-base PUBLIC -fwrapv)
# Its folders are too small to be worth a unit each.
set_target_properties(analyzer-base PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)

target_include_directories(public_headers INTERFACE include)
install(DIRECTORY include/ DESTINATION include)

include(Otf2Records)
mpianalyze_list_otf2_records("${CMAKE_CURRENT_BINARY_DIR}/generated/otf2_records.hpp")
target_include_directories(analyzer-export PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

set(html "${CMAKE_CURRENT_SOURCE_DIR}/export/html")
file(GLOB page_sources CONFIGURE_DEPENDS "${html}/page/*.js" "${html}/page/*.css" "${html}/page/*.html")
add_custom_command(OUTPUT page.cpp
    COMMAND Python3::Interpreter "${html}/embed.py" "${html}/page" page.cpp
    DEPENDS "${html}/embed.py" ${page_sources}
    COMMENT "Embedding the report page"
    VERBATIM)
target_sources(analyzer-export PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/page.cpp")

add_executable(mpianalyze apps/main.cpp)
target_link_libraries(mpianalyze PRIVATE analyzer-apps)
target_compile_definitions(mpianalyze PRIVATE "MPIANALYZE_VERSION=\"${PROJECT_VERSION}\"")
if(TARGET mpirecord-probe-helper)
    add_dependencies(mpianalyze mpirecord-probe-helper)
endif()
install(TARGETS mpianalyze RUNTIME DESTINATION bin)

foreach(mpi IN LISTS MPI_LIBRARIES_FOUND)
    add_library(mpianalyze-${mpi} MODULE base/team/mpi_transport.cpp)
    mpianalyze_expose_headers(mpianalyze-${mpi} PRIVATE analyzer/base)
    target_link_libraries(mpianalyze-${mpi} PRIVATE mpi::${mpi})
    add_dependencies(mpianalyze mpianalyze-${mpi})
    install(TARGETS mpianalyze-${mpi} LIBRARY DESTINATION lib)
endforeach()
