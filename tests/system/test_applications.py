"""Debian's own MPI programs, unmodified, give the same results with and without the recorder."""
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import MPIANALYZE, analyze, launch, need, need_program, record, run
from printed_trace import PrintedTrace

MELT = ["lmp", "-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none"]


def assert_all_matched(at_least):
    report = analyze()
    assert report["complete"]
    assert report["messages"]["matched"] >= at_least
    assert report["messages"]["unmatched_sends"] == report["messages"]["unmatched_receives"] == 0
    assert run("otf2-print", "-Werror", "--silent", "run/trace.otf2").stderr == ""
    return report


def test_lammps_is_named_down_to_its_pair_function():
    need_program("lmp")
    otf2 = pytest.importorskip("otf2")
    record("openmpi", 2, *MELT, flags=["--papi", "perf::TASK-CLOCK"])
    report = assert_all_matched(2112)
    functions = report["critical_path"]["per_function"]
    assert "PairLJCut::compute" in max(functions, key=functions.get)
    assert "PairLJCut::compute" in run(MPIANALYZE, "run/trace.otf2").stdout
    assert report["counters"]["perf::TASK-CLOCK"]["total"] > 1e7
    assert any(event.text.startswith('Parameter: "kernel:page_fault"') for event in PrintedTrace().events)
    with otf2.reader.open("run/trace.otf2") as trace:
        assert sum(1 for _ in trace.events) == report["events"]


def test_lammps_on_four_ranks():
    need_program("lmp")

    def thermodynamics(job):
        return re.search(r"^ *Step.*?(?=^Loop time)", job.stdout, re.S | re.M)[0]
    assert thermodynamics(record("openmpi", 4, *MELT)) == thermodynamics(launch("openmpi", 4, *MELT))
    assert assert_all_matched(8448)["messages"]["matched"] == 8448


def test_hpcc():
    need_program("hpcc")
    # One 200 x 200 problem on a 2 x 2 grid. hpcc reads a value from the start of each line.
    values = "title|title|HPL.out|8|1|200|1|40|0|1|2|2|16.0|1|2|1|4|1|2|1|1|1|1|1|1|2|64|0|0|1|8|unused|0|0|0|0"
    Path("hpccinf.txt").write_text(values.replace("|", "\n") + "\n")

    def results():
        text = Path("hpccoutf.txt").read_text()
        Path("hpccoutf.txt").unlink()
        return re.findall(r"^(?:Success|HPL_N|HPL_Anorm1|MPIRandomAccess_Errors|PTRANS_residual)=.*", text, re.M)
    launch("openmpi", 4, "hpcc")
    plain = results()
    record("openmpi", 4, "hpcc")
    assert results() == plain and "Success=1" in plain
    assert_all_matched(1000)


def test_scalapack(mpi):
    programs = list(Path("/usr/lib").glob(f"*/scalapack/{mpi}-tests/xdlu"))
    need(programs, "scalapack-mpi-test is not installed")
    shutil.copy(programs[0].with_name("LU.dat"), ".")

    def checks(job):
        return re.findall(r"^WALL((?: +\d+){7}).* (PASSED|FAILED)", job.stdout, re.M)
    plain = checks(launch(mpi, 4, programs[0]))
    assert checks(record(mpi, 4, programs[0])) == plain and len(plain) > 100
    assert_all_matched(1000)


def test_mpi4py():
    need(run(sys.executable, "-c", "import mpi4py", status=None).returncode == 0, "python3-mpi4py is not installed")
    script = """
from mpi4py import MPI
world = MPI.COMM_WORLD
if world.rank == 0:
    world.send({"a": 1}, dest=1)
    world.isend(list(range(100)), dest=1).wait()
else:
    print(world.recv(source=0), sum(world.recv()))
assert world.allreduce(world.rank) == 1
"""
    command = sys.executable, "-c", script
    assert record("openmpi", 2, *command).stdout == launch("openmpi", 2, *command).stdout == "{'a': 1} 4950\n"
    assert assert_all_matched(2)["calls"]["MPI_Mrecv"]["count"] == 2
