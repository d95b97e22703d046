mpianalyze_module(otf2writer names.cpp)
target_link_libraries(otf2writer PUBLIC support OTF2::OTF2)
