# Copy this folder to start a plugin of your own:
#
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#     mpirun -n 4 mpirecord --plugin build/memory.so:every=50ms ./app
cmake_minimum_required(VERSION 3.16)
project(example-plugins C)

find_package(mpianalyze REQUIRED)

mpianalyze_add_plugin(slow-calls slow_calls.c)
mpianalyze_add_plugin(memory memory.c)
mpianalyze_add_plugin(focus focus.c)
mpianalyze_add_plugin(values values.c)
mpianalyze_add_plugin(polling polling.c)
mpianalyze_add_plugin(storage storage.c)
mpianalyze_add_plugin(trend trend.c)  # of the analyzer: mpianalyze run --plugin build/trend.so
