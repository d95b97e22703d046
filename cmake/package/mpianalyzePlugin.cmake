# mpianalyze_add_plugin(NAME SOURCE...) builds NAME.so, which exports its entry points and nothing else.
function(mpianalyze_add_plugin name)
    add_library(${name} MODULE ${ARGN})
    target_link_libraries(${name} PRIVATE mpianalyze::headers)
    set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
endfunction()
