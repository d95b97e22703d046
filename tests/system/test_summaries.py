"""--mode summary, --max-size and fleet, on real jobs."""
import json
import os
import re
import shlex
import shutil
import signal
import struct
from pathlib import Path

import pytest

from harness import (MPIANALYZE, MPIRECORD, SOURCE, analyze, launcher, need, need_program, need_root, program, record,
                     report_text, run)
from users import background, wait_until

SUMMARY = ["--mode", "summary"]
WITHOUT_NOISE = ["--kernel", "none"]


def size_of(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def counts(report):
    return {name: call["count"] for name, call in report["calls"].items()}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """A run in which rank 2 is late, as a summary and as a trace, and one that is bound by its sort."""
    folder = tmp_path_factory.mktemp("jobs")
    for name, flags in (("summary", SUMMARY), ("trace", [])):
        record("openmpi", 4, program("openmpi", "planted_plain"), "nxn", output=folder / name,
               flags=[*flags, *WITHOUT_NOISE])
    record("openmpi", 2, program("openmpi", "walkers"), output=folder / "walkers", flags=SUMMARY)
    return folder


def test_a_summary_agrees_with_a_trace(jobs):
    summary, trace = analyze(jobs / "summary"), analyze(jobs / "trace")
    assert (summary["mode"], trace["mode"]) == ("summary", "trace")
    assert summary["complete"] and counts(summary) == counts(trace)
    assert summary["efficiency"]["load_balance"] == pytest.approx(trace["efficiency"]["load_balance"], abs=0.15)
    [ours], [theirs] = ([one for one in report["findings"] if one["kind"] == "load_imbalance"][:1]
                        for report in (summary, trace))
    assert (ours["ranks"], ours["where"]) == (theirs["ranks"], theirs["where"])
    assert sum(part["calls"] for part in summary["series"]) == pytest.approx(sum(counts(summary).values()))
    assert "What only a trace could tell" in report_text(jobs / "summary")
    assert sorted(os.listdir(jobs / "summary")) == ["trace", "trace.summary"]


def test_samples_name_the_hot_code(jobs):
    report = analyze(jobs / "walkers")
    assert any("sort" in frame["function"] for spot in report["hot_spots"] for frame in spot["stack"])
    assert "sort" in run(MPIANALYZE, "export", jobs / "walkers", "--folded", "-").stdout


def test_messages_are_summed_by_peer_and_the_size_stays(mpi):
    record(mpi, 3, program(mpi, "counted"), "20000", flags=SUMMARY)
    report = analyze()
    assert report["traffic"]["matrix"] == [
        {"from": rank, "to": (rank + 1) % 3, "messages": 20000, "bytes": 80000} for rank in range(3)]
    assert size_of("run") < 64 << 10


def files_here(report):
    return {one["path"]: {**one, "time": 0} for one in report["io"]["files"]
            if one["path"].startswith(os.getcwd()) and (one["opens"] or one["writes"] or one["lookups"])}


@pytest.mark.parametrize("case, ranks, flags", [("forms", 1, []), ("forms", 1, ["--exclude", "io"]), ("early", 1, []),
                                                ("mpi_io", 2, [])])
def test_files_have_the_sums_of_a_trace(case, ranks, flags):
    reports = []
    for mode in ("trace", "summary"):
        Path("work").mkdir()
        record("openmpi", ranks, program("openmpi", "files"), case, output=Path(mode).resolve(), cwd="work",
               flags=["--mode", mode, *flags, *WITHOUT_NOISE])
        shutil.rmtree("work")
        reports.append(analyze(mode))
    trace, summary = reports
    assert files_here(summary) == files_here(trace) != {}
    assert summary["io"]["before_init"]["bytes_written"] == trace["io"]["before_init"]["bytes_written"]


@pytest.mark.parametrize("case", ["conversion", "syncs"])
def test_a_finding_says_what_is_wrong_with_a_file(case):
    record("openmpi", 2, program("openmpi", "files"), case, flags=[*SUMMARY, "--kernel", "samples"])
    [finding] = [one for one in analyze()["findings"] if one["kind"] == "file_io"]
    assert (finding["variant"], finding["where"].split()[0]) == (case, case)


def test_a_file_that_comes_after_a_thousand_others_is_named():
    script = """from mpi4py import MPI
for number in range(1000):
    eval(compile("open(f'part.{number}', 'w').close()", f"code{number}", "eval"))
def log():
    with open("out.csv", "a") as file:
        file.write("1234567\\n")
for line in range(20000):
    log()"""
    Path("parts.py").write_text(script)
    record("openmpi", 1, "/usr/bin/python3", "./parts.py", flags=[*SUMMARY, *WITHOUT_NOISE])
    [job] = json.loads(run(MPIANALYZE, "fleet", "run", "--json", "-").stdout)["jobs"]
    assert (job["program"], job["cause"]) == ("python3 parts.py", "file_io")
    report = analyze()
    file = files_here(report)[f"{os.getcwd()}/out.csv"]
    assert (file["opens"], file["writes"], file["bytes_written"], file["ranks"]) == (20000, 20000, 160000, [0])
    assert report["io"]["opens"] >= 21000
    [finding] = report["findings"]
    assert (finding["variant"], finding["path"], finding["where"].split()[0]) == ("opens", file["path"], "log")


def test_options_that_need_events_are_named():
    job = record("openmpi", 1, program("openmpi", "counted"), "10", flags=[*SUMMARY, "--log", "--openmp"])
    assert "A summary keeps nothing of --log, --openmp." in job.stderr
    assert any("nothing of --log" in one["message"] for one in analyze()["anomalies"])


def test_kernels_of_a_gpu_are_summed():
    need(program("openmpi", "opencl").exists(), "the headers for opencl were not found at build time")
    record("openmpi", 2, program("openmpi", "opencl"), "slow", flags=[*SUMMARY, "--gpu"],
           env={"POCL_CACHE_DIR": os.getcwd(), "POCL_MAX_PTHREAD_COUNT": "1"})
    report = analyze()
    # A summary begins with MPI_Init, and so lacks the launches that warm up before it.
    assert {name: one["count"] for name, one in report["gpu"]["kernels"].items()} == {"heavy": 20, "light": 20}
    assert all(rank["in_gpu_calls"] > 0 for rank in report["rank_times"])


def test_processes_are_summed_by_program():
    run(MPIRECORD, "--processes", *SUMMARY, "-o", "run", "sh", "-c", "for n in 1 2 3; do seq 100000 | gzip >out; done")
    report = analyze()
    assert report["complete"] and "efficiency" not in report and report["findings"] == []
    assert {one["program"]: one["processes"] for one in report["programs"]} == {"sh": 1, "seq": 3, "gzip": 3}
    assert files_here(report)[f"{os.getcwd()}/out"]["bytes_written"] == 3 * os.path.getsize("out")


def test_of_a_script_the_longest_mpi_job_is_judged():
    jobs = [[*launcher("openmpi", 1), program("openmpi", "counted"), 10],
            [*launcher("openmpi", 4), program("openmpi", "planted_plain"), "nxn"]]
    run(MPIRECORD, "--processes", *SUMMARY, *WITHOUT_NOISE, "-o", "run", "sh", "-c",
        ";".join(shlex.join(map(str, job)) for job in jobs))
    report = analyze()
    assert (report["program"], report["ranks"], report["complete"]) == ("planted_plain", 4, True)
    assert ("load_imbalance", [2]) in [(one["kind"], one["ranks"]) for one in report["findings"]]
    assert "counted" in [one["program"] for one in report["programs"]]


def test_processes_have_one_limit_together():
    run(MPIRECORD, "--processes", "--max-size", "4M", "-o", "run", "sh", "-c",
        "for n in $(seq 12); do dd if=/dev/zero of=out bs=1 count=20000 status=none; done")
    report = analyze()
    assert 1 << 20 < size_of("run") <= 4 << 20
    written = sum(part["io"]["bytes_written"] for part in (report, report["summary"]))
    assert 0 < written < 12 * 20000 and written % 20000 == 0
    assert any("after the limit of size were not recorded" in one["message"] for one in report["anomalies"])


@pytest.mark.parametrize("flags", [SUMMARY, [*SUMMARY, "--scratch", "."], ["--max-size", "3M"],
                                   ["--max-size", "1500K", "--mode", "compact"]])
def test_a_kill_loses_no_finished_call(flags):
    def progress(rank):
        path = Path(f"count.{rank}")
        return struct.unpack("2l", path.read_bytes()) if path.exists() and path.stat().st_size else (0, 0)

    with background(*launcher("openmpi", 2), MPIRECORD, "-o", "run", *flags, program("openmpi", "counted"),
                    10**9) as job:
        wait_until(lambda: progress(1)[0] > 30000)
        assert analyze()["calls"]["MPI_Sendrecv_replace"]["count"] > 0
        for rank in range(2):
            os.kill(progress(rank)[1], signal.SIGKILL)
        job.wait(30)
    finished = progress(0)[0] + progress(1)[0]
    wait_until(lambda: analyze()["endings"][0]["how"] == "killed")
    report = analyze()
    assert not report["complete"]
    assert report["endings"] == report.get("summary", report)["endings"]
    # Each rank may be in a call, and may be killed while it adds one.
    assert finished <= report["calls"]["MPI_Sendrecv_replace"]["count"] <= finished + 4


@pytest.mark.parametrize("mpi, mode, flags", [("openmpi", "trace", []), ("mpich", "trace", ["--scratch", "."]),
                                              ("openmpi", "compact", [])])
def test_past_the_limit_all_ranks_go_on_as_a_summary(mpi, mode, flags):
    limit = 4 << 20 if mode == "trace" else 2 << 20
    job = record(mpi, 2, program(mpi, "counted"), "200000", flags=["--mode", mode, "--max-size", limit, *flags])
    assert job.stdout == "done\n" and job.stderr.count("goes on as a summary") == 1
    report = analyze()
    assert size_of("run") <= limit
    assert report["mode"] == mode and 0 < report["summary_from"] <= report["duration"]
    assert report["calls"]["MPI_Sendrecv_replace"]["count"] == 400000
    assert [rank["rank"] for rank in report["summary"]["rank_times"]] == [0, 1]
    assert "went on as a summary, because the recording reached" in report_text("run")


def test_the_sums_come_first_if_the_events_end_at_once_and_an_export_has_them():
    record("openmpi", 2, program("openmpi", "counted"), "20000", flags=["--max-size", "100K"])
    run(MPIANALYZE, "export", "run", "--otf2", "copy")
    for trace in "run", "copy":
        text = run(MPIANALYZE, trace).stdout
        assert text.index("a summary of") < text.index("---- Until")
        assert analyze(trace)["calls"]["MPI_Sendrecv_replace"]["count"] == 40000


@pytest.mark.parametrize("mode", ["trace", "compact", "summary"])
def test_a_disk_that_is_nearly_full_is_left_to_the_job(mode):
    need_root("mount a file system")
    Path("disk").mkdir()
    script = 'mount -t tmpfs -o size=1500k tmpfs disk; "$@"; ls disk'
    job = run("unshare", "--mount", "sh", "-ec", script, "sh", *launcher("openmpi", 2), MPIRECORD, "-o", "disk/a/run",
              "--mode", mode, program("openmpi", "counted"), "100")
    assert job.stdout == "done\n" and job.stderr.count("has only 1500 KiB free, which is left to the job") == 1


def test_by_default_half_of_the_free_space_is_left():
    need_root("mount a file system")
    Path("disk").mkdir()
    script = 'mount -t tmpfs -o size=24m tmpfs disk; "$@"; cp -r disk/run .; head -c 12M /dev/zero >disk/result'
    job = run("unshare", "--mount", "sh", "-ec", script, "sh", *launcher("openmpi", 2), MPIRECORD, "-o", "disk/run",
              program("openmpi", "counted"), "400000")
    assert "reserve of free space" in job.stderr and size_of("run") > 4 << 20
    assert analyze()["calls"]["MPI_Sendrecv_replace"]["count"] == 800000


@pytest.mark.parametrize("flags", [SUMMARY, [*SUMMARY, "--scratch", "."]])
def test_a_full_disk_leaves_what_was_summed(flags):
    need_root("mount a file system")
    Path("disk").mkdir()
    script = f"""mount -t tmpfs -o size=8m tmpfs disk; "$@" & until [ -s count.0 -a -s count.1 ]; do sleep 0.02; done
                 cat /dev/zero >disk/filler; sleep 0.6; touch stop
                 wait $! && {MPIANALYZE} disk/run --json report.json"""
    job = run("unshare", "--mount", "sh", "-c", script, "sh", *launcher("openmpi", 2), MPIRECORD, "-o", "disk/run",
              *flags, program("openmpi", "counted"), 10**9)
    report = json.loads(Path("report.json").read_text())
    finished = sum(struct.unpack("2l", Path(f"count.{rank}").read_bytes())[0] for rank in range(2))
    assert job.stdout.startswith("done") and "No space left" in job.stderr
    if report["complete"] or "--scratch" in flags:
        assert report["calls"]["MPI_Sendrecv_replace"]["count"] == finished
    else:
        assert any("No space left" in one["message"] for one in report["anomalies"])


@pytest.mark.parametrize("words", [["predict", "TRACE"], ["export", "TRACE", "--otf2", "copy"], ["events", "TRACE"],
                                   ["export", "TRACE", "--perfetto", "-"], ["chain", "TRACE", "TRACE"],
                                   ["TRACE", "--from", "1ms"], ["TRACE", "--plugin", "trend"]])
def test_what_needs_events_says_so(jobs, words):
    said = run(MPIANALYZE, *(jobs / "summary" if word == "TRACE" else word for word in words), status=1).stderr
    assert "is a summary, which keeps no events" in said and "--mode compact" in said


def test_the_other_commands_take_a_summary(jobs):
    summary = jobs / "summary"
    run(MPIANALYZE, summary, "--html", "page.html", "--hdf5", "tables.h5")
    assert "Load imbalance" in Path("page.html").read_text() and Path("tables.h5").stat().st_size > 0
    assert "is a summary" in report_text("compare", summary, jobs / "trace")
    assert "On 8 ranks" in report_text("scaling", summary, jobs / "walkers", "--ranks", "8")
    rows = run(MPIANALYZE, "query", summary, "SELECT count(*) AS n FROM rank_times", "--format", "json").stdout
    assert json.loads(rows) == [{"n": 4}]
    assert "finished" in run(MPIANALYZE, "watch", summary, "--once").stdout
    assert "a part of the trace" in run(MPIANALYZE, summary, "--json", summary / "trace.summary", status=1).stderr


def test_a_summary_that_is_cut_short_gives_the_ranks_that_are_whole(jobs):
    shutil.copytree(jobs / "summary", "run")
    file = Path("run/trace.summary")
    file.write_bytes(file.read_bytes()[:-20])
    report = analyze()
    assert not report["complete"] and len(report["rank_times"]) == 3
    assert [(one["ranks"], one["how"]) for one in report["endings"]] == [([0, 1, 2], "finalized"), ([3], "missing")]


def test_fleet_has_the_cause_of_the_jobs_own_report():
    """Formatting the dump takes longer than writing it, which only the names of functions tell."""
    need_program("lmp")
    script = (SOURCE / "share/examples/cases/in.dump").read_text()
    Path("in.dump").write_text(re.sub(r"(?m)^run\s.*", "run 15", script))
    record("openmpi", 1, "lmp", "-in", "in.dump", "-screen", "none", "-log", "none", flags=SUMMARY)
    finding = analyze()["findings"][0]
    [job] = json.loads(run(MPIANALYZE, "fleet", "run", "--json", "-").stdout)["jobs"]
    assert job["cause"] == finding["kind"] == "file_io" and job["lost_core_hours"] * 3600 >= 0.99 * finding["gain"]


@pytest.mark.parametrize("mode", ["summary", "compact"])
def test_fleet_counts_no_more_cores_than_the_job_ran_on(mode):
    core = min(os.sched_getaffinity(0))
    run("taskset", "-c", core, *launcher("openmpi", 3), MPIRECORD, "-o", "run", "--mode", mode,
        program("openmpi", "uneven"), 5)
    [job] = json.loads(run(MPIANALYZE, "fleet", "run", "--json", "-").stdout)["jobs"]
    assert (job["ranks"], job["cores"]) == (3, 1)


def test_fleet_ranks_what_it_can_read_and_lists_the_rest(jobs):
    hostile = "<img src=x>\x1b[2J"
    shutil.copytree(jobs, "all/a")
    shutil.copytree(jobs / "summary", f"all/{hostile}")
    record("mpich", 2, program("mpich", "die"), "kill", output="all/killed", flags=SUMMARY, status=None)
    for name, contents in (("empty", b""), ("later", b"mpirecord summary 2\n"), ("cut", b"mpirecord summary 1\n\n")):
        Path("all", name).mkdir()
        Path("all", name, "trace.summary").write_bytes(contents)
    Path("all/pipe").mkdir()
    os.mkfifo("all/pipe/trace.summary")
    Path("all/a/trace.otf2").write_text("no trace")
    Path("all/a/trace").rename("all/events")
    Path("all/killed.summary").write_text("A user's notes on that job")
    Path("all/huge/trace.journal").mkdir(parents=True)
    run("truncate", "-s", "20G", "all/huge/trace.journal/0.defs")
    Path("all/loop").symlink_to(".")

    text = run(MPIANALYZE, "fleet", "all", "--json", "fleet.json", "--html", "fleet.html").stdout
    fleet = json.loads(Path("fleet.json").read_text())
    by_path = {job["path"]: job for job in fleet["jobs"]}
    assert set(by_path) == {"all/a/summary", "all/a/walkers", "all/events", "all/killed", f"all/{hostile}"}
    assert {one["path"] for one in fleet["unread"]} == {"all/a", "all/cut", "all/empty", "all/later", "all/pipe",
                                                        "all/killed.summary", "all/huge"}
    lost = [job["lost_core_hours"] for job in fleet["jobs"]]
    assert lost == sorted(lost, reverse=True)
    for path in ("all/a/summary", "all/events"):
        job = by_path[path]
        assert (job["program"], job["cause"], job["cores"]) == ("planted_plain", "load_imbalance", 4)
        assert job["core_hours"] == pytest.approx(4 * analyze(path)["duration"] / 3600)
        assert 0.4 < job["lost_core_hours"] * 3600 < job["core_hours"] * 3600
    assert {one["program"]: one["jobs"] for one in fleet["programs"]} == {"planted_plain": 3, "walkers": 1, "die": 1}
    assert not by_path["all/killed"]["complete"] and os.listdir("all/killed") == ["trace.journal"]
    assert "\x1b" not in text and "<img" not in Path("fleet.html").read_text()
