mpianalyze_module(probes calls.cpp helper.cpp mappings.cpp names.cpp plan.cpp requests.cpp spec.cpp)
target_link_libraries(probes PUBLIC support)

find_path(ZYDIS_INCLUDE_DIR Zydis/Encoder.h)  # came with version 4
find_library(ZYDIS_LIBRARY Zydis)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR NOT ZYDIS_INCLUDE_DIR OR NOT ZYDIS_LIBRARY)
    message(WARNING "Dynamic probes are not built. They need x86-64, and libzydis-dev of version 4.")
    return()
endif()

add_library(probes-code STATIC code.cpp)
target_include_directories(probes-code SYSTEM PRIVATE "${ZYDIS_INCLUDE_DIR}")
target_link_libraries(probes-code PUBLIC probes PRIVATE "${ZYDIS_LIBRARY}")

add_executable(mpirecord-probe-helper helper/binary.cpp helper/choice.cpp helper/main.cpp helper/sites.cpp)
mpianalyze_compile_by_folder(mpirecord-probe-helper)
target_link_libraries(mpirecord-probe-helper PRIVATE probes-code DW::DW ELF::ELF)
set_target_properties(mpirecord-probe-helper PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/mpirecord")
install(TARGETS mpirecord-probe-helper RUNTIME DESTINATION lib/mpirecord)
