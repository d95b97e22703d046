mpianalyze_module(support file.cpp plugin_file.cpp text.cpp)
target_link_libraries(support PRIVATE ${CMAKE_DL_LIBS})
