mpianalyze_module(clocksync bounds.cpp corridor.cpp estimate.cpp fit.cpp graph.cpp inequalities.cpp
    pairs.cpp repair.cpp slack.cpp time_map.cpp)
