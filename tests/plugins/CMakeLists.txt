# A project of its own, which tests/system/test_plugins.py builds against an installed prefix.
cmake_minimum_required(VERSION 3.16)
project(test-plugins C CXX)

find_package(mpianalyze 0.1 REQUIRED)

mpianalyze_add_plugin(dump ../released/plugin-1/dump.c)
mpianalyze_add_plugin(unruly unruly.cpp)

add_executable(linked linked.c)
target_link_libraries(linked PRIVATE mpianalyze::mpirecord)
