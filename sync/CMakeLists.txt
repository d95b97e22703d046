mpianalyze_module(clocksync bounds.cpp corridor.cpp estimate.cpp fit.cpp graph.cpp inequalities.cpp
    pairs.cpp repair.cpp slack.cpp time_map.cpp)
if(MPIANALYZE_SANITIZE)
    target_compile_options(clocksync PRIVATE -O1)  # without it, the tests take longer than the build
endif()
