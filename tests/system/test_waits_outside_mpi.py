"""The critical path through pipes, sockets, children and plain threads.

See peers.c, locking.c and threaded.c in tests/programs.
"""
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import BUILD, MPIANALYZE, MPIRECORD, analyze, need_program, program, record, report_text, run
from printed_trace import PrintedTrace

PEERS = BUILD / "programs/peers"
LOCKING = BUILD / "programs/locking"


def record_processes(*command):
    """The seconds that each process says it worked, by name, and the process's rank."""
    job = run(MPIRECORD, "--processes", "-o", "run", *command)
    report = analyze()
    ranks = {process["pid"]: rank for rank, process in enumerate(report["processes"])}
    lines = [line.split() for line in job.stderr.splitlines() if not line.startswith("mpirecord")]
    return job, report, {name: (ranks[int(pid)], float(seconds)) for name, pid, seconds in lines}


def on_path(report, rank):
    return report["critical_path"]["per_rank"][rank]


def predicted(*flags):
    return json.loads(run(MPIANALYZE, "predict", "run", "--json", "-", *flags).stdout)


def query(statement):
    return json.loads(run(MPIANALYZE, "query", "run", "--format", "json", statement).stdout)


def the_finding(report, kind):
    return next(finding for finding in report["findings"] if finding["kind"] == kind)


def test_the_path_of_a_pipeline_is_its_slow_stage():
    for name in "abc":
        shutil.copy(PEERS, name)
    job, report, worked = record_processes("sh", "-c", "./a produce 400 | ./b filter 2500 | ./c consume")
    assert job.stdout == f"{400 * 4096}\n"
    rank, seconds = worked["filter"]
    assert on_path(report, rank) > 0.95 * seconds
    assert sum(report["critical_path"]["per_rank"]) == pytest.approx(report["critical_path"]["length"])
    for kind in "wait_for_data", "wait_for_room", "wait_for_child":
        assert report["waits"][kind]["total"] > seconds / 2
    finding = the_finding(report, "bottleneck")
    assert (finding["variant"], finding["ranks"]) == ("stage", [rank]) and "transform" in finding["where"]
    assert report["delay"]["per_rank"][rank] > 2 * seconds
    faster = predicted("--speedup", "transform=2")
    assert 0.25 * seconds < faster["measured"] - faster["predicted"] < 0.6 * seconds
    assert analyze("run", "-j", "3") == analyze("run", "-j", "1")


def test_the_path_of_a_build_is_its_long_chain():
    need_program("make")
    chain, others = ["first", "second", "third"], ["one", "two", "three", "four"]
    Path("Makefile").write_text(f"all: third {' '.join(others)}\nsecond: first\nthird: second\n"
                                f"{' '.join(chain)}:\n\t@{PEERS} job $@ 500\n"
                                f"{' '.join(others)}:\n\t@{PEERS} job $@ 30; true\n")
    _, report, worked = record_processes("make", "-j2")
    for name in chain:
        assert on_path(report, worked[name][0]) > 0.95 * worked[name][1]
    assert all(on_path(report, worked[name][0]) == 0 for name in others)
    unchanged = predicted("--speedup", "job=1")
    assert unchanged["predicted"] == pytest.approx(unchanged["measured"], rel=0.01)


@pytest.mark.parametrize("medium, how", [("tcp", "read"), ("tcp", "epoll"), ("unix", "poll"), ("pair", "select")])
def test_a_slow_request_is_blamed_on_its_handler(medium, how):
    shutil.copy(PEERS, "server")
    _, report, worked = record_processes(PEERS, "serve", medium, how)
    rank, seconds = worked["server"]
    assert report["critical_path"]["inclusive"]["handle_report"] == pytest.approx(seconds, rel=0.1)
    assert report["waits"]["wait_for_data"]["per_rank"][0] > 0.9 * seconds
    finding = the_finding(report, "bottleneck")
    assert finding["ranks"] == [rank] and finding["stack"][0]["function"] == "handle_report"
    if medium != "pair":
        assert finding["variant"] == "server"
        assert report["waits"]["wait_for_data"]["per_rank"][rank] == 0 and report["idle"]["total"] > 0


def test_the_path_follows_pythons_threads_and_processes():
    Path("script.py").write_text("""
import multiprocessing, threading, time
def simulate(seconds):
    time.sleep(seconds)
def prepare():
    time.sleep(0.3)
thread = threading.Thread(target=prepare)
thread.start()
thread.join()
workers = [multiprocessing.get_context("fork").Process(target=simulate, args=[seconds]) for seconds in (0.4, 0.01)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
""")
    _, report, _ = record_processes(sys.executable, "script.py")
    inclusive = report["critical_path"]["inclusive"]
    assert inclusive["prepare"] > 0.28 and inclusive["simulate"] > 0.38


@pytest.mark.parametrize("attempt", range(3))
def test_the_path_of_a_pool_is_its_slowest_worker(attempt):
    """One thread of the pool polls the pipe of results, and another reads it."""
    Path("script.py").write_text("""
import multiprocessing, time
def simulate(seconds):
    time.sleep(seconds)
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(simulate, [0.4, 0.01], 1)
""")
    _, report, _ = record_processes(sys.executable, "script.py")
    assert report["critical_path"]["inclusive"]["simulate"] > 0.38


def test_a_helper_that_holds_a_lock_for_a_moment_does_not_take_the_path():
    _, report, _ = record_processes(LOCKING, "heartbeat")
    assert report["waits"]["wait_for_lock"]["total"] > 0
    assert report["critical_path"]["inclusive"]["hold"] > 0.19 and "beat" not in report["critical_path"]["inclusive"]


def test_polls_that_time_out_wait_for_the_reply_too():
    Path("client.py").write_text("""
import select, subprocess
child = subprocess.Popen(["sh", "-c", "sleep 0.55; echo reply"], stdout=subprocess.PIPE)
while not select.select([child.stdout], [], [], 0.1)[0]:
    pass
child.communicate()
""")
    _, report, _ = record_processes(sys.executable, "client.py")
    assert report["waits"]["wait_for_data"]["per_rank"][0] > 0.3


@pytest.mark.parametrize("work, is_found", [("sum(number * number for number in range(3000000))", True),
                                            ("time.sleep(0.3)", False)])
def test_pythons_threads_that_compute_take_turns(work, is_found):
    Path("script.py").write_text(f"""
import concurrent.futures, time
def work(_):
    {work}
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    list(pool.map(work, range(4)))
""")
    _, report, _ = record_processes(sys.executable, "script.py")
    gains = [finding["gain"] for finding in report["findings"] if finding.get("variant") == "gil"]
    assert bool(gains) == is_found
    assert all(0.2 < gain / report["critical_path"]["length"] < 0.76 for gain in gains)


def test_processes_side_by_side_gain_only_the_page_faults_on_the_path():
    Path("faults.py").write_text("""
import mmap
for turn in range(20):
    with mmap.mmap(-1, 16 << 20) as memory:
        memory[::4096] = bytes(4096)
""")
    _, report, _ = record_processes("sh", "-c", '"$0" faults.py & "$0" faults.py; wait', sys.executable)
    [finding] = [finding for finding in report["findings"] if finding["kind"] == "page_faults"]
    assert finding["gain"] <= report["critical_path"]["kernel"]["page_faults"] * 1.001


def test_cancellation_signals_and_errno_are_as_without_the_recorder():
    job = run(MPIRECORD, "--processes", "-o", "run", PEERS, "interrupt")
    assert job.stdout == run(PEERS, "interrupt").stdout and job.stdout.count(": 1\n") == 8
    report = analyze()
    assert report["complete"] and [report["blocking_calls"][name]["count"] for name in ("poll", "read")] == [1, 3]


def test_unusual_locks_return_what_they_do_without_the_recorder():
    job = run(MPIRECORD, "--processes", "-o", "run", LOCKING, "results", timeout=20)
    assert job.stdout == run(LOCKING, "results").stdout and job.stdout.count("not recoverable") == 6
    assert analyze()["blocking_calls"]["pthread_cond_timedwait"]["count"] == 2


def test_a_program_with_an_allocator_of_its_own_has_all_waits_but_those_for_locks():
    run(MPIRECORD, "--processes", "-o", "run", f"{LOCKING}_own_malloc", "allocate", timeout=20)
    report = analyze()
    assert report["waits"]["wait_for_child"]["total"] > 0.09 and "pthread_mutex_lock" not in report["blocking_calls"]


def test_a_child_never_inherits_the_programs_allocator_locked_by_the_recorders_thread():
    run(MPIRECORD, "--processes", "-o", "run", f"{LOCKING}_own_malloc", "fork", timeout=30)
    assert len(analyze()["processes"]) == 61


def test_a_busy_lock_has_records_for_its_waits_and_not_for_its_uses():
    core = str(min(os.sched_getaffinity(0)))
    run("taskset", "-c", core, MPIRECORD, "--processes", "-o", "run", LOCKING, "busy")
    [counts] = query("SELECT sum(action = 'wait:release') AS releases, "
                     "sum(action IN ('wait:wake', 'wait:lock')) AS waits FROM handovers")
    assert 0 < counts["releases"] <= 12 * counts["waits"]


def test_threads_that_keep_waking_each_other_have_the_samples_of_their_time():
    seconds = float(run(MPIRECORD, "--processes", "-o", "run", LOCKING, "storm").stdout)
    assert analyze()["stacks"]["samples"] == pytest.approx(seconds / 0.004, rel=0.3)


@pytest.mark.parametrize("way, kind", [("futex", "wait_for_signal"), ("rwlock", "wait_for_lock"),
                                       ("robust", "wait_for_lock"), ("held", "wait_for_signal")])
def test_the_path_leads_to_whoever_holds_a_lock(way, kind):
    _, report, _ = record_processes(LOCKING, way)
    assert report["critical_path"]["inclusive"]["hold"] > 0.19 and report["waits"][kind]["per_rank"][0] > 0.1


@pytest.mark.parametrize("library, way, kind", [("openmpi", "join", "wait_for_thread"),
                                                ("mpich", "pool", "wait_for_signal"),
                                                ("openmpi", "semaphore", "wait_for_signal")])
def test_the_path_follows_the_threads_of_a_rank(library, way, kind):
    seconds = float(record(library, 2, program(library, "threaded"), way).stdout)
    report = analyze()
    assert report["waits"][kind]["per_rank"][0] > 0.9 * seconds
    assert report["critical_path"]["inclusive"]["solve"] > report["critical_path"]["kernel"]["running"] / 4
    assert all(finding["where"] != "(thread)" for finding in report["findings"])
    assert "above all solve" in report_text("run")
    by_thread = query('SELECT sum("end" - "begin") AS time FROM critical_path WHERE rank = 0 AND thread > 0')
    assert by_thread[0]["time"] > 0.8 * seconds
    assert report["time"]["computing"] < 2 * seconds and (way == "join" or report["idle"]["total"] > seconds / 2)


def test_threads_that_queue_for_a_mutex_are_a_finding():
    seconds = float(record("openmpi", 1, program("openmpi", "threaded"), "mutex").stdout)
    report = analyze()
    assert report["waits"]["wait_for_lock"]["total"] > seconds / 4
    assert "work_under_lock" in the_finding(report, "lock_contention")["where"]


def test_a_rank_that_waits_for_a_command_is_a_finding():
    record("openmpi", 2, program("openmpi", "threaded"), "command")
    finding = the_finding(analyze(), "outside_wait")
    assert (finding["variant"], finding["ranks"]) == ("child", [0]) and "system at threaded.c" in finding["where"]
    assert finding["gain"] > 0.25


def test_free_locks_and_those_inside_mpi_leave_no_events(mpi):
    record(mpi, 2, program(mpi, "threaded"), "uncontended")
    trace = PrintedTrace()
    assert not [event for event in trace.events if "wait:" in event.text or event.location >> 32]
    assert "wait_for_lock" not in analyze()["waits"]
