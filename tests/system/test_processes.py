"""mpirecord --processes: every process of a command is recorded, and the command does what it does unrecorded."""
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import (BUILD, LIBRARY, MPIANALYZE, MPIRECORD, analyze, launch, launcher, need_program, need_root, program,
                     run)
from printed_trace import PrintedTrace

PROCESSES = BUILD / "programs/processes"
RECORD = [MPIRECORD, "--processes", "-o"]


def names(report: dict) -> list[str]:
    return [process["name"] for process in report["processes"]]


def same_as_unrecorded(*command: object, files: dict[str, str] = {}, status: int = 0, env: dict[str, str] = {}) -> dict:
    """Runs it both ways, each in a folder with `files`, compares output and files, and returns the report."""
    results = []
    for folder, prefix in (("plain", []), ("recorded", [*RECORD, Path("run").resolve()])):
        Path(folder).mkdir()
        for name, text in files.items():
            Path(folder, name).write_text(text)
        result = run(*prefix, *command, cwd=folder, status=status, env=env)
        made = {path.relative_to(folder): path.read_bytes() for path in Path(folder).glob("*") if path.is_file()}
        results.append((result.stdout, re.sub(r"mpirecord: trace written.*\n\Z", "", result.stderr), made))
    assert results[0] == results[1]
    assert not Path("run/trace.journal").exists()
    report = analyze()
    assert report["complete"], report["anomalies"]
    return report


def test_every_way_to_start_a_process() -> None:
    report = same_as_unrecorded(PROCESSES, "starts")
    assert names(report) == ["processes", "processes", *["true"] * 8, "false", "env", "sh", "sh"]
    assert [process["parent"] for process in report["processes"]] == [None] + [0] * 13
    assert len({process["pid"] for process in report["processes"]}) == 14
    assert {process["node"] for process in report["processes"]} == {os.uname().nodename}
    printed = PrintedTrace()
    assert dict(printed.properties("MAIN_THREADS"))[2] == "1 0"
    samples = [event for event in printed.of("PARAMETER_STRING", rank=1) if "kernel:sample" in event.text]
    assert any("CALL_STACK" in event.text for event in samples)


@pytest.mark.parametrize("case, status", [("closes", 0), ("takes_descriptors", 0), ("fails_to_exec", 0),
                                          ("unshares", 0), ("main_thread_ends", 0),
                                          ("exits_in_handler", signal.SIGALRM)])
def test_awkward_programs(case: str, status: int) -> None:
    assert set(names(same_as_unrecorded(PROCESSES, case, status=status))) == {"processes"}
    if case in ("closes", "fails_to_exec"):
        events = PrintedTrace().of("PARAMETER_STRING", rank=0)
        assert sum("kernel:sample" in event.text and event.location == 0 for event in events) >= 5


def test_shell_with_descriptors_of_its_own() -> None:
    script = "exec 3>a 4>b 5>c 9>d; for i in 3 4 5 9; do (echo $i >&$i); done; seq 1000 | sort -r | tail -1; exit 7"
    report = same_as_unrecorded("bash", "-c", script, status=7)
    assert Counter(names(report)) == {"bash": 5, "seq": 1, "sort": 1, "tail": 1}
    text = run(MPIANALYZE, "run").stdout
    assert "8 processes" in text and "Parallel efficiency" not in text


def test_the_path_passes_through_fork_and_exec() -> None:
    run(*RECORD, "run", "bash", "-c", "sleep 0.1; (env sleep 0.1); echo $(sleep 0.1) | cat; exec sleep 0.1")
    report = analyze()
    assert report["critical_path"]["length"] == pytest.approx(report["duration"], rel=0.01)
    slept = zip(names(report), report["critical_path"]["per_rank"])
    assert [seconds > 0.095 for name, seconds in slept if name == "sleep"] == [True] * 4


def test_make() -> None:
    need_program("make")
    files = {"Makefile": "all: app\n\t@./app\napp: a.o b.o\n\t@cc -o $@ $^\n%.o: %.c\n\t@cc -c $<\n",
             "a.c": "int puts(const char*); const char* b(void); int main(void) { return puts(b()) < 0; }\n",
             "b.c": 'const char* b(void) { return "built"; }\n'}
    report = same_as_unrecorded("make", "-j2", files=files, env={"MAKEFLAGS": "", "PATH": "/usr/bin:/bin"})
    assert Counter(names(report)) >= Counter(make=1, cc=3, cc1=2, app=1)
    for process in report["processes"]:
        if process["name"] == "cc1":
            assert names(report)[process["parent"]] == "cc"


def test_git() -> None:
    need_program("git")
    env = {f"GIT_{who}_{what}": value for who in ("AUTHOR", "COMMITTER")
           for what, value in (("NAME", "A"), ("EMAIL", "a@example.org"), ("DATE", "1700000000 +0000"))}
    script = ("git init -q -b main . && git add . && git commit -qm one && git gc -q && git clone -q --no-local . copy"
              " && git -C copy log --stat && git -C copy fsck")
    report = same_as_unrecorded("sh", "-c", script, files={"file": "text\n"},
                                env={**env, "GIT_CONFIG_GLOBAL": "/dev/null"})
    assert names(report).count("git") > 10


POOL = """
import multiprocessing, subprocess
def square(number):
    return number * number
if __name__ == "__main__":
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(method, sum(pool.map(square, range(1000))))
    print(subprocess.run(["echo", "hello"], capture_output=True, env={}).stdout)
"""


def test_python_multiprocessing() -> None:
    report = same_as_unrecorded("/usr/bin/python3", "-B", "pool.py", files={"pool.py": POOL})
    assert names(report).count("python3") >= 5 and names(report).count("echo") == 1


def test_ranks_of_two_jobs_come_first(mpi: str) -> None:
    job = " ".join(map(str, [*launcher(mpi, 2), program(mpi, "planted"), "halo"]))
    # MPICH's aid replaces LD_PRELOAD, and the recorder is carried along all the same.
    run(*RECORD, "run", "sh", "-c", f"{job} && {job}; true")
    report = analyze()
    assert names(report)[:5] == ["planted"] * 4 + ["sh"]
    assert report["complete"], report["anomalies"]
    pairs = {(event.rank, event.peer()) for event in PrintedTrace().of("MPI_SEND", "MPI_ISEND")}
    assert {pair for pair in pairs if pair[0] != pair[1]} == {(0, 1), (1, 0), (2, 3), (3, 2)}
    path = report["critical_path"]
    assert path["length"] > 0.95 * report["duration"]
    for first in 0, 2:
        assert sum(path["per_rank"][first:first + 2]) > 0.05  # each job sleeps for longer


def test_under_a_launcher_all_commands_share_a_trace(mpi: str) -> None:
    result = launch(mpi, 3, *RECORD, "run", "sh", "-c", f"date; {program(mpi, 'planted')} halo; true")
    assert result.stderr.count("trace written") == 1
    assert os.listdir() == ["run"]
    report = analyze()
    assert names(report)[:3] == ["planted"] * 3 and Counter(names(report)[3:]) == {"sh": 3, "date": 3}


def test_variables_alone() -> None:
    run("env", f"LD_PRELOAD={LIBRARY}", "MPIRECORD_PROCESSES=1", "MPIRECORD_OUTPUT=run", "sh", "-c", "date; date; true")
    assert names(analyze()) == ["sh", "date", "date"]


@pytest.mark.parametrize("to_group", [False, True])
def test_a_signal_arrives_once(to_group: bool) -> None:
    with subprocess.Popen([*RECORD, "run", PROCESSES, "counts_signals"], stdout=subprocess.PIPE, text=True,
                          start_new_session=True) as command:
        assert command.stdout and command.stdout.readline() == "ready\n"
        (os.killpg if to_group else os.kill)(command.pid, signal.SIGUSR1)
        assert command.communicate(timeout=60)[0] == "1\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_command_is_readable(number: int) -> None:
    with subprocess.Popen([*RECORD, "run", "sh", "-c", "date >/dev/null; exec cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as command:
        assert command.stdin and command.stdout
        os.write(command.stdin.fileno(), b"\n")
        command.stdout.readline()
        command.send_signal(number)
        assert command.stdout.read() == b""
        assert command.wait(timeout=60) == -number
    assert Path("run/trace.otf2").exists() == (number == signal.SIGTERM)
    report = analyze()
    assert names(report) == ["cat", "date"] and not report["complete"]
    assert [(ending["ranks"], ending["how"]) for ending in report["endings"]] == [([0], "killed"), ([1], "finalized")]
    assert "cat (rank 0): killed or crashed\n" in run(MPIANALYZE, "run").stdout


def test_a_process_that_outlives_the_command_is_still_recorded() -> None:
    os.mkfifo("release")
    result = run(*RECORD, "run", "sh", "-c", "(cat release; touch ended) >/dev/null 2>&1 &")
    assert "still running" in result.stderr
    Path("release").write_text("")
    while not Path("ended").exists():
        time.sleep(0.01)
    assert {"cat", "touch"} <= set(names(analyze()))


def test_a_directory_that_cannot_be_made() -> None:
    result = run(*RECORD, "/proc/absent/run", "sh", "-c", "echo ran; exit 3", status=3)
    assert result.stdout == "ran\n" and result.stderr.count("\n") == 1 and "no trace" in result.stderr


def no_station_is_left() -> bool:
    return not list(Path("node").iterdir())


@pytest.mark.parametrize("mode, flags", [("compact", []), ("summary", []), ("trace", ["--scratch", "node"]),
                                         ("compact", ["--scratch", "node"]), ("summary", ["--scratch", "node"])])
def test_modes_and_journals_on_the_node(mode: str, flags: list[str]) -> None:
    Path("node").mkdir()
    # The mode is that of the command, whatever a script sets. The last child is killed, and so closes nothing.
    script = ("MPIRECORD_MODE=trace env dd if=/dev/zero of=data bs=50 count=20000 2>/dev/null; (exec cat data | wc -c);"
              "bash -c 'echo text >note; kill -9 $$' & wait")
    result = run(*RECORD, "run", "--mode", mode, *flags, "bash", "-c", script)
    assert result.stdout == "1000000\n" and "written" in result.stderr
    assert no_station_is_left() and not Path("run/trace.journal").exists()
    report = analyze()
    assert report["mode"] == mode
    files = {Path(file["path"]).name: file for file in report["io"]["files"]}
    assert (files["data"]["bytes_written"], files["data"]["bytes_read"]) == (1000000, 1000000)
    if mode == "summary":
        assert report["ranks"] == 6
        return
    assert [len(anomaly["ranks"]) for anomaly in report["anomalies"] if anomaly["kind"] == "child_signalled"] == [1]
    assert report["complete"]
    assert Counter(names(report)) == {"bash": 3, "dd": 1, "cat": 1, "wc": 1}


def test_a_killed_command_with_journals_on_the_node() -> None:
    Path("node").mkdir()
    run(*RECORD, "run", "--mode", "compact", "--scratch", "node", "sh", "-c",
        "date; date; kill -9 $PPID; exec sleep 60", status=None)
    assert names(analyze())[1:] == ["date", "date"] and no_station_is_left()


def size_of(folder: str) -> int:
    return sum(path.stat().st_size for path in Path(folder).rglob("*"))


def test_the_limit_of_size_is_for_all_processes_together() -> None:
    script = "for i in $(seq 24); do echo $(dd if=/dev/zero bs=1 count=12000 2>&1 | grep -ac mpirecord); done"
    result = run(*RECORD, "run", "--max-size", "10M", "sh", "-c", script)
    assert result.stdout == "0\n" * 24 and result.stderr.count("limit of size") == 1
    assert 2 << 20 < size_of("run") < 10 << 20
    report = analyze()
    assert 1 < names(report).count("dd") < 24 and report["summary_from"] > 0
    assert "unrecorded_children" in {anomaly["kind"] for anomaly in report["anomalies"]}


def test_short_programs_do_not_use_up_the_limit() -> None:
    run(*RECORD, "run", "--max-size", "6M", "sh", "-c", "for i in $(seq 30); do /bin/true; done")
    assert names(analyze()).count("true") == 30


def test_printed_lines_belong_to_their_processes() -> None:
    run(*RECORD, "run", "--log", "bash", "-c", "echo first; (echo second); /bin/echo third >&2; echo fourth")
    assert [(line["rank"], line["text"]) for line in analyze()["logs"]] == \
        [(0, "first"), (1, "second"), (2, "third"), (0, "fourth")]


def test_programs_that_cannot_be_recorded_are_named() -> None:
    need_root("make a program of another user")
    shutil.copy(shutil.which("id") or "id", "other")
    os.chown("other", 65534, 65534)
    os.chmod("other", 0o4755)
    need_program("ldconfig")  # which is static
    result = run(*RECORD, "run", "bash", "-c", "./other -u; ldconfig --version >/dev/null; true")
    assert result.stdout == run("./other", "-u").stdout
    notes = " ".join(anomaly["message"] for anomaly in analyze()["anomalies"])
    assert "went on as ldconfig" in notes and ("went on as other" in notes or result.stdout == "0\n")
    assert "linked statically" in run(*RECORD, "static", "ldconfig", "--version").stderr
    assert not Path("static").exists()


def test_mpirecord_inside_a_recorded_script(mpi: str) -> None:
    result = run(*RECORD, "run", *launcher(mpi, 2), MPIRECORD, "-o", "inner", "--mode", "compact",
                 program(mpi, "planted"), "halo")
    assert result.stderr.count("has no trace of its own") == 1 and os.listdir() == ["run"]
    report = analyze()
    assert names(report)[:2] == ["planted"] * 2 and report["messages"]["matched"] > 0
