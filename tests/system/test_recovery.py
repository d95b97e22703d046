"""However a job ends, every finished call is in the trace that mpianalyze recovers."""
import contextlib
import hashlib
import os
import random
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from harness import MPIANALYZE, MPIRECORD, SOURCE, analyze, launcher, need_root, program, record, run
from printed_trace import PrintedTrace


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@contextlib.contextmanager
def started(*command):
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as job:
        try:
            yield job
        finally:
            job.terminate()


def progress(rank):
    """The finished calls and the process id that the program `counted` has stored."""
    path = Path(f"count.{rank}")
    return struct.unpack("qq", path.read_bytes().ljust(16, b"\0")) if path.exists() else (0, 0)


def fingerprints(directory):
    """Of all but the names, which recovery adds to."""
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in Path(directory).rglob("*")
            if path.is_file() and path.name != "names"}


def killed_job(mpi="mpich"):
    record(mpi, 2, program(mpi, "die"), "kill", status=None)
    assert not Path("run/trace.otf2").exists()


@pytest.mark.parametrize("way, ending", [("abort", "aborted"), ("kill", "killed"), ("term", "killed"),
                                         ("segv", "killed"), ("exit", "exited")])
def test_five_ways_to_die(mpi, way, ending):
    record(mpi, 2, program(mpi, "die"), way, status=None)
    report = analyze()
    assert not report["complete"]
    assert report["calls"]["MPI_Allreduce"]["count"] == 4000
    trace = PrintedTrace()
    assert len(trace.of("MPI_COLLECTIVE_END", rank=1)) == 2000
    assert trace.properties("ENDING")[1] == (1, ending)


def test_kills_at_random_instants_lose_no_finished_call():
    """The rank spends most of its time in the recorder, so many kills fall inside a record, a merge or a write."""
    chance = random.Random(2026)
    for _ in range(200):
        with started(MPIRECORD, "-o", "run", program("mpich", "counted"), 10**12) as job:
            wait_until(lambda: progress(0)[1] != 0)
            time.sleep(chance.uniform(0, 0.02))
            job.kill()
        finished = progress(0)[0]
        report = analyze()
        # The call that was under way is there too, if it had got as far as its first record.
        assert report["calls"].get("MPI_Sendrecv_replace", {"count": 0})["count"] - finished in (0, 1)
        assert report["messages"]["matched"] - finished in (0, 1)
        assert run("otf2-print", "-Werror", "--silent", "run/trace.otf2").stderr == ""
        shutil.rmtree("run")
        os.remove("count.0")


def test_killing_one_rank_of_a_job(mpi):
    with started(*launcher(mpi, 2), MPIRECORD, "-o", "run", program(mpi, "counted"), 10**12) as job:
        wait_until(lambda: progress(1)[0] > 5000)
        os.kill(progress(1)[1], signal.SIGKILL)
        job.wait(60)
    assert analyze()["messages"]["matched"] - progress(0)[0] - progress(1)[0] in (0, 1, 2)


def test_deadlock_is_named_with_its_source_lines(mpi):
    with started(*launcher(mpi, 2), MPIRECORD, "-o", "run", program(mpi, "messages"), "deadlock"):
        wait_until(lambda: Path("stuck0").exists() and Path("stuck1").exists())
        time.sleep(0.5)
    report = run(MPIANALYZE, "run").stdout
    source = (SOURCE / "tests/programs/messages.c").read_text().splitlines()
    assert "deadlock" in report.lower() and "Costly communication" not in report
    for call in ("if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 5,", "if (rank == 1) MPI_Wait("):
        [line] = [number for number, text in enumerate(source, 1) if call in text]
        assert f"messages.c:{line}" in report


def test_running_job_is_left_alone():
    with started(MPIRECORD, "-o", "run", program("mpich", "counted"), 10**12) as job:
        wait_until(lambda: progress(0)[0] > 1000)
        job.send_signal(signal.SIGSTOP)
        try:
            snapshot = analyze()
        finally:
            Path("stop").touch()
            names = os.listdir("run")
            job.send_signal(signal.SIGCONT)
        assert job.wait(60) == 0
    assert names == ["trace.journal"]
    assert not snapshot["complete"] and snapshot["messages"]["matched"] > 1000
    report = analyze()
    assert report["complete"] and report["messages"]["matched"] == progress(0)[0]


def test_recovery_can_be_interrupted_and_repeated_and_keeps_its_input():
    killed_job()
    before = fingerprints("run")
    shutil.copytree("run", "copy")
    expected = analyze("copy")["calls"]
    chance = random.Random(4)
    for _ in range(30):
        with started(MPIANALYZE, "run") as recovery:
            wait_until(lambda: recovery.poll() is not None or len(os.listdir("run")) > 1)
            time.sleep(chance.uniform(0, 0.004))
            recovery.kill()
        Path("run/trace.otf2").unlink(missing_ok=True)
    assert analyze("run/trace.otf2")["calls"] == analyze()["calls"] == expected
    assert before == fingerprints("run/trace.journal")
    assert sorted(os.listdir("run")) == ["trace", "trace.def", "trace.journal", "trace.otf2"]


def test_read_only_directory_is_recovered_elsewhere():
    need_root("mount a directory read-only")
    killed_job()
    Path("scratch").mkdir()
    run("unshare", "--mount", "sh", "-ec", f"mount --bind -o ro run run; {MPIANALYZE} run --json report.json",
        env={"TMPDIR": str(Path("scratch").resolve())})
    assert os.listdir("run") == ["trace.journal"] and os.listdir("scratch") == []
    assert "MPI_Allreduce" in Path("report.json").read_text()


def test_file_that_cannot_be_read_now_does_not_settle_the_trace():
    killed_job()
    ring = Path("run/trace.journal/0.0.ring")
    ring.rename("aside")
    ring.symlink_to(ring.name)  # a loop, which fails to open even for root
    assert analyze()["calls"]["MPI_Allreduce"]["count"] == 2000
    Path("aside").replace(ring)
    assert analyze()["calls"]["MPI_Allreduce"]["count"] == 4000


@pytest.mark.parametrize("file", ["0.defs", "0.0.ring"])
@pytest.mark.parametrize("damage", ["removed", "cut", "overwritten"])
def test_damaged_journal_costs_only_its_own_rank(file, damage):
    killed_job()
    path = Path("run/trace.journal") / file
    content = path.read_bytes()
    path.unlink()
    if damage != "removed":
        path.write_bytes(content[:40] if damage == "cut" else random.Random(1).randbytes(len(content)))
    assert not analyze()["complete"]
    trace = PrintedTrace()
    assert trace.entered(rank=1)["MPI_Allreduce"] == 2000
    assert trace.properties("LOSS") or trace.properties("ENDING")[0] == (0, "missing")


@pytest.mark.parametrize("archive", sorted((SOURCE / "tests/released").glob("*.tar.xz")), ids=lambda path: path.name)
def test_what_earlier_releases_stored_opens_whole(archive):
    """Each archive has the journals of `die abort` and the trace of `messages persistent`. They are never made anew."""
    shutil.unpack_archive(archive)
    assert analyze("killed")["calls"]["MPI_Allreduce"]["count"] == 4000
    assert PrintedTrace("killed").properties("ENDING")[1] == (1, "aborted")
    finished = analyze("finished")
    assert finished["complete"] and finished["messages"]["matched"] == 10
