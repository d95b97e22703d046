"""Dynamic probes on real jobs, through the real kernel."""
import contextlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import (MPIANALYZE, MPIRECORD, SOURCE, analyze, launch, launcher, need, need_program, need_root, program,
                     record, report_text, run)
from printed_trace import PrintedTrace
from users import wait_until

PROBED = SOURCE / "tests/programs/probed.cpp"


@pytest.fixture(autouse=True)
def may_probe():
    need_root("open uprobes")


def probed(functions, *arguments, mpi="openmpi", ranks=2, flags=(), **options):
    """The finished job, and its report."""
    job = record(mpi, ranks, program(mpi, "probed"), *arguments, flags=["--probe", functions, *flags], **options)
    return job, analyze()


def counts(report):
    return {name: probe["count"] for name, probe in report["probes"].items()}


def probe(*words, status=0):
    return run(MPIANALYZE, "probe", *words, status=status)


def line_with(text):
    return next(number for number, line in enumerate(PROBED.read_text().splitlines(), 1) if text in line)


@contextlib.contextmanager
def running(mpi, *command, flags=()):
    words = ["timeout", "100", *launcher(mpi, 2), MPIRECORD, "-o", "run", *flags, *command]
    with subprocess.Popen(list(map(str, words)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as job:
        try:
            yield job
        finally:
            job.terminate()


def test_counts_are_exact_and_timed_probes_are_regions(mpi):
    _, report = probed("work,tick@count,exchange,idle,count_down", mpi=mpi)
    probes = report["probes"]
    assert counts(report) == {"work": 100, "tick": 3000, "exchange": 100, "idle": 100, "count_down": 100}
    assert probes["tick"]["count_per_rank"] == [1000, 2000] and probes["tick"]["time"] == 0
    assert report["complete"] and not [a for a in report["anomalies"] if a["severity"] == "warning"]
    assert probes["work"]["time_per_rank"][0] >= 0.1 and probes["work"]["time_per_rank"][1] >= 0.2
    assert probes["work"]["time"] + probes["exchange"]["time"] <= 2 * report["critical_path"]["length"] + 0.05
    assert report["critical_path"]["per_region"]["work"] > 0.15
    # The call of MPI_Barrier is a jump, and still lies inside.
    assert probes["exchange"]["time"] >= report["calls"]["MPI_Barrier"]["time"]
    names = [(event.kind, event.text.split('"')[1]) for event in PrintedTrace().of("ENTER", "LEAVE", rank=0)]
    assert [name for name in names if name[1] in ("exchange", "MPI_Barrier")] == 50 * [
        ("ENTER", "exchange"), ("ENTER", "MPI_Barrier"), ("LEAVE", "MPI_Barrier"), ("LEAVE", "exchange")]
    assert re.search(r"Probes.*\n(.*\n)*.* tick: 3,000 calls", run(MPIANALYZE, "run").stdout)
    assert sorted(path.name for path in Path("run").iterdir()) == ["trace", "trace.def", "trace.otf2"]

    middle = report["critical_path"]["begin"] + report["critical_path"]["length"] / 2
    early, late = (analyze("run", option, middle)["probes"]["work"] for option in ("--to", "--from"))
    assert 0 < early["count"] < 100 == early["count"] + late["count"]
    assert early["time"] + late["time"] == pytest.approx(probes["work"]["time"])


def test_exceptions_longjmp_and_recursion_do_no_harm():
    job, report = probed("throws,jumps,recurse", "unwinding", ranks=1, flags=["--kernel", "none"])
    assert job.stdout == launch("openmpi", 1, program("openmpi", "probed"), "unwinding").stdout != ""
    assert counts(report) == {"throws": 20, "jumps": 20, "recurse": 1000}
    # Each of the ten calls that were unwound is followed by 10 ms that are not its own.
    for name, least in (("throws", 0.02), ("jumps", 0.02), ("recurse", 0.01)):
        assert least <= report["probes"][name]["time"] <= report["critical_path"]["length"] - 0.4
    outside = sum(time for name, time in report["critical_path"]["per_region"].items() if name not in counts(report))
    assert outside >= 0.4


def test_cpp_names_wildcards_and_lines():
    line = line_with("the line of tick")
    _, report = probed(f"grid::Solver::step(double, int), Solver::operator(),grid::mix<*, *>@count,probed.cpp:{line}",
                       "names", ranks=1)
    assert counts(report) == {"grid::Solver::step(double, int)": 5, "Solver::operator()": 7, "tick": 3,
                              "grid::mix<int, double>": 11, "grid::mix<long, int>": 13}


def test_overloads_are_one_probe_and_the_option_repeats():
    _, report = probed("Solver::step(int),step", "names", ranks=1, flags=["--probe", "grid::mix<int, double>"])
    assert counts(report) == {"Solver::step(int)": 0, "step": 8, "grid::mix<int, double>": 11}


def test_fortran_names(mpi):
    need_program("gfortran")
    run(shutil.which(f"mpifort.{mpi}") or "mpifort", "-O0", "-w", SOURCE / "tests/programs/probed.f90", "-o", "program")
    record(mpi, 2, "./program", flags=["--probe", "physics::advance,RELAX"])
    assert counts(analyze()) == {"physics::advance": 60, "RELAX": 20}


def test_what_cannot_be_probed_gets_a_reason_and_the_rest_is_probed():
    inlined = line_with("sum + 3")
    job, report = probed(f"wrok,only_inlined,probed.cpp:{inlined},probed.cpp:2,other.c:5,tick@often,memcpy,idle")
    for reason in ("no function 'wrok'. The nearest is work.", "'only_inlined': only_inlined was inlined",
                   "only_inlined, which holds that line, was inlined", "'probed.cpp:2': that line is in no function",
                   "no lines of other.c", "must come count, time or counters"):
        assert job.stderr.count(reason) == 1
        assert any(reason in anomaly["message"] for anomaly in report["anomalies"])
    assert counts(report)["idle"] == 100


def test_calls_before_mpi_init_are_seen_and_a_flood_there_is_removed(mpi):
    _, report = probed("main,tick,idle", "early", 700, mpi=mpi)
    assert counts(report) == {"main": 2, "tick": 1400, "idle": 2} and report["complete"]
    assert report["probes"]["main"]["time"] > report["calls"]["MPI_Init_thread"]["time"]
    shutil.rmtree("run")
    _, report = probed("tick@count", "early", 100_000_000, mpi=mpi, ranks=1, flags=["--probe-limit", 1000])
    assert report["probes"]["tick"]["hit_too_often"] == [0] and 12000 < counts(report)["tick"] < 2_000_000


def test_a_shell_is_left_alone():
    shell = run(MPIRECORD, "--probe", "main", "sh", "-c", "cat /proc/$$/maps; :").stdout
    assert "libmpirecord.so" in shell and "libmpirecord-core" not in shell


def test_new_threads_are_counted_exactly():
    _, report = probed("tick", "threads", 500, flags=["--kernel", "none"])
    assert counts(report) == {"tick": 2 * 6 * 500} and report["complete"]


def test_counters_are_read_at_entry_and_exit():
    _, report = probed("touch@counters", "faults", ranks=1)
    touch = report["probes"]["touch"]
    assert 10 <= touch["counters"]["perf::PAGE-FAULTS"] <= 230 and touch["count"] == 10
    assert 0 < touch["counters"]["perf::TASK-CLOCK"] * 1e-9 <= touch["time"] * 1.1


def test_where_a_call_through_a_pointer_returns_is_learned():
    _, report = probed("by_pointer", "pointer", 500, ranks=1)
    cut = next(anomaly["count"] for anomaly in report["anomalies"] if anomaly["kind"] == "probe_calls_cut")
    assert counts(report) == {"by_pointer": 500} and 0 < cut < 400
    assert report["probes"]["by_pointer"]["time"] >= (500 - cut) * 0.002


def test_a_burst_is_counted_and_a_flood_is_removed():
    job, report = probed("tick", "plain", 60000, ranks=1)
    assert counts(report) == {"tick": 60000} and "removed" not in job.stderr
    shutil.rmtree("run")
    job, report = probed("tick,work", "plain", 500_000_000, ranks=1, flags=["--probe-limit", 5000])
    assert "the probe on tick was removed" in job.stderr
    assert any("the probe on tick was removed" in anomaly["message"] for anomaly in report["anomalies"])
    assert 20000 < counts(report)["tick"] < 5_000_000 and counts(report)["work"] == 50
    assert (report["probes"]["tick"]["hit_too_often"], report["probes"]["work"]["hit_too_often"]) == ([0], [])


def test_a_killed_job_keeps_its_probes():
    _, report = probed("work,stuck", "killed", ranks=1, status=None)
    assert counts(report) == {"work": 50, "stuck": 1} and not report["complete"]
    assert 0.2 < report["probes"]["stuck"]["time"] < report["duration"]
    assert PrintedTrace().entered(rank=0)["stuck"] == 1


def test_a_running_job_gains_and_loses_a_probe(mpi):
    with running(mpi, program(mpi, "probed"), "staged", 100) as job:
        wait_until(Path("ready.0").exists)
        assert "grid::Solver::step(double, int)  [probed]\n" in probe("run", "list", "*step*").stdout
        assert "ranks 0-1: cannot probe 'tock'" in probe("run", "add", "tock", status=1).stderr
        assert "is not probed" in probe("run", "remove", "tick", status=1).stderr
        assert "no rank 2" in probe("run", "add", "tick", "--ranks", "1-2", status=2).stderr
        assert probe("run", "add", "tick", "--ranks", 1).stdout == "rank 1: added tick (time)\n"
        Path("go.0").touch()
        wait_until(Path("ready.1").exists)
        # Both are in wait_for_file now, as they are when its probe goes.
        added = probe("run", "add", "tick", "wait_for_file").stdout
        assert "rank 1: tick is probed already\n" in added and "ranks 0-1: added wait_for_file (time)\n" in added
        Path("go.1").touch()
        wait_until(Path("ready.2").exists)
        assert re.search(r" 500 .* tick \(time; ranks 0-1\)", probe("run", "status").stdout)
        assert probe("run", "remove", "*").stdout.count("ranks 0-1: removed") == 2
        Path("go.2").touch()
        assert sorted(job.stdout.read().splitlines()) == [
            "stage 0 rank 0 untouched", "stage 0 rank 1 trapped", "stage 1 rank 0 trapped", "stage 1 rank 1 trapped",
            "stage 2 rank 0 untouched", "stage 2 rank 1 untouched"]
        assert job.wait() == 0
    report = analyze()
    assert report["probes"]["tick"]["count_per_rank"] == [200, 300] and counts(report)["wait_for_file"] == 2
    assert report["complete"] and "stray_leaves" not in json.dumps(report["anomalies"])
    assert "no job is running" in probe("run", "add", "tick", status=1).stderr


def test_calls_that_were_only_counted_are_not_in_the_mean_and_a_rerun_is_pointed_to():
    record("openmpi", 1, program("openmpi", "workers"), "pool", flags=["--kernel", "none"])
    with running("openmpi", program("openmpi", "probed"), "staged", 100) as job:
        wait_until(Path("ready.0").exists)
        assert "run.1" in probe("run", "add", "tick", status=1).stderr
        for stage, action in enumerate(["count", "time"]):
            probe("run.1", "add", f"tick@{action}")
            Path(f"go.{stage}").touch()
            wait_until(Path(f"ready.{stage + 1}").exists)
        Path("go.2").touch()
        assert job.wait() == 0
    tick = analyze("run.1")["probes"]["tick"]
    assert (tick["count"], tick["timed_count"]) == (1400, 1200)
    assert "1,400 calls, with 1,200 timed ones of " in report_text("run.1")


def test_a_probe_is_added_to_and_removed_from_running_lammps():
    need_program("lmp")
    melt = Path("/usr/share/lammps/examples/melt/in.melt")
    need(melt.exists(), "lammps-examples is not installed")
    loop = 'label again\nrun 50 post no\nif "$(is_file(stop))" then "jump SELF end"\njump SELF again\nlabel end\n'
    Path("in.melt").write_text(re.sub(r"(?m)^run.*", "", melt.read_text()) + loop)
    name = "LAMMPS_NS::PairLJCut::compute"

    def calls():
        return int(probe("run", "status").stdout.splitlines()[1].split()[0].replace(",", ""))

    with running("openmpi", "lmp", "-in", "in.melt", "-log", "none", "-screen", "none") as job:
        wait_until(Path("run/trace.journal/1.0.ring").exists)
        assert f"{name}(int, int)  [liblammps.so" in probe("run", "list", "*PairLJCut::*").stdout
        assert probe("run", "add", name).stdout == f"ranks 0-1: added {name} (time)\n"
        wait_until(lambda: calls() >= 100)
        assert probe("run", "remove", name).stdout == f"ranks 0-1: removed {name}\n"
        at_removal = calls()
        Path("stop").touch()
        assert job.wait() == 0
    report = analyze()
    assert counts(report) == {name: at_removal} and report["complete"]
    assert 0 < report["critical_path"]["per_region"][name] <= report["probes"][name]["time"]


def test_a_programs_functions_are_listed_without_a_job():
    listed = probe(program("openmpi", "probed"), "list").stdout.splitlines()
    assert {"tick  [probed]", "grid::mix<long, int>(long, int)  [probed]"} <= set(listed)
    assert "not an x86-64 program" in probe(PROBED, "list", status=1).stderr


@pytest.mark.parametrize("words, reason", [
    (["ad", "f"], "Did you mean add?"), (["add"], "needs a function"), (["add", "f", "--action", "x"], "count, time"),
    (["add", "f", "--ranks", "3-1"], "such as 0,4-7"), (["add", "f\x1b"], "not the name of a function")])
def test_wrong_usage(words, reason):
    assert reason in probe(os.curdir, *words, status=2).stderr
