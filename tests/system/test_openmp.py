"""--openmp on real jobs. The programs are built here, since each compiler calls the runtime in its own way."""
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import h5py
import otf2
import pytest

from browser import Browser, find_chromium, seconds
from harness import (BUILD, LIBRARY, MPIANALYZE, MPIRECORD, MPIS, SOURCE, analyze, launch, need, need_program, record,
                     run)
from printed_trace import PrintedTrace, recorder_lines

PROGRAMS = SOURCE / "tests/programs"
# Six threads share two cores, so those that wait must not spin.
PASSIVE = {"OMP_WAIT_POLICY": "passive"}
SWITCHED = "runs on LLVM's libomp"


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hybrid")
    built = {}

    def make(mpi="openmpi", compiler="gcc", *flags):
        need_program(compiler)
        need((BUILD / "programs" / mpi).is_dir(), f"{mpi} was not found at build time")
        wrapper, source = ("mpif90", "hybrid.f90") if compiler == "gfortran" else ("mpicc", "hybrid.c")
        key = (mpi, compiler, flags)
        if key not in built:
            program = folder / f"hybrid{len(built)}"
            run(shutil.which(f"{wrapper}.{mpi}") or wrapper, "-g", "-O2", "-fopenmp", PROGRAMS / source, *flags, "-o",
                program, env={} if compiler == "gfortran" else {"OMPI_CC": compiler, "MPICH_CC": compiler})
            built[key] = program
        return built[key]
    return make


def record_openmp(program, case, mpi="openmpi", ranks=2, flags=(), env=PASSIVE, **options):
    return record(mpi, ranks, program, case, flags=["--openmp", *flags], env=env, **options)


def printed(process, word):
    """What each rank measured for itself."""
    return [float(time) for _, time in sorted(re.findall(rf"rank (\d+).*? {word} +([\d.]+)", process.stdout))]


def place(marker, source="hybrid.c"):
    lines = (PROGRAMS / source).read_text().splitlines()
    return f"{source}:{next(at for at, line in enumerate(lines, 1) if f'line: {marker}' in line)}"


def check_conservation(report):
    path = report["critical_path"]
    assert sum(path["per_rank"]) == pytest.approx(path["length"], abs=1e-8)
    waiting = sum(kind["total"] for kind in report["waits"].values())
    assert report["delay"]["total"] + report["delay"]["unexplained"] == pytest.approx(waiting, abs=1e-8)


@pytest.mark.parametrize("mpi, compiler", [*((mpi, "gcc") for mpi in MPIS), ("openmpi", "clang"),
                                           ("mpich", "gfortran")])
def test_planted_imbalance_is_measured(build, mpi, compiler):
    job = record_openmp(build(mpi, compiler), "imbalance", mpi)
    assert sum(SWITCHED in line for line in recorder_lines(job)) == (compiler != "clang")
    report = analyze()
    openmp = report["openmp"]
    assert report["complete"] and openmp["threads"] == [3, 3]
    assert openmp["barrier_wait"]["per_rank"] == pytest.approx([0.6, 0.6], rel=0.15)
    assert openmp["barrier_wait"]["per_rank"] == pytest.approx(printed(job, "waited"), rel=0.15)
    assert openmp["imbalance"]["total"] == pytest.approx(0.4, rel=0.15)
    check_conservation(report)

    (name, region), = openmp["regions"].items()
    assert (region["visits"], region["threads"]) == (10, 3)
    assert report["critical_path"]["per_region"][name] > 0.35
    finding = report["findings"][0]
    assert finding["kind"] == "thread_imbalance" and finding["variant"] == "static"
    if compiler == "gfortran":
        assert name.startswith("!$omp parallel @hybrid.f90:")
        return
    assert name == finding["where"] == "!$omp parallel @" + place("imbalance")
    assert openmp["serial"]["per_rank"] == pytest.approx(printed(job, "serial"), rel=0.15)
    assert "serial_time" in [finding["kind"] for finding in report["findings"]]
    # Idle workers sleep for 0.6 s in all, which is neither work nor the kernel's doing.
    assert report["time"]["computing"] == pytest.approx(2 * 5 * 0.15, rel=0.15)
    assert report["kernel"]["blocked"]["total"] < report["time"]["computing"] + report["time"]["waiting"] + 0.2


@pytest.mark.parametrize("policy", ["passive", "active"])
def test_workers_leave_their_team_when_the_region_ends(build, policy):
    record_openmp(build(), "imbalance", ranks=1, env={"OMP_WAIT_POLICY": policy})
    trace = PrintedTrace()
    joins = [event.time for event in trace.of("THREAD_JOIN")]
    assert len(joins) == 5
    for location in {event.location for event in trace.of("THREAD_TEAM_BEGIN")}:
        ends = [event.time for event in trace.of("THREAD_TEAM_END") if event.location == location]
        assert ends == pytest.approx(joins, abs=10_000_000)  # the next fork is 30 ms later


def test_all_outputs_have_it_and_agree_however_it_is_analyzed(build):
    record_openmp(build(), "imbalance")
    report = analyze()
    assert analyze("run", "-j", "1", "--memory", "32M") == report
    text = run(MPIANALYZE, "run", "--hdf5", "out.h5", "--html", "out.html").stdout
    assert "Thread imbalance" in text and "lost to imbalance" in text and "serial: outside parallel regions" in text
    with h5py.File("out.h5") as tables:
        assert list(tables["openmp"]["barrier_wait"]) == report["openmp"]["barrier_wait"]["per_rank"]
        assert [name.decode() for name in tables["parallel_regions"]["region"]] == list(report["openmp"]["regions"])
        assert b"(idle)" not in set(tables["profile"]["region"])
    run(MPIANALYZE, "export", "run", "--otf2", "copy")
    run(MPIANALYZE, "export", "run", "--perfetto", "out.json")
    assert analyze("copy")["openmp"]["imbalance"]["total"] == pytest.approx(report["openmp"]["imbalance"]["total"])

    def forecast(*flags):
        return [float(time) for time in re.findall(r'"(?:measured|predicted)": ([\d.e-]+)',
                                                   run(MPIANALYZE, "predict", "run", "--json", "-", *flags).stdout)]
    measured, same = forecast()
    assert same == pytest.approx(measured, rel=1e-3)
    (name, region), = report["openmp"]["regions"].items()
    assert forecast("--speedup", f"{name}=2")[1] == pytest.approx(measured - region["time"] / 2 / 2, rel=0.05)


def test_the_page_lists_parallel_regions(build):
    need(find_chromium(), "chromium is not installed; scripts/install-deps installs it")
    record_openmp(build(), "imbalance", ranks=1)
    (name, region), = analyze("run", "--html", "page.html")["openmp"]["regions"].items()
    browser = Browser()
    try:
        browser.open("page.html")
        (row,) = browser.rows(".openmp")
        assert row[:2] == [name, "3"] and seconds(row[3]) == pytest.approx(region["imbalance"], rel=0.006)
        for tab in ["Timeline", "Source", "Profile"]:
            browser.click("header nav a", tab)
        assert "(idle)" not in browser.texts("body")[0]
        assert browser.problems == []
    finally:
        browser.close()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_lock_waiting_is_measured(build, compiler):
    job = record_openmp(build("openmpi", compiler), "locks", ranks=1)
    report = analyze()
    assert report["openmp"]["lock_wait"]["per_rank"] == pytest.approx(printed(job, "waited"), rel=0.15)
    assert report["findings"][0]["kind"] == "lock_contention"
    assert report["findings"][0]["where"] == "!$omp critical @" + place("critical")
    assert report["critical_path"]["per_region"]["!$omp critical sblock @" + place("critical")] > 0.27
    check_conservation(report)
    orders = {}
    for event in PrintedTrace().of("THREAD_ACQUIRE_LOCK"):
        orders.setdefault(event.number("Lock"), []).append(event.number("Acquisition Order"))
    assert list(orders.values()) == [list(range(15))] * 2


def test_tasks_in_a_barrier_are_not_waiting(build):
    record_openmp(build(), "tasks", ranks=1, env={})
    report = analyze()
    (region,) = report["openmp"]["regions"].values()
    assert region["work"] == pytest.approx(0.3, rel=0.15)
    assert region["work"] + region["barrier_wait"] == pytest.approx(3 * region["time"], rel=0.2)


def test_the_path_goes_through_mpi_calls_of_workers(build):
    record_openmp(build(), "messages")
    report = analyze()
    assert report["waits"]["late_sender"]["per_rank"] == pytest.approx([0, 0.2], abs=0.03)
    assert report["critical_path"]["per_rank"][0] > 0.19
    assert report["delay"]["per_rank"][0] > 0.5  # its own master, and both threads of the other rank


@pytest.mark.parametrize("compiler, flags", [("gcc", ()), ("clang", ()), ("gcc", ("-finstrument-functions",))])
def test_every_construct_gives_a_sound_trace_and_the_same_results(build, compiler, flags):
    program = build("openmpi", compiler, *flags)
    job = record_openmp(program, "constructs")
    assert job.stdout == launch("openmpi", 2, program, "constructs", env=PASSIVE).stdout != ""
    assert len(job.stderr.splitlines()) == 1 + (compiler == "gcc")

    trace = PrintedTrace()
    kinds = Counter(event.kind for event in trace.events if event.rank == 0)
    # Before MPI_Init and after it: 1 + 3 * 3 + 1 regions, of 3 + 3 * 5 + 2 threads.
    assert kinds["THREAD_FORK"] == kinds["THREAD_JOIN"] == 22
    assert kinds["THREAD_TEAM_BEGIN"] == kinds["THREAD_TEAM_END"] == 40
    assert kinds["THREAD_ACQUIRE_LOCK"] == kinds["THREAD_RELEASE_LOCK"] >= 2 * (9 + 3 + 3)
    constructs = {name.split(" @")[0] for name in trace.entered()}
    assert constructs >= {"!$omp parallel", "!$omp for", "!$omp single", "!$omp implicit barrier", "!$omp task",
                          "!$omp taskwait", "!$omp ordered", "!$omp ordered sblock", "omp_set_lock", "omp_unset_lock"}
    with otf2.reader.open("run/trace.otf2") as archive:
        for location, event in archive.events:
            if isinstance(event, otf2.events.ThreadTeamBegin):
                members = event.thread_team.group.members
                assert location in members and {member.group for member in members} == {location.group}

    report = analyze()
    assert report["complete"] and not [anomaly for anomaly in report["anomalies"] if anomaly["severity"] != "note"]
    assert "stray_leaves" not in [anomaly["kind"] for anomaly in report["anomalies"]]
    check_conservation(report)


def test_workers_have_counters(build):
    record_openmp(build(), "locks", ranks=1, flags=["--papi", "perf::TASK-CLOCK"])
    assert len({event.location for event in PrintedTrace().of("METRIC")}) == 3


def test_a_pause_leaves_whole_regions_out(build):
    record_openmp(build(), "pause", ranks=1)
    assert Counter(event.kind for event in PrintedTrace().events)["THREAD_TEAM_END"] == 4
    assert "incomplete_thread_barriers" not in [anomaly["kind"] for anomaly in analyze()["anomalies"]]


def test_locks_can_be_left_out(build):
    record_openmp(build(), "locks", ranks=1, flags=["--exclude", "omp_critical"])
    assert {name.split(" @")[0] for name in PrintedTrace().entered() if "lock " in name or "critical" in name} == {
        "omp_set_lock", "omp_unset_lock"}


def test_a_killed_job_is_recovered(build):
    job = record_openmp(build(), "killed", status=None)
    report = analyze()
    assert job.returncode != 0 and not report["complete"]
    assert report["openmp"]["barrier_wait"]["per_rank"] == pytest.approx([0.6, 0.6], rel=0.15)
    assert len(PrintedTrace().of("THREAD_FORK")) == 10
    check_conservation(report)


@pytest.mark.parametrize("how", ["script", "preloaded", "linked"])
def test_programs_that_the_command_cannot_see_move_to_libomp_too(build, how):
    variables = {**PASSIVE, "MPIRECORD_OPENMP": "1", "MPIRECORD_OUTPUT": "run"}
    command = {"script": lambda: [MPIRECORD, "sh", "-c", f"{build()} tasks"],
               "preloaded": lambda: ["env", f"LD_PRELOAD={LIBRARY}", build(), "tasks"],
               "linked": lambda: [build("openmpi", "gcc", f"-L{LIBRARY.parent}", f"-Wl,-rpath,{LIBRARY.parent}",
                                        "-lmpirecord"), "tasks"]}[how]()
    job = launch("openmpi", 2, *command, env=variables)
    assert sum(SWITCHED in line for line in recorder_lines(job)) == 1
    assert analyze()["openmp"]["threads"] == [3, 3]


def library_that_starts_with(statement):
    """The flags that link a library whose constructor runs before the recorder's."""
    Path("early.c").write_text("#include <mpi.h>\n#include <omp.h>\n"
                               f"__attribute__((constructor)) static void start(void) {{ {statement}; }}\n")
    run(shutil.which("mpicc.openmpi") or "mpicc", "-fopenmp", "-shared", "-fPIC", "early.c", "-o", "libearly.so")
    return ["-Wl,--no-as-needed", str(Path("libearly.so").resolve())]


def test_a_program_is_not_restarted_once_it_has_started_mpi():
    Path("late.c").write_text("#include <mpi.h>\nint main(void) { return MPI_Finalize(); }\n")
    run(shutil.which("mpicc.openmpi") or "mpicc", "late.c", *library_that_starts_with(
        "omp_get_max_threads(); MPI_Init(0, 0)"), "-o", "late")
    job = record("openmpi", 2, "env", "./late", flags=["--openmp"])
    assert SWITCHED not in job.stderr and "OpenMP is not recorded" in job.stderr and analyze()["complete"]


def test_workers_keep_a_large_stack(build):
    job = record("openmpi", 1, "sh", "-c", f"ulimit -s 200000 && exec {build()} deep", flags=["--openmp"])
    assert SWITCHED in job.stderr and job.stdout == "sum 2\n"


@pytest.mark.parametrize("wrapper, early", [([], False), (["env"], False), ([], True)])
def test_bound_threads_keep_their_cores_and_children_keep_libgomp(build, wrapper, early):
    program = build("openmpi", "gcc", *(library_that_starts_with("omp_get_max_threads()") if early else []))
    need(len(os.sched_getaffinity(0)) > 1, "needs two cores")
    bound = {"OMP_PROC_BIND": "true", "OMP_PLACES": "threads"}
    job = record("openmpi", 1, *wrapper, program, "places", flags=["--openmp"], env=bound)
    assert SWITCHED in job.stderr
    assert job.stdout == launch("openmpi", 1, program, "places", env=bound).stdout


@pytest.mark.parametrize("flags, defines, env, reason", [
    (["--libomp", "/nowhere/libomp.so"], (), {}, "/nowhere/libomp.so cannot be loaded. Install libomp"),
    (["--libomp", "libm.so.6"], (), {}, "is no OpenMP runtime"),
    ([], ("-DNEEDS_LIBGOMP",), {}, "needs GOMP_loop_start"),
    ([], ("-Wl,--undefined=GOMP_target_ext",), {}, "needs GOMP_target_ext (GOMP_4.5)"),
    ([], ("-Wl,--undefined=GOMP_cancel",), {"OMP_CANCELLATION": "true"}, "Unset OMP_CANCELLATION"),
    ([], (), {"OMP_TOOL": "disabled"}, "OMP_TOOL is 'disabled'")])
def test_a_job_that_cannot_be_recorded_runs_unchanged_and_is_told_why(build, flags, defines, env, reason):
    program = build("openmpi", "gcc", *defines)
    job = record_openmp(program, "none", flags=flags, env={**PASSIVE, **env})
    assert job.stdout == launch("openmpi", 2, program, "none", env=PASSIVE).stdout
    (line,) = [line for line in recorder_lines(job) if "OpenMP" in line]
    assert "OpenMP is not recorded" in line and reason in line
    report = analyze()
    assert not report["openmp"]["recorded"] and report["openmp"]["barrier_wait"] == {"total": 0, "per_rank": [0, 0]}
    assert any(reason in anomaly["message"] for anomaly in report["anomalies"])


@pytest.mark.parametrize("variable", ["OMP_TOOL_LIBRARIES", "LD_PRELOAD"])
def test_without_the_option_a_users_own_tool_loads(build, variable):
    Path("tool.c").write_text('#include <stdio.h>\nvoid* ompt_start_tool(unsigned version, const char* name) {\n'
                              '    static int asked; if (!asked++) puts("own tool"); return 0; }\n')
    run("cc", "-shared", "-fPIC", "tool.c", "-o", "tool.so")
    job = launch("openmpi", 1, "env", f"{variable}={Path('tool.so').resolve()}", "MPIRECORD_OPENMP=no", MPIRECORD, "-o",
                 "run", build("openmpi", "clang"), "tasks")
    assert job.stdout == "own tool\n"
    assert not PrintedTrace().of("THREAD_FORK")


def test_check_tells_whether_programs_from_gcc_can_be_recorded():
    assert re.search(r"built with GCC: yes, on /.*libomp", run(MPIRECORD, "--check").stdout)
    assert "built with GCC: no." in run(MPIRECORD, "--check", env={"MPIRECORD_LIBOMP": "/nowhere"}).stdout
