file(GLOB page_sources CONFIGURE_DEPENDS page/*.js page/*.css page/*.html)
add_custom_command(OUTPUT page.cpp
    COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/embed.py" "${CMAKE_CURRENT_SOURCE_DIR}/page" page.cpp
    DEPENDS embed.py ${page_sources}
    COMMENT "Embedding the report page"
    VERBATIM)

add_library(analyzer-html STATIC
    detail.cpp
    html.cpp
    lanes.cpp
    places.cpp
    plots.cpp
    tracks.cpp
    "${CMAKE_CURRENT_BINARY_DIR}/page.cpp")
mpianalyze_compile_by_folder(analyzer-html)
target_link_libraries(analyzer-html PUBLIC analyzer)
