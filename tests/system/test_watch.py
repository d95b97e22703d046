"""mpianalyze watch, on real jobs, on statuses written as docs/watch.md describes them, and in a real terminal."""
import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, MPIANALYZE, MPIRECORD, SOURCE, analyze, launcher, need_program, program, run

SECOND = 10**9


def eventually(look, condition=bool):
    deadline = time.monotonic() + 30
    while not condition(seen := look()):
        assert time.monotonic() < deadline, seen
        time.sleep(0.05)
    return seen


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def job(mpi, ranks, case, *flags, prefix=()):
    start = launcher(mpi, ranks) if ranks > 1 else []
    with started(*start, *prefix, MPIRECORD, "-o", "run", *flags, program(mpi, "watched"), case) as process:
        eventually(Path(f"run/trace.journal/{ranks - 1}.0.ring").exists)
        yield process


def finish(process):
    Path("stop").touch()
    assert process.wait(30) == 0
    assert sorted(os.listdir("run")) == ["trace", "trace.def", "trace.otf2"]


def once(*flags):
    return json.loads(run(MPIANALYZE, "watch", "run", *flags, "--once", "--json").stdout)


def states(seen):
    return [rank["state"] for rank in seen["per_rank"]]


def checksum(data):
    total = len(data) + 1
    for at in range(0, len(data), 8):
        total = (total ^ int.from_bytes(data[at:at + 8], "little")) * 0x9e3779b97f4a7c15 % 2**64
        total ^= total >> 32
    return total


def publish(rank, ranks, sequence=1, in_mpi=0.5, version=1, host="far", interval=1):
    """A rank on another machine, whose wall clock is years behind."""
    activity = f"{2 * SECOND} {int(2 * SECOND * in_mpi)} 0 0 0 100 0 20 2000 20 2000"
    text = "\n".join([
        f"mpirecord status {version}", f"rank {rank} {ranks}", f"sequence {sequence} {int(interval * SECOND)}",
        "state 0 0 1 0", "program solver", f"host {host}", "boot another", "a-later-key 1 2 3", f"total {activity}",
        f"recent {activity}", f"doing 1 1000 1000 {2**32 - 1} MPI_Recv", f"function 100 {SECOND} MPI_Recv"]).encode()
    path = Path(f"run/trace.journal/{rank}.status")
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT), "wb") as file:
        file.write(text + b"\nend %d\n" % checksum(text))
    os.utime(path, (1e9, 1e9))


class Terminal:
    """A shell in a tmux server of the test's own."""

    def __init__(self):
        need_program("tmux")
        self.tmux("new-session", "-d", "-x", 100, "-y", 20, "env PS1='ready> ' HISTFILE= bash --norc --noprofile")
        self.shows("ready>")

    def tmux(self, *words):
        own = {"TMUX": "", "SHELL": "/bin/sh"}  # an account that runs tests may have no login shell
        return run("tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket", *words, env=own).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, *words):
        self.press(shlex.join(map(str, words)), "Enter")

    def shows(self, pattern):
        return eventually(lambda: self.tmux("capture-pane", "-p"), re.compile(pattern, re.MULTILINE).search)

    def is_as_before(self):
        eventually(lambda: self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}") == "0 1 1\n")
        Path("modes").unlink(missing_ok=True)
        self.press("stty -a >aside; mv aside modes", "Enter")
        eventually(Path("modes").exists)
        return {"icanon", "echo"} <= set(Path("modes").read_text().split())


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    opened.tmux("kill-server")


def test_counts_are_exact_and_fresh_and_nothing_is_left(mpi):
    with job(mpi, 2, "counted") as process:
        seen = eventually(once, lambda seen: seen["calls"].get("MPI_Iprobe", {}).get("count") == 1000)
        assert (seen["state"], seen["ranks"], seen["program"], seen["alerts"]) == ("running", 2, "watched", [])
        assert seen["calls"]["MPI_Sendrecv"]["count"] == 2000
        for rank in seen["per_rank"]:
            total = rank["total"]
            assert (total["sent"], total["received"], total["sent_bytes"]) == (1000, 1000, 100_000)
            assert sum(total[part] or 0 for part in ("mpi", "computing", "preempted", "asleep")) == pytest.approx(1)

        with started(MPIANALYZE, "watch", "run", "--json", "-", stdout=subprocess.PIPE) as watch:
            assert "MPI_Barrier" not in json.loads(watch.stdout.readline())["calls"]
            Path("more").touch()
            touched = time.monotonic()
            assert any("MPI_Barrier" in json.loads(line)["calls"] for line in watch.stdout)
            assert time.monotonic() - touched < 2
            finish(process)
            last = json.loads(watch.stdout.readlines()[-1])
            assert watch.wait(30) == 0
    report = analyze()
    assert (last["state"], last["ranks"], last["calls"]) == ("finished", 2, report["calls"])
    for name in "MPI_Sendrecv", "MPI_Iprobe":
        assert seen["calls"][name]["time"] == pytest.approx(report["calls"][name]["time"], rel=0.01)


def test_straggler_in_a_terminal(mpi, terminal):
    terminal.type(MPIANALYZE, "watch", "run")
    terminal.shows("No job is recording in run yet")
    with job(mpi, 3, "straggler") as process:
        terminal.shows(r"^watched: 3 ranks on 1 node(.|\n)*^Rank 1 holds the others up(.|\n)*^ +1 .* straggler ")
        seen = once()
        assert seen["stragglers"] == [1] and not seen["hang"]
        assert seen["per_rank"][1]["recent"]["mpi"] < 0.2 and 3 < seen["per_rank"][0]["recent"]["sent_per_second"] < 11
        finish(process)
    terminal.shows("The job has finished. Read its trace with: mpianalyze run\nready>")
    assert terminal.is_as_before()


def test_deadlock_in_a_terminal_and_then_killed(mpi, terminal):
    source = (SOURCE / "tests/programs/watched.c").read_text()
    line = source[:source.index("stuck here")].count("\n") + 1
    with job(mpi, 3, "deadlock") as process:
        terminal.type(MPIANALYZE, "watch", "run", "--hang-after", "1s")
        terminal.shows(r"^Suspected hang(.|\n)*^ +2 .* stuck .* MPI_Test \(polling\)")
        seen = eventually(lambda: once("--hang-after", "1s"), lambda seen: seen["hang"])
        assert [(rank["call"], rank["waits_for"], rank["stuck"]) for rank in seen["per_rank"]] == [
            ("MPI_Recv", [2], True), ("MPI_Recv", [0], True), ("MPI_Test", [], True)]
        assert seen["per_rank"][0]["where"] == f"watched.c:{line} in deadlock"
        assert seen["per_rank"][0]["doing_for"] > 1 and seen["stragglers"] == []
        process.terminate()
        process.wait(30)
    terminal.shows("The job ended early(.|\n)*Ranks 0-2 have died(.|\n)*ready>")


def test_even_job_has_no_flags():
    with job("mpich", 2, "even", "--watch-interval", "250ms") as process:
        seen = eventually(once, lambda seen: seen["duration"] > 1.5)
        assert seen["alerts"] == [] and all(rank["recent"]["asleep"] > 0.5 for rank in seen["per_rank"])
        finish(process)


def test_rank_that_is_suspended_and_then_killed():
    with job("mpich", 1, "even", "--watch-interval", "250ms") as process:
        eventually(Path("run/trace.journal/0.status").exists)
        process.send_signal(signal.SIGSTOP)
        seen = once()
        process.kill()
    assert (seen["state"], states(seen), seen["alerts"][0]["kind"]) == ("silent", ["silent"], "silent")
    before = sorted(Path("run").rglob("*"))
    text = run(MPIANALYZE, "watch", "run").stdout
    assert "Rank 0 has died" in text and "\033" not in text and sorted(Path("run").rglob("*")) == before
    calls = analyze()["calls"]
    assert (once()["state"], once()["calls"]) == ("ended", calls)


@pytest.mark.parametrize("way, state", [("abort", "aborted"), ("exit", "exited")])
def test_rank_tells_how_it_ended(way, state):
    run(*launcher("mpich", 2), MPIRECORD, "-o", "run", program("mpich", "die"), way, status=None)
    seen = once()
    assert seen["state"] == "ended" and states(seen)[1] == state


def test_rank_that_shares_its_core_is_preempted():
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    with job("mpich", 2, "straggler", prefix=pinned) as process, started(*pinned, "sh", "-c", "while :; do :; done"):
        seen = eventually(once, lambda seen: seen["duration"] > 1)
        assert seen["per_rank"][1]["recent"]["preempted"] > 0.3 and "preempted" in seen["alerts"][0]["message"]
        finish(process)


def test_paused_rank_is_not_judged():
    with job("mpich", 1, "paused") as process:
        assert "recording is paused" in run(MPIANALYZE, "watch", "run", "--once").stdout
        finish(process)


def test_stuck_write_holds_up_nothing():
    with job("mpich", 1, "even", "--watch-interval", "250ms",
             prefix=["env", f"LD_PRELOAD={BUILD}/programs/stuck_status.so"]) as process:
        assert states(once()) == ["silent"]
        Path("stop").touch()
        assert process.wait(30) == 0
    seen = once()
    assert seen["state"] == "finished" and seen["calls"]["MPI_Sendrecv"]["count"] > 20 and analyze()["complete"]


def test_publishing_can_be_switched_off():
    with job("mpich", 1, "even", "--watch-interval", "off") as process:
        assert "publishes nothing" in run(MPIANALYZE, "watch", "run", "--once", status=1).stderr
        finish(process)


def test_wrong_directories_and_options():
    assert "No job is recording in run yet" in run(MPIANALYZE, "watch", "run", "--once", status=1).stderr
    Path("file").touch()
    assert "cannot watch file: Not a directory" in run(MPIANALYZE, "watch", "file", status=1).stderr
    assert "--hang-after takes a time" in run(MPIANALYZE, "watch", "run", "--hang-after", "soon", status=2).stderr
    Path("run.1/trace.journal").mkdir(parents=True)
    Path("run").mkdir()
    Path("run/trace.otf2").touch()
    assert "A later job is writing to run.1" in run(MPIANALYZE, "watch", "run/trace.otf2").stdout


def test_ranks_of_another_machine_live_for_as_long_as_they_publish():
    def look(sequence=iter(range(2, 10**6))):
        publish(0, 5, next(sequence))
        return json.loads(Path("job.json").read_text()) if Path("job.json").exists() else {"per_rank": []}

    for rank in range(4):
        publish(rank, 5, version=2 if rank == 3 else 1)
    Path("run/trace.journal/2.status").write_bytes(Path("run/trace.journal/2.status").read_bytes()[:-40])
    with started(MPIANALYZE, "watch", "run", "--json", "job.json", stdout=subprocess.PIPE) as watch:
        seen = eventually(look, lambda seen: states(seen) == ["running"] + 4 * ["silent"])
    assert [alert["ranks"] for alert in seen["alerts"]] == [[1], [2, 3, 4]]
    assert seen["calls"] == {"MPI_Recv": {"count": 200, "time": 2}} and watch.returncode == -signal.SIGTERM
    text = run(MPIANALYZE, "watch", "run", "--once").stdout
    assert "cut short" in text and "later version" in text


def test_keys_resizing_and_leaving_with_thousands_of_ranks(terminal):
    for rank in range(4096):
        publish(rank, 4096, in_mpi=0.05 if rank == 3000 else 0.5, host="\033]0;owned\a\033[2J", interval=1000)
    terminal.type(MPIANALYZE, "watch", "run")
    screen = terminal.shows(r"^Rank 3000 holds(.|\n)*^1-13 of 4096 by RANK")
    assert "OUT/s" not in screen and re.search(r"^ +0 \S+ +50% +50% +0% +0% +10 +10 +1.00 us MPI_Recv$", screen, re.M)
    terminal.press("Down", "j", "NPage", "Up")
    terminal.shows(r"NOW\n +14 (.|\n)*^15-27 of")
    terminal.press("End")
    terminal.shows(r"^ 4095 .*\n4084-4096 of")
    terminal.press("c")
    terminal.shows(r"NOW\n 3000 \S+ +5% +95% .*straggler(.|\n)*by COMPUTE \|")
    terminal.press("c", "a")
    terminal.shows(r"^Whole run(.|\n)*NOW\n +0 (.|\n)*by COMPUTE reversed")
    terminal.tmux("resize-window", "-x", 150, "-y", 40)
    terminal.shows(r"OUT/s(.|\n)*^ +0 \\x1b\]0;owned (.|\n)*^1-33 of")
    assert "owned" not in terminal.tmux("display", "-p", "#{pane_title}")
    terminal.tmux("resize-window", "-x", 10, "-y", 2)
    terminal.shows(r"\A RANK  MPI\n1-1 of")
    terminal.tmux("resize-window", "-x", 100, "-y", 20)

    terminal.press("C-z")
    assert terminal.is_as_before()
    for key in "q", "C-c":
        terminal.type(*(["fg"] if key == "q" else [MPIANALYZE, "watch", "run"]))
        terminal.shows("of 4096")
        terminal.press(key)
        eventually(lambda: terminal.tmux("display", "-p", "#{pane_current_command}") == "bash\n")
        assert terminal.is_as_before()
