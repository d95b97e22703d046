"""A job in which some ranks lack the recorder goes on, with one line that says why there is no trace.

The recorded ranks wait for 10 s, so the jobs run side by side.
"""
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import MPICH_AID, MPIRECORD, MPIS, TESTBED, analyze, launcher, need_root, program, record, run
from printed_trace import recorder_lines

# Leaves out the rank or the node that is named in $0.
CHOOSER = ('case $0 in "$OMPI_COMM_WORLD_RANK$PMI_RANK" | "$(hostname)") ;; *) set -- "$RECORDER" -o run "$@" ;; esac; '
           '"$@" && true')


def on_two_nodes(mpi):
    need_root("make pretend nodes")
    return [TESTBED / "fake-cluster", "--mpi", mpi, "--ranks-per-node", "2", "--env", f"RECORDER={MPIRECORD}",
            *(["--env", f"LD_PRELOAD={MPICH_AID}"] if mpi == "mpich" else []), "--"]


def assert_all_go_on(jobs):
    """Each job is its launcher, whom to leave out, the first rank that this means, a case and the handshake."""
    def run_one(number):
        time.sleep(0.5 * number)  # Open MPI's launchers fail if two make their shared directory at once
        mpi, start, left_out, _, case, way = jobs[number]
        Path(str(number)).mkdir()
        return run(*start, "env", f"MPIRECORD_HANDSHAKE={way}", "sh", "-c", CHOOSER, left_out,
                   program(mpi, "lifetimes"), case, cwd=str(number), env={"RECORDER": str(MPIRECORD)})
    with ThreadPoolExecutor(len(jobs)) as pool:
        for number, job in enumerate(pool.map(run_one, range(len(jobs)))):
            [line] = recorder_lines(job)
            assert line.startswith(f"mpirecord: no trace: rank {jobs[number][3]} runs without the recorder")
            assert line.endswith("The job goes on.") and os.listdir(str(number)) == []


def test_unrecorded_rank():
    assert_all_go_on([
        ("openmpi", launcher("openmpi", 3), 0, 0, "children", "auto"),
        ("openmpi", launcher("openmpi", 3), 2, 2, "children", "directory"),
        ("mpich", launcher("mpich", 3), 0, 0, "children", "directory"),
        ("mpich", launcher("mpich", 2), 1, 1, "session_only", "auto")])


def test_unrecorded_node():
    assert_all_go_on([(mpi, on_two_nodes(mpi), f"node{node}", 2 * node, "children", "auto")
                      for mpi in MPIS for node in (0, 1)])


@pytest.mark.parametrize("way", ["directory", "off"])
def test_other_handshakes_leave_nothing_behind(mpi, way):
    record(mpi, 3, program(mpi, "die"), "ok", flags=["--handshake", way])
    assert analyze()["complete"] and os.listdir() == ["run"]


def test_nodes_need_not_share_a_directory(mpi):
    for node in ("node0", "node1", "run"):
        Path(node).mkdir()
    script = 'mkdir -p "$(hostname)"; exec unshare --mount sh -c \'mount --bind "$(hostname)" run; exec "$@"\' sh "$@"'
    Path("on_node").write_text(script)
    job = run(*on_two_nodes(mpi), "sh", "on_node", MPIRECORD, "-o", "run/trace", program(mpi, "die"), "ok")
    assert "trace written" in job.stderr
    run("cp", "-r", "node0/trace", "node1/trace", "run")
    assert analyze("run/trace")["calls"]["MPI_Allreduce"]["count"] == 8000
