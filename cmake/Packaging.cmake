# `cpack` in the build folder makes a tarball, and a .deb where Debian's tools are installed.

install(FILES LICENSE README.md DESTINATION share/doc/mpianalyze)
install(DIRECTORY docs DESTINATION share/doc/mpianalyze)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The mpianalyze authors")
set(CPACK_PACKAGE_DESCRIPTION "mpirecord traces an unmodified MPI program together with kernel events.
mpianalyze finds its critical path and says what made it slow.")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_STRIP_FILES ON)

find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION devel)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${PROJECT_BINARY_DIR}/lib/mpirecord")
    # PAPI and libomp are loaded on demand, so no binary names them.
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "papi-tools, libomp5, openmpi-bin | mpich")
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3-pandas")
endif()
include(CPack)
