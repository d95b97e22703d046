# Debian's Python looks here below /usr, whatever its version. The package finds the program from its own place.
set(folder lib/python3/dist-packages/mpianalyze)
foreach(name __init__.py py.typed)
    configure_file(mpianalyze/${name} "${PROJECT_BINARY_DIR}/${folder}/${name}" COPYONLY)
    install(FILES mpianalyze/${name} DESTINATION ${folder})
endforeach()
