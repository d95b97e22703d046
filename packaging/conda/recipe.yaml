# packaging/build-packages builds this with rattler-build.
package:
  name: mpianalyze
  version: 0.1.0

source:
  path: ../..

build:
  script:
    env:
      # conda-forge has no OTF2, so a static one is linked in.
      OTF2_ROOT: ${{ env.get("OTF2_ROOT") }}
      UNIT_TESTS: ${{ env.get("UNIT_TESTS", default="OFF") }}
      CCACHE_DIR: ${{ env.get("CCACHE_DIR", default="") }}
      CCACHE_COMPILERCHECK: content
    content:
      - >-
        cmake -S . -B build -G Ninja $CMAKE_ARGS -DBUILD_TESTING=$UNIT_TESTS -DMPIANALYZE_BENCHMARKS=OFF
        -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=BOTH -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=BOTH
        -DCMAKE_IGNORE_PATH="/usr/include;/usr/lib;/usr/lib64;/usr/local/include;/usr/local/lib"
        -DOTF2_LIBRARY="$OTF2_ROOT/lib/libotf2.a" -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON
        -DMPIANALYZE_MPI_COMPILERS="$PREFIX/bin/mpicc;$BUILD_PREFIX/bin/mpicc"
      - cmake --build build --parallel $CPU_COUNT -- -k0
      - test $UNIT_TESTS = OFF || ctest --test-dir build --output-on-failure --no-tests=error --label-regex unit
      - cmake --install build --strip

requirements:
  # The two MPI families cannot share an environment. The package needs neither, since it serves the program's own.
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - ccache
    - cmake
    - ninja
    - python
    - openmpi 5.*
  host:
    - mpich 5.*
    - elfutils
    - fmt
    - gtest
    - hdf5 * nompi_*
    - libboost-devel
    - libiconv
    - libsqlite
    - nlohmann_json
    - opencl-headers
    - papi
    - zstd
  ignore_run_exports:
    from_package:
      - gtest
      - mpich
      - openmpi

tests:
  - script:
      - mpirecord --version
      - mpianalyze --version

about:
  summary: Records MPI programs and explains what made them slow
  license: MIT
  license_file: LICENSE
