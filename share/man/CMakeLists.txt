# The pages take their options from the programs, which must be able to run here.
if(CMAKE_CROSSCOMPILING)
    return()
endif()

foreach(page mpianalyze.1 mpirecord.1 mpirecordd.8)
    cmake_path(GET page STEM program)
    string(REGEX MATCH "[0-9]$" section ${page})
    if(TARGET ${program})
        add_custom_command(OUTPUT ${page}
            COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/fill_in.py"
                "${CMAKE_CURRENT_SOURCE_DIR}/${page}.in" $<TARGET_FILE:${program}> ${PROJECT_VERSION} ${page}
            DEPENDS fill_in.py ${page}.in ${program}
            VERBATIM)
        list(APPEND pages ${page})
        install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${page}" DESTINATION share/man/man${section})
    endif()
endforeach()
add_custom_target(man-pages ALL DEPENDS ${pages})
