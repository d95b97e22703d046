mpianalyze_module(otf2writer
    archive.cpp
    catalog.cpp
    definition_log.cpp
    definitions.cpp
    directory.cpp
    encoder.cpp
    event_file.cpp
    global_definitions.cpp
    journal.cpp
    library_variables.cpp
    merger.cpp
    merger_probes.cpp
    names.cpp
    recovery.cpp
    salvage.cpp
    status.cpp)
target_link_libraries(otf2writer PUBLIC support OTF2::OTF2)
