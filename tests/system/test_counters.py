"""--papi, on a CPU that PAPI knows and on one that it does not."""
import ctypes.util
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import (BUILD, MPIRECORD, analyze, launch, launcher, need, need_program, need_root, program, record,
                     report_text, run)
from users import OWNER, as_user, public_prefix

UNKNOWN_CPU = {"LIBPFM_FORCE_PMU": "ix86arch"}
# With a modifier, even a software event goes to PAPI.
THROUGH_PAPI = "perf::TASK-CLOCK:u"


@pytest.fixture(params=[{}, UNKNOWN_CPU], ids=["this CPU", "unknown CPU"])
def cpu(request):
    return request.param


def total(report, name):
    return report["counters"][name]["total"]


def assert_counted_or_explained(job, report, name):
    """What PAPI can count depends on the machine."""
    refused = re.search(f"'{name}' is not counted: .*PAPI has disabled its component perf_event \\(\\w", job.stderr)
    assert total(report, name) > 0 if not refused else name not in report["counters"]


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal"])
def test_papi_works_beside_another_malloc(allocator, cpu):
    library = ctypes.util.find_library(allocator)
    need(library, f"lib{allocator} is not installed; scripts/install-deps installs it")
    job = launch("openmpi", 1, "env", f"LD_PRELOAD={library}", MPIRECORD, "-o", "run", "--papi",
                 f"perf::PAGE-FAULTS,{THROUGH_PAPI},PAPI_TOT_INS", program("openmpi", "switching"), env=cpu)
    report = analyze()
    assert report["complete"] and "perf::PAGE-FAULTS" in report["counters"]
    assert_counted_or_explained(job, report, THROUGH_PAPI)


def test_a_program_that_uses_papi_itself_is_not_disturbed(cpu):
    user = program("openmpi", "uses_papi")
    job = record("openmpi", 1, user, flags=["--papi", f"perf::TASK-CLOCK,{THROUGH_PAPI}"], env=cpu)
    # The first two say that the program finds PAPI unused, and can start it.
    assert job.stdout == launch("openmpi", 1, user, env=cpu).stdout and job.stdout.startswith("0 1 ")
    assert "failed to read" not in job.stderr
    report = analyze()
    assert_counted_or_explained(job, report, THROUGH_PAPI)
    for name, by_region in report["critical_path"]["counters"].items():
        assert sum(by_region.values()) > 0.8e9 * report["critical_path"]["kernel"]["running"], name


def test_an_unknown_cpu_has_software_events_and_papis_reason_for_the_rest():
    events = "perf::PAGE-FAULTS,task-clock,perf::PERF_COUNT_SW_CPU_CLOCK,PAPI_FP_OPS,PAPI_TOT_INS"
    job = record("openmpi", 1, program("openmpi", "switching"), flags=["--papi", events], env=UNKNOWN_CPU)
    report = analyze()
    assert total(report, "task-clock") > 1e5 and report["counters"]["task-clock"]["unit"] == "ns"
    assert total(report, "perf::PERF_COUNT_SW_CPU_CLOCK") > 1e5 and "perf::PAGE-FAULTS" in report["counters"]
    assert re.search(r"'PAPI_FP_OPS' is not counted: PAPI has disabled its component perf_event \(.*libpfm", job.stderr)
    # perf knows independently whether this machine has hardware counters.
    need_program("perf")
    perf = subprocess.run(["perf", "stat", "-x,", "-e", "instructions:u", "true"], capture_output=True, text=True)
    if re.match(r"\d+,", perf.stderr):
        assert total(report, "PAPI_TOT_INS") > 1000
    else:
        assert "'PAPI_TOT_INS' is not counted: perf_event does not have it" in job.stderr


def test_check_finds_software_events(cpu):
    assert re.search(r"perf::TASK-CLOCK +yes", run(MPIRECORD, "--check", env=cpu).stdout)


def test_root_counts_switches_and_migrations(cpu):
    need_root("count in the kernel")
    need(len(os.sched_getaffinity(0)) >= 2, "needs two CPUs")
    record("openmpi", 1, program("openmpi", "switching"), env=cpu,
           flags=["--papi", "perf::CONTEXT-SWITCHES,perf::CS:u=1,perf::CPU-MIGRATIONS"])
    report = analyze()
    assert total(report, "perf::CONTEXT-SWITCHES") == total(report, "perf::CS:u=1") >= 70
    assert 20 <= total(report, "perf::CPU-MIGRATIONS") < total(report, "perf::CONTEXT-SWITCHES")


def test_an_ordinary_user_counts_switches_and_is_told_about_migrations():
    with open("/proc/sys/kernel/perf_event_paranoid") as level:
        may_count_in_kernel = int(level.read()) <= 1
    program("openmpi", "switching")
    with public_prefix("programs/openmpi/switching") as prefix:
        job = run(*as_user(OWNER), "env", f"HOME={prefix}/work", *launcher("openmpi", 1), prefix / "bin/mpirecord",
                  "-o", "run", "--papi", "perf::CONTEXT-SWITCHES,perf::CPU-MIGRATIONS",
                  prefix / "programs/openmpi/switching", cwd=prefix / "work")
        report = analyze(prefix / "work/run")
    assert total(report, "perf::CONTEXT-SWITCHES") >= 50
    assert ("perf::CPU-MIGRATIONS" in report["counters"]) == may_count_in_kernel
    assert ("'perf::CPU-MIGRATIONS' is not counted: it occurs in the kernel" in job.stderr) != may_count_in_kernel


def test_a_tracepoint_is_counted_in_the_kernel():
    need_root("mount debugfs, where libpfm looks for tracepoints")
    name = "perf::sched:sched_switch"
    script = 'mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug; "$@"'
    job = run("unshare", "--mount", "sh", "-c", script, "sh", *launcher("openmpi", 1), MPIRECORD, "-o", "run",
              "--papi", name, program("openmpi", "switching"))
    assert_counted_or_explained(job, analyze(), name)


def on_counting_cpu(events, *ranks):
    """Each rank is its milliseconds of work, and the settings of its CPU."""
    words = [[":", "-n", 1, "env", f"LD_PRELOAD={BUILD}/programs/counting_cpu.so", *settings, MPIRECORD, "-o", "run",
              "--kernel", "samples", "--papi", events, program("openmpi", "uneven"), work] for work, *settings in ranks]
    return launch("openmpi", 1, *sum(words, [])[3:], env=UNKNOWN_CPU)


def test_events_that_take_turns_are_scaled_up_and_called_estimates():
    job = on_counting_cpu("cycles,instructions,cache-misses,branch-misses,task-clock", [20, "IPC=1.5", "MISSES=4"])
    assert job.stderr.count("estimates") == 1 and "'branch-misses' is not counted" in job.stderr
    report = analyze()
    assert total(report, "cycles") == pytest.approx(3 * total(report, "task-clock"), rel=0.02)
    assert total(report, "cache-misses") == pytest.approx(total(report, "instructions") * 0.004, rel=0.02)
    text = report_text("run")
    assert re.search(r"relax.{0,60}: 1.50 instructions a cycle, 4.0 misses in 1,000 instructions", text), text


@pytest.mark.parametrize("speed, words", [("IPC=2", r"more work(, and slower)?: (3\.9|4\.0)\d times the instructions"),
                                          ("IPC=0.5", r"the same work, done more slowly.* 0.50 a cycle against 2.00")])
def test_a_slow_rank_does_more_work_or_the_same_more_slowly(speed, words):
    assert "estimates" not in on_counting_cpu("PAPI_TOT_CYC,PAPI_TOT_INS", [20], [80, speed]).stderr
    [finding] = [finding for finding in analyze()["findings"] if finding["kind"] == "load_imbalance"]
    assert finding["ranks"] == [1] and re.search(words, finding["message"])
    assert ("NUMA" in finding["advice"]) == (speed != "IPC=2")


@pytest.mark.parametrize("timer", [{}, {"PAPI_TIMER": "1"}], ids=["by the kernel", "by a signal"])
def test_papi_multiplexes_only_without_signals(timer):
    Path(ctypes.util.find_library("papi")).symlink_to(BUILD / "programs/counting_papi.so")
    job = record("openmpi", 1, program("openmpi", "uneven"), 10, env={"LD_LIBRARY_PATH": os.getcwd(), **timer},
                 flags=["--papi", "PAPI_FP_OPS,PAPI_L2_DCM,PAPI_L3_TCM,task-clock"])
    report = analyze()
    assert ("estimates" in job.stderr) == ("PAPI_L3_TCM" in report["counters"]) == (not timer)
    assert ("'PAPI_L3_TCM' is not counted" in job.stderr) == bool(timer)
    assert total(report, "PAPI_FP_OPS") == pytest.approx(5 * total(report, "task-clock"), rel=0.3)
