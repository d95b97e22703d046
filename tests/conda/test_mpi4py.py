"""mpi4py 4 uses a newer MPI function wherever its symbol exists. scripts/test-mpi4py sets these tests up."""
import os
import re
from pathlib import Path

import pytest

from harness import MPIRECORD, MPIS, analyze, run

TESTS = Path(os.environ["MPI4PY_TESTS"])
EVERYTHING = "MPI4PY_ALL" in os.environ
FEW = "test_p2p_obj|test_request|test_session|test_comm"
# Each of their tests starts new interpreters, which are not recorded.
SPAWNING = r"test_(spawn|util_pool)\.py"
SETTINGS = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_mpi_yield_when_idle": "1",
            "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo",
            "OMPI_MCA_btl_tcp_if_include": "lo", "UCX_NET_DEVICES": "lo"}

pytestmark = pytest.mark.parametrize("mpi", MPIS)


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def launch_python(mpi, ranks, prefix, *arguments, **options):
    tree = Path(os.environ["MPIANALYZE_CONDA"]) / mpi / "bin"
    return run(tree / "mpiexec", "-n", ranks, *prefix, tree / "python", *arguments,
               env={**SETTINGS, "PATH": f"{tree}:{os.environ['PATH']}"}, **options)


def test_ring_of_objects(mpi):
    script = """
from mpi4py import MPI
world = MPI.COMM_WORLD
token = world.rank
for _ in range(11):
    token = world.sendrecv(token, (world.rank + 1) % world.size)
assert token == 1 - world.rank
"""
    launch_python(mpi, 2, [MPIRECORD, "-o", "run"], "-c", script)
    report = analyze()
    assert report["complete"] and report["messages"]["matched"] == 22


@pytest.mark.parametrize("ranks", [1, 2] if EVERYTHING else [2])
def test_own_suite_gives_the_same_results(mpi, ranks):
    modules = ["-e", SPAWNING] if EVERYTHING else ["-i", rf"\b({FEW})\.py"]

    def results(*recorder):
        to_files = ["sh", "-c", 'exec "$@" 2>"log.$OMPI_COMM_WORLD_RANK$PMI_RANK"', "sh"]
        job = launch_python(mpi, ranks, [*to_files, *recorder], TESTS / "main.py", "--verbose", *modules,
                            status=None, timeout=600)
        logs = [Path(f"log.{rank}").read_text() for rank in range(ranks)]
        verdict = r"^test\w* (\(.*?\)).*?(ok|skipped|FAIL|ERROR|expected failure|unexpected success)\b"
        return job.returncode, [re.findall(verdict, log, re.M | re.S) for log in logs]
    status, plain = results()
    print(mpi, ranks, status, {word: [verdict for _, verdict in plain[0]].count(word) for _, word in plain[0]})
    assert len(plain[0]) > (1000 if EVERYTHING else 100)
    assert results(MPIRECORD, "-o", "run") == (status, plain)
    assert analyze()["events"] > 1000
