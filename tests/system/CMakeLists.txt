# Debian's Python modules belong to the system's interpreter, which need not be first on the PATH.
find_program(MPIANALYZE_TEST_PYTHON python3 HINTS /usr/bin)

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
    cmake_path(GET suite STEM name)
    string(REGEX REPLACE "^test_" "system." name "${name}")
    add_test(NAME ${name} COMMAND "${MPIANALYZE_TEST_PYTHON}" -B -m pytest -q -rs "${suite}")
    set_tests_properties(${name} PROPERTIES
        LABELS system RUN_SERIAL ON TIMEOUT 1200 ENVIRONMENT "MPIANALYZE_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
