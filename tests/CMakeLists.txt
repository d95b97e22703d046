add_subdirectory(unit)
if(MPIANALYZE_FUZZ)
    add_subdirectory(fuzz)
endif()
# A sanitizer's run-time library cannot be preloaded into other people's programs.
if(NOT MPIANALYZE_SANITIZE)
    add_subdirectory(programs)
    add_subdirectory(system)
endif()
