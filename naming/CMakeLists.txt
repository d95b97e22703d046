mpianalyze_module(naming
    archive_names.cpp binary.cpp build_id.cpp debug_info.cpp files.cpp keeper.cpp names_file.cpp readable_name.cpp
    unwind_table.cpp)
target_link_libraries(naming PUBLIC otf2writer PRIVATE DW::DW ELF::ELF ${CMAKE_DL_LIBS})

add_executable(mpirecord-keeper keeper/holdings.cpp keeper/main.cpp keeper/strings.cpp)
mpianalyze_compile_by_folder(mpirecord-keeper)
target_link_libraries(mpirecord-keeper PRIVATE naming Threads::Threads)
set_target_properties(mpirecord-keeper PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/mpirecord")
install(TARGETS mpirecord-keeper RUNTIME DESTINATION lib/mpirecord)
