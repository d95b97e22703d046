mpianalyze_module(support elf_view.cpp file.cpp orphan.cpp own_descriptors.cpp plugin_file.cpp symbol_name.cpp text.cpp)
target_link_libraries(support PRIVATE ${CMAKE_DL_LIBS})
