mpianalyze_module(support file.cpp text.cpp)
