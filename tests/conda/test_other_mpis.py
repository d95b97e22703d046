"""One build serves MPI libraries that it has never seen. scripts/test-mpis sets these tests up."""
import os
import re
from pathlib import Path

import pytest

from harness import MPIRECORD, MPIS, SOURCE, analyze, launch, program, record, run
from other_mpis import CONDA, OTHER_MPIS

each_mpi = pytest.mark.parametrize("mpi", MPIS)


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@each_mpi
def test_a_late_sender_is_found(mpi):
    record(mpi, 2, program(mpi, "planted"), "late_sender")
    report = analyze()
    assert report["complete"] and report["messages"]["matched"] > 0 == report["messages"]["unmatched_sends"]
    assert any("extra_work" in finding["where"] for finding in report["findings"])


@pytest.mark.parametrize("mpi", [mpi for mpi in MPIS if mpi != "mpich5-abi"])
def test_mpi4py_is_recorded_at_its_lines(mpi):
    Path("ring.py").write_text("""from mpi4py import MPI
world = MPI.COMM_WORLD
token = world.rank
for _ in range(11):
    token = world.sendrecv(token, (world.rank + 1) % world.size)
assert token == 1 - world.rank
print(MPI.Get_library_version()[:20])
""")
    job = record(mpi, 2, OTHER_MPIS[mpi].prefix / "bin/python", "ring.py")
    assert mpi.rstrip("5") in job.stdout.lower().replace(" ", "")
    report = analyze()
    assert report["complete"] and report["messages"]["matched"] == 22
    assert "ring.py" in str(report)


def test_intels_layer_for_64_bit_integers():
    # Its mpif.h is not in the package, and the values of handles are MPICH's.
    Path("wide.f90").write_text("""program wide
integer, parameter :: world = int(z'44000000'), doubles = int(z'4c00081f')
integer :: rank, error, status(5)
double precision :: values(3) = 7
call MPI_Init(error)
call MPI_Comm_rank(world, rank, error)
if (rank == 0) call MPI_Send(values, 3, doubles, 1, 5, world, error)
if (rank == 1) call MPI_Recv(values, 3, doubles, 0, 5, world, status, error)
if (rank == 1) print '(I0)', status(4)
call MPI_Finalize(error)
end program
""")
    run("gfortran", "-g", "-fdefault-integer-8", "wide.f90", "-o", "wide",
        f"-L{CONDA}/intel/lib", "-lmpi_ilp64", "-Wl,--no-as-needed", *OTHER_MPIS["intel"].flags(fortran=True))
    assert record("intel", 2, "./wide").stdout == "5\n"
    report = analyze()
    assert (report["messages"]["matched"], report["messages"]["bytes"]) == (1, 24)
    assert "wide.f90:8" in str(report)


def test_constants_of_the_standard_abi_are_those_of_mpichs_header():
    header = SOURCE / "pmpi/mpi/abi/mpi.h"
    names = sorted(set(re.findall(r"\b(MPI_[A-Z_0-9]+)(?= =| reinterpret_cast)", header.read_text())))
    assert len(names) > 50
    values = [*names, *(f"sizeof({name})" for name in ["MPI_Status", "MPI_Aint", "MPI_Count", "MPI_Offset"])]
    lines = "".join(f'printf("{value} %ld\\n", (long){value});' for value in values)
    Path("values.cpp").write_text(f"#include <cstdio>\nint main() {{ {lines} }}")

    def printed(included):
        run("g++", "-include", included, "values.cpp", "-o", "values")
        return run("./values").stdout
    assert printed(header) == printed(CONDA / "mpich/include/mpi_abi.h")


@pytest.fixture
def newer():
    """Two messages by calls that every library has, and two by one that came with MPI 4."""
    Path("newer.c").write_text("""#include <mpi.h>
int main(void) {
    int rank, got = 0;
    MPI_Request request;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Sendrecv_replace(&got, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Isendrecv(&rank, 1, MPI_INT, 1 - rank, 1, &got, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return got != 1 - rank;
}""")
    run("gcc", "newer.c", "-o", "newer", *OTHER_MPIS["openmpi5"].flags())
    return "./newer"


def test_open_mpi_5_gets_the_functions_that_the_build_saw_in_mpich(newer):
    record("openmpi5", 2, newer)
    report = analyze()
    assert report["complete"] and report["messages"]["matched"] == 4


def test_a_build_that_saw_only_open_mpi_4_says_what_it_misses(newer):
    old = Path(os.environ["MPIANALYZE_OLD_BUILD"]) / "bin" / MPIRECORD.name
    job = launch("openmpi5", 2, old, "-o", "run", newer)
    assert job.stderr.count("the trace is incomplete. The program calls MPI_Isendrecv") == 1
    report = analyze(status=None)
    assert not report["complete"] and report["messages"]["matched"] == 2
    assert any("MPI_Isendrecv" in anomaly["message"] for anomaly in report["anomalies"])


def test_a_library_under_crays_name_is_known_by_what_it_holds():
    mpich, name = OTHER_MPIS["mpich5"], "libmpi_gnu_123.so.12"
    run("patchelf", "--set-soname", name, "--set-rpath", mpich.prefix / "lib", "--output", name,
        mpich.prefix / "lib/libmpi.so.12")
    run("patchelf", "--replace-needed", "libmpi.so.12", name, "--output", "planted", program("mpich5", "planted"))
    Path("planted").chmod(0o755)
    record("mpich5", 2, "./planted", "late_sender", env={"LD_LIBRARY_PATH": "."})
    report = analyze()
    assert report["complete"] and report["messages"]["matched"] > 0
