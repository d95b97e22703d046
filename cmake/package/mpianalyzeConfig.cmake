# find_package(mpianalyze) gives:
#
#   mpianalyze::headers                      <mpirecord/...> and <mpianalyze/...>, which need no library
#   mpianalyze::mpirecord                    libmpirecord.so, for a program that is to be recorded whenever it runs
#   mpianalyze_add_plugin(NAME SOURCE...)    builds NAME.so, a plugin of the recorder or of the analyzer

# Where /lib is a link to /usr/lib, the package can be found under either.
get_filename_component(_mpianalyze_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_mpianalyze_prefix "${_mpianalyze_prefix}/../../.." ABSOLUTE)

if(NOT TARGET mpianalyze::headers)
    add_library(mpianalyze::headers INTERFACE IMPORTED)
    set_target_properties(mpianalyze::headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_mpianalyze_prefix}/include")

    add_library(mpianalyze::mpirecord SHARED IMPORTED)
    set_target_properties(mpianalyze::mpirecord PROPERTIES
        IMPORTED_LOCATION "${_mpianalyze_prefix}/lib/libmpirecord.so"
        IMPORTED_SONAME libmpirecord.so
        INTERFACE_LINK_LIBRARIES mpianalyze::headers)
endif()
unset(_mpianalyze_prefix)

include("${CMAKE_CURRENT_LIST_DIR}/mpianalyzePlugin.cmake")
