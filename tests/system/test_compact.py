"""--mode compact, and journals on the node's own storage."""
import collections
import contextlib
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import MPIANALYZE, MPIRECORD, analyze, launcher, need_program, need_root, program, record, run
from test_gpu import built, counts
from test_recovery import progress, started, wait_until

COMPACT = ["--mode", "compact", "--scratch", "node"]
PLAIN = ["--scratch", "node"]
both_modes = pytest.mark.parametrize("flags", [COMPACT, PLAIN], ids=["compact", "trace"])


def courier():
    """The process that has this test's station as its argument."""
    def find():
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                words = (process / "cmdline").read_text().split("\0")
                if words[0].endswith("mpirecord-courier") and words[1].startswith(os.path.abspath("node") + "/"):
                    return int(process.name)
        return None
    wait_until(find)
    return find()


def endless_job(flags, output="run"):
    return started(MPIRECORD, "-o", output, *flags, program("mpich", "counted"), 10**12)


def without_origin(report):
    return {key: value for key, value in report.items() if key not in ("mode", "clocks", "trace")}


def test_report_is_that_of_the_export(mpi):
    job = record(mpi, 3, program(mpi, "bench"), "ring", 2000, flags=COMPACT)
    assert job.stderr == f"mpirecord: trace written. Read it with: mpianalyze {Path('run/trace.compact').resolve()}\n"
    assert sorted(os.listdir("run")) == ["trace", "trace.compact"] and os.listdir("node") == []
    assert sorted(path.suffix for path in Path("run/trace").glob("[0-9]*")) == [".blocks", ".index"]
    report = analyze()
    assert report["complete"] and report["messages"]["matched"] == 3 * 8 * 2000
    run(MPIANALYZE, "export", "run", "--otf2", "plain")
    assert run("otf2-print", "-Werror", "--silent", "plain/trace.otf2").stderr == ""
    assert without_origin(analyze("plain")) == without_origin(report)
    assert 8 * next(Path("run/trace").glob("*.blocks")).stat().st_size < sum(
        path.stat().st_size for path in Path("plain/trace").glob("*.evt"))


@both_modes
def test_kills_at_random_instants_lose_no_finished_call(flags):
    """benchmarks/compact.py does this 200 times."""
    chance = random.Random(18)
    for turn in range(6):
        with endless_job(flags) as job:
            wait_until(lambda: progress(0)[1] != 0)
            if turn % 3 == 0:
                os.kill(courier(), signal.SIGKILL)  # then mpianalyze brings the journals over
            time.sleep(chance.uniform(0, 0.02))
            job.kill()
        report = analyze()
        assert report["messages"]["matched"] - progress(0)[0] in (0, 1)
        assert "second" not in str(report["anomalies"]) and os.listdir("node") == []
        shutil.rmtree("run")
        os.remove("count.0")


def test_courier_brings_over_the_rest_by_itself(mpi):
    record(mpi, 2, program(mpi, "die"), "kill", flags=COMPACT, status=None)
    wait_until(lambda: os.listdir("node") == [])
    report = analyze()
    assert not report["complete"] and report["calls"]["MPI_Allreduce"]["count"] == 4000
    assert Path("run/trace.compact").exists() and not Path("run/trace.otf2").exists()


@both_modes
def test_lost_node_costs_only_the_last_moments_and_says_so(flags):
    with endless_job(flags) as job:
        wait_until(lambda: progress(0)[0] > 20000)
        job.send_signal(signal.SIGSTOP)
        earlier = progress(0)[0] - 4096  # less what the ring may hold
        for _ in range(2):
            written = sum(path.stat().st_mtime_ns for path in Path("run/trace.journal").glob("*.mirror?"))
            wait_until(lambda: sum(path.stat().st_mtime_ns
                                   for path in Path("run/trace.journal").glob("*.mirror?")) != written)
        os.kill(courier(), signal.SIGKILL)
        job.kill()
    shutil.rmtree("node")
    report = analyze()
    assert report["messages"]["matched"] >= earlier and not report["complete"]
    assert "last second" in str(report["anomalies"])


def test_job_finishes_without_its_courier():
    with endless_job(COMPACT) as job:
        wait_until(lambda: progress(0)[0] > 0)
        os.kill(courier(), signal.SIGKILL)
        Path("stop").touch()
        assert job.wait(60) == 0
    assert analyze()["complete"] and os.listdir("node") == [] and not Path("run/trace.journal").exists()


def test_damage_gives_a_partial_result():
    record("mpich", 2, program("mpich", "bench"), "ring", 4000, flags=COMPACT)
    whole = analyze()["events"]
    chance = random.Random(7)
    for extension, cut in ((".blocks", False), (".blocks", True), (".index", False), (".index", True)):
        [path] = Path("run/trace").glob("*" + extension)
        sound = path.read_bytes()
        at = chance.randrange(len(sound) * 2 // 3, len(sound))
        path.write_bytes(sound[:at] if cut else sound[:at] + bytes([sound[at] ^ 16]) + sound[at + 1:])
        report = analyze()
        assert not report["complete"] and whole / 4 < report["events"] < whole
        run(MPIANALYZE, "export", "run", "--otf2", f"copy{extension}{cut}")
        path.write_bytes(sound)
    Path("run/trace.compact").write_bytes(Path("run/trace.compact").read_bytes()[:-1])
    assert "run/trace.compact is cut short" in run(MPIANALYZE, "run", status=1).stderr


def test_window_has_the_results_of_the_whole_recording():
    record("openmpi", 2, program("openmpi", "bench"), "ring", 30000, flags=COMPACT)
    run(MPIANALYZE, "export", "run", "--otf2", "plain")
    duration = analyze()["duration"]
    # Late, since starting MPI may have taken most of the time.
    busy = analyze()["critical_path"]["length"]
    begin = analyze()["critical_path"]["begin"] + 0.5 * busy
    assert begin < duration
    window = ["--from", f"{begin:.6f}s", "--to", f"{begin + 0.05 * busy:.6f}s"]
    part, whole = analyze("run", *window), analyze("plain", *window)
    assert [anomaly["kind"] for anomaly in part["anomalies"] if anomaly["kind"] != "recorder_pauses"] == ["window_only"]
    for key in ("window", "events", "calls", "messages", "waits", "time", "complete"):
        assert part[key] == whole[key]


@pytest.mark.parametrize("ending", [[], ["killed"]], ids=["finished", "killed"])
def test_files_lines_and_handovers_are_kept_in_the_whole_and_in_a_window(ending):
    run(MPIRECORD, "-o", "run", *COMPACT, "--log", program("mpich", "mixed"), *ending, status=None)
    report = analyze()
    assert report["mode"] == "compact" and report["messages"]["matched"] == 5 * 40000
    [file] = [file for file in report["io"]["files"] if file["path"].endswith("/result")]
    assert (file["opens"], file["writes"], file["bytes_written"]) == (5, 5, 25)
    assert [line["text"] for line in report["logs"]] == [f"stretch {number}" for number in range(5)]
    assert report["blocking_calls"]["pthread_join"]["count"] == 5
    run(MPIANALYZE, "export", "run", "--otf2", "plain")
    assert without_origin(analyze("plain")) == without_origin(report)

    printed = report["logs"][2]["time"]
    window = ["--from", f"{printed - 0.001:.6f}s", "--to", f"{printed + 0.012:.6f}s"]
    part, whole = analyze("run", *window), analyze("plain", *window)
    assert "window_only" in [anomaly["kind"] for anomaly in part["anomalies"]] and "stretch 2" in str(part["logs"])
    for key in ("events", "calls", "messages", "waits", "time", "io", "logs", "complete"):
        assert part[key] == whole[key]


@pytest.mark.parametrize("ending", [[], ["killed"]], ids=["finished", "killed"])
def test_streams_of_a_gpu_are_kept(ending):
    record("openmpi", 1, built("openmpi", "cuda_driver"), *ending, flags=[*COMPACT, "--gpu"], status=None)
    report = analyze()
    assert report["mode"] == "compact" and (80 if ending else 100) <= sum(counts(report).values()) <= 100
    run(MPIANALYZE, "export", "run", "--otf2", "plain")
    assert without_origin(analyze("plain")) == without_origin(report)


@both_modes
def test_running_job_can_be_watched_probed_and_analyzed(flags):
    with started(*launcher("mpich", 2), MPIRECORD, "-o", "run", *flags, program("mpich", "messages"), "deadlock"):
        wait_until(lambda: Path("stuck0").exists() and Path("stuck1").exists())
        run(MPIANALYZE, "probe", "run", "status")
        wait_until(lambda: run(MPIANALYZE, "watch", "run", "--once", status=None).stdout.count("messages.c:") >= 2)
        assert "deadlock" in run(MPIANALYZE, "run").stdout.lower()
        assert os.listdir("run") == ["trace.journal"]
        assert not [name for name in os.listdir("run/trace.journal") if name.endswith((".ring", ".status", ".defs"))]


def test_ranks_hardly_touch_the_output(mpi):
    need_program("strace")
    os.mkdir("shared")
    shared = os.path.abspath("shared")
    run(*launcher(mpi, 3), "sh", "-c",
        'exec strace -f -b execve -y -o calls.${PMI_RANK:-$PMIX_RANK} -e trace=%file,%desc -E LD_PRELOAD="$0" '
        '-E MPIRECORD_MODE=compact -E MPIRECORD_OUTPUT="$1/run" "$2" ring 1000',
        f"{MPIRECORD.parents[1]}/lib/libmpirecord.so:{os.environ.get('LD_PRELOAD', '')}", shared, program(mpi, "bench"))
    assert analyze("shared/run")["messages"]["matched"] == 3 * 8 * 1000
    operations = []
    for rank in range(3):
        calls = collections.Counter(re.findall(rf"^\d+ +(\w+)\(.*{shared}", Path(f"calls.{rank}").read_text(), re.M))
        operations.append(sum(count for name, count in calls.items() if name not in ("write", "lseek", "execve")))
    # One rank claims the directory, and the same or another leads the node.
    assert min(operations[1:]) <= 4


def test_nothing_is_mapped_from_a_shared_file_system():
    need_root("mount")
    need_program("bindfs")
    for folder in ("disk", "shared"):
        os.mkdir(folder)
    with subprocess.Popen(["bindfs", "-f", "disk", "shared"]) as server:
        try:
            wait_until(lambda: os.path.ismount("shared") or server.poll() is not None)
            with endless_job(["--scratch", "shared/scratch"], "shared/run") as job:
                wait_until(lambda: progress(0)[0] > 0)
                maps = Path(f"/proc/{job.pid}/maps").read_text()
                Path("stop").touch()
                assert job.wait(60) == 0
            assert ".ring" in maps and os.path.abspath("shared") not in maps
            assert analyze("shared/run")["complete"]
            assert "is on a shared file system" in str(analyze("shared/run")["anomalies"])
        finally:
            run("umount", "--lazy", "shared", status=None)
            server.terminate()
