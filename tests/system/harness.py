"""Launches real MPI jobs and the built programs. Each test runs in a scratch directory of its own."""
import fcntl
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from other_mpis import OTHER_MPIS

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MPIANALYZE_BUILD", SOURCE / "build"))
TESTBED = SOURCE / "tests/testbed"
MPIRECORD = BUILD / "bin/mpirecord"
MPIANALYZE = BUILD / "bin/mpianalyze"
LIBRARY = BUILD / "lib/libmpirecord.so"
MPICH_AID = BUILD / "programs/mpich_aid.so"
MPIS = os.environ.get("MPIANALYZE_TEST_MPIS", "openmpi mpich").split()


def need(condition, reason):
    if not condition:
        pytest.skip(reason)


def need_root(purpose):
    need(os.geteuid() == 0, f"needs root to {purpose}")


def need_program(name):
    need(shutil.which(name), f"{name} is not installed; scripts/install-deps installs it")


def program(mpi, name):
    """A program from tests/programs or benchmarks, built for that MPI library."""
    if mpi in OTHER_MPIS:
        return built_for_other(mpi, name)
    need((BUILD / "programs" / mpi).is_dir(), f"{mpi} was not found at build time")
    return BUILD / "programs" / mpi / name


def built_for_other(mpi, name):
    source, target = SOURCE / f"tests/programs/{name}.c", BUILD / "other-mpis" / mpi / name
    if not target.exists() or target.stat().st_mtime < source.stat().st_mtime:
        target.parent.mkdir(parents=True, exist_ok=True)
        instrumented = ["-finstrument-functions"] if name in ("planted", "regions") else []
        run("gcc", "-g", "-O1", "-w", *instrumented, f"-I{SOURCE}/pmpi/include", source, "-o", target,
            *OTHER_MPIS[mpi].flags())
    return target


def run(*command, status=0, env=None, timeout=120, **options):
    """Runs a command under timeout(1), and checks its exit status unless `status` is None."""
    words = ["timeout", "--kill-after=5", str(timeout), *map(str, command)]
    result = subprocess.run(words, env={**os.environ, **(env or {})}, capture_output=True, text=True,
                            errors="backslashreplace", stdin=subprocess.DEVNULL, **options)
    assert result.returncode != 124, f"timed out: {words}\n{result.stdout}{result.stderr}"
    assert status in (None, result.returncode), f"status {result.returncode}: {words}\n{result.stdout}{result.stderr}"
    return result


def launcher(mpi, ranks):
    """The words that start `ranks` ranks, which may be more than there are cores."""
    if mpi in OTHER_MPIS:
        return OTHER_MPIS[mpi].launcher(ranks)
    mpirun = shutil.which(f"mpirun.{mpi}") or "mpirun"
    if mpi == "mpich":
        return [mpirun, "-n", str(ranks), "-genv", "LD_PRELOAD", str(MPICH_AID)]
    return [mpirun, "-n", str(ranks), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
            "--mca", "mpi_yield_when_idle", "1", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"]


def launch(mpi, ranks, *command, **options):
    return run(*launcher(mpi, ranks), *command, **options)


def record(mpi, ranks, *command, output="run", flags=(), **options):
    """Records a job into `output`, and returns the finished process."""
    return launch(mpi, ranks, MPIRECORD, "-o", output, *flags, *command, **options)


def settled_names(trace="run"):
    """The file of a recording's names, once the keeper has ended."""
    [path] = {path.stat().st_ino: path for path in Path(trace).glob("trace*/names")}.values()
    with path.open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
    return path


def analyze(trace="run", *flags, **options):
    """The JSON report."""
    return json.loads(run(MPIANALYZE, trace, "--json", "-", *flags, **options).stdout)


def unwrapped(text, lines=None):
    """The text, or its first lines, as one line: where a report wraps depends on the width of its figures."""
    return " ".join(" ".join(text.splitlines()[:lines]).split())


def report_text(*arguments):
    return unwrapped(run(MPIANALYZE, *arguments).stdout)


def first_screen(trace="run"):
    return unwrapped(run(MPIANALYZE, trace).stdout, 25)


def compiler(mpi, name="mpicc"):
    return shutil.which(f"{name}.{mpi}") or name
