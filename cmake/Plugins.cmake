# The CMake package that plugins are built with, and the plugins that are shipped, which are built in the same way.

include(CMakePackageConfigHelpers)
include("${CMAKE_CURRENT_LIST_DIR}/package/mpianalyzePlugin.cmake")

# A plugin that built against one release builds against all later ones.
write_basic_package_version_file(mpianalyzeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
    cmake/package/mpianalyzeConfig.cmake
    cmake/package/mpianalyzePlugin.cmake
    "${PROJECT_BINARY_DIR}/mpianalyzeConfigVersion.cmake"
    DESTINATION lib/cmake/mpianalyze)

add_library(public_headers INTERFACE)
target_include_directories(public_headers INTERFACE "${PROJECT_SOURCE_DIR}/pmpi/include")
add_library(mpianalyze::headers ALIAS public_headers)

# mpianalyze_ship_plugin(PROGRAM NAME SOURCE...) builds lib/PROGRAM/plugins/NAME.so, which PROGRAM (mpirecord or
# mpianalyze) finds by its bare name. The target is plugin-NAME.
function(mpianalyze_ship_plugin program name)
    mpianalyze_add_plugin(plugin-${name} ${ARGN})
    set_target_properties(plugin-${name} PROPERTIES
        OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/${program}/plugins")
    install(TARGETS plugin-${name} LIBRARY DESTINATION lib/${program}/plugins)
    add_dependencies(${program} plugin-${name})
endfunction()
