"""Real stalls, from the kernel to the report's first finding. See tests/programs/stalled.c.

Other work on the machine is noise too, so the tests that plant something else look past the findings about noise.
"""
import os
import re
import signal
import subprocess
from collections import defaultdict

import otf2
import pytest

from harness import MPIANALYZE, MPICH_AID, MPIRECORD, TESTBED, analyze, launcher, need, need_root, program, record, run
from users import OWNER, as_user, background, busy_process, daemon, need_daemon, public_prefix, wait_until

CPUS = sorted(os.sched_getaffinity(0))
STALLED = "programs/openmpi/stalled"
CALLS_PER_ROUND = 50000


@pytest.fixture(scope="module")
def prefix():
    need(len(CPUS) >= 2, "needs two CPUs")
    program("openmpi", "stalled")
    with public_prefix(STALLED) as path:
        yield path


def job(prefix, name, words, flags):
    return [*as_user(OWNER), "env", f"HOME={prefix}/work", *launcher("openmpi", 2), prefix / "bin/mpirecord",
            "-o", prefix / "work" / name, *flags, prefix / STALLED, *words]


def as_ordinary_user(prefix, name, *words, flags=()):
    """The report, and by rank what the program measured: (seconds ready but not running, seconds stalled, ...)."""
    lines = run(*job(prefix, name, words, flags), cwd=prefix / "work").stdout.splitlines()
    return analyze(prefix / "work" / name), [list(map(float, line.split()[1:])) for line in sorted(lines)]


def findings_besides_noise(report):
    return [finding for finding in report["findings"] if finding["kind"] != "os_noise"]


def lost_records(report):
    return sum(anomaly["count"] for anomaly in report["anomalies"] if anomaly["severity"] == "loss")


def test_a_busy_process_is_found_without_privilege(prefix):
    with busy_process(CPUS[1], OWNER), busy_process(CPUS[1], OWNER):
        report, measured = as_ordinary_user(prefix, "noisy", "quiet")
    path = report["critical_path"]
    assert path["kernel"]["preempted"] == pytest.approx(measured[1][0], rel=0.1)
    assert sum(path["kernel"].values()) == pytest.approx(path["length"])
    top = report["findings"][0]
    assert top["kind"] == "os_noise" and 1 in top["ranks"]
    if measured[0][0] < measured[1][0] / 10:
        assert top["ranks"] == [1] and f"on core {CPUS[1]}" in top["message"]


def test_a_quiet_run_has_no_noise(prefix):
    for attempt in range(20):
        report, measured = as_ordinary_user(prefix, f"quiet{attempt}", "quiet")
        if sum(ready for ready, *_ in measured) < 0.04 * report["critical_path"]["length"]:
            assert report["findings"] == findings_besides_noise(report)
            return
    pytest.skip("the scheduler says that this machine is never quiet")


def test_the_daemon_names_the_busy_process(prefix):
    need_daemon()
    with daemon(prefix) as served, busy_process(CPUS[1], OWNER) as busy:
        flags = ["--kernel", "all", "--daemon", served.socket]
        report, _ = as_ordinary_user(prefix, "named", "quiet", flags=flags)
    assert f"sha256sum (pid {busy.pid}" in report["findings"][0]["message"]
    assert sum(report["kernel"]["preempted"]["by"].values()) == pytest.approx(report["kernel"]["preempted"]["total"],
                                                                              rel=0.1)
    assert "sha256sum" in run(MPIANALYZE, prefix / "work/named").stdout


def test_root_needs_no_daemon_even_in_pid_and_time_namespaces_without_tracefs(prefix):
    need_daemon()
    script = ('umount -q /sys/kernel/tracing; taskset -c "$1" sha256sum /dev/zero & shift; "$@" && '
              '! grep "/sys/kernel/tracing tracefs" /proc/self/mounts')
    run("unshare", "--pid", "--time", "--monotonic", 86400, "--fork", "--kill-child", "--mount-proc",
        "sh", "-c", script, "sh", CPUS[1], *launcher("openmpi", 2), MPIRECORD, "-o", "run", "--kernel",
        "ALL, syscalls:sys_enter_sched_setaffinity", prefix / STALLED, "quiet", 8)
    report = analyze()
    culprits = report["critical_path"]["preempted_by"]
    assert sum(time for name, time in culprits.items() if name.startswith("sha256sum (pid ")) > 0.05
    assert report["kernel"]["interrupts"]["count"] > 0 and report["duration"] < 60
    assert report["kernel"]["tracepoints"] == {"syscalls:sys_enter_sched_setaffinity": 2}


def test_ranks_on_one_core_are_not_noise(prefix):
    report, _ = as_ordinary_user(prefix, "shared", "shared")
    top = findings_besides_noise(report)[0]
    assert (top["kind"], top["ranks"]) == ("shared_core", [0, 1])


@pytest.mark.parametrize("privileged", [False, True])
def test_a_rank_stalled_by_fsync_is_blamed(prefix, privileged):
    need(run("stat", "-fc", "%T", prefix).stdout != "tmpfs\n", "fsync does nothing in this temporary directory")
    if privileged:
        need_daemon()
        record("openmpi", 2, prefix / STALLED, "fsync", flags=["--kernel", "all", "--io", "off"])
        report = analyze()
        assert any(name.endswith(" write") for name in report["kernel"]["block_io"])
    else:
        report, _ = as_ordinary_user(prefix, "fsync", "fsync", flags=["--io", "off"])
    top = findings_besides_noise(report)[0]
    assert (top["kind"], top["ranks"]) == ("slow_io", [1]) and "fsync" in top["message"]


def test_a_rank_that_only_sleeps_is_not_blamed_on_io(prefix):
    report, _ = as_ordinary_user(prefix, "sleep", "sleep")
    assert report["kernel"]["blocked"]["per_rank"][1] >= 15 * 0.03 * 0.9
    assert "slow_io" not in [finding["kind"] for finding in report["findings"]]


def test_a_rank_stalled_by_page_faults_is_blamed(prefix):
    report, _ = as_ordinary_user(prefix, "faults", "faults")
    top = findings_besides_noise(report)[0]
    assert (top["kind"], top["ranks"]) == ("page_faults", [1]) and "touch_fresh_memory" in top["message"]
    # A fault takes two records. On a busy machine the ring may overflow, and the records are then counted as lost.
    assert 2 * report["kernel"]["page_faults"]["count"] + lost_records(report) >= 2 * 15 * 8192


def test_a_rank_that_waits_for_a_mapped_file_is_blamed(prefix):
    need(run("stat", "-fc", "%T", prefix).stdout != "tmpfs\n", "this temporary directory is never read from a disk")
    report, _ = as_ordinary_user(prefix, "mapped", "mapped", 8)
    [finding] = [finding for finding in report["findings"] if finding["kind"] == "major_faults"]
    assert finding["ranks"] == [1] and "read_mapped_table" in finding["message"]
    assert report["kernel"]["page_faults"]["major"] == pytest.approx(8 * 1024, rel=0.05)


def test_moves_between_cores_are_counted(prefix):
    record("openmpi", 1, prefix / STALLED, "moves", 4)
    assert analyze()["kernel"]["migrations"]["count"] == pytest.approx(4000, abs=10)


def test_interrupts_that_take_a_core_are_named(prefix):
    need_daemon()
    # Each sample is a timer interrupt. Without the class sched, other processes cannot outweigh them.
    record("openmpi", 1, prefix / STALLED, "quiet", flags=["--kernel", "samples,irq", "--sample-period", "20us"])
    report = analyze()
    path = report["critical_path"]
    assert report["kernel"]["interrupts"]["count"] > 2000 and 0.002 < path["kernel"]["interrupts"] < path["length"] / 2
    named = any("to the interrupts " in finding["message"] for finding in report["findings"])
    assert named == (path["kernel"]["interrupts"] >= max(0.01, path["length"] / 20))


def test_dropped_segments_are_blamed_on_retransmits(prefix):
    need_daemon()
    run(TESTBED / "fake-cluster", "--mpi", "openmpi", "--", MPIRECORD, "-o", "run", "--kernel", "default,tcp",
        prefix / STALLED, "drops", 5)
    report = analyze()
    assert report["kernel"]["retransmits"]["per_rank"][0] >= 2
    assert "retransmits" in [finding["kind"] for finding in report["findings"]]


def test_every_system_call_of_a_storm_is_recorded_or_counted_as_lost(prefix):
    need_daemon()
    record("openmpi", 2, prefix / STALLED, "syscalls", 2, flags=["--kernel", "syscalls"])
    report = analyze()
    lost = lost_records(report)
    assert 2 * report["kernel"]["syscalls"]["count"] + lost >= 2 * 2 * CALLS_PER_ROUND - 100
    assert "getppid" in report["kernel"]["syscalls"]["by"]
    assert not {"poll", "epoll_wait", "sched_yield"} & set(report["kernel"]["syscalls"]["by"])


def test_a_ring_that_overflows_counts_its_loss(prefix):
    report, _ = as_ordinary_user(prefix, "overflow", "unread", 4, flags=["--kernel-buffer", "4k"])
    lost = lost_records(report)
    assert lost > 0 and not report["complete"]
    assert 2 * report["kernel"]["page_faults"]["count"] + lost >= 2 * 4 * 8192 * 0.95
    run("otf2-print", "--silent", "-Werror", prefix / "work/overflow/trace.otf2")


def test_tcp_transfers_tile_their_streams_and_no_byte_arrives_before_it_was_sent(mpi):
    need_daemon()
    run(TESTBED / "fake-cluster", "--mpi", mpi, "--env", f"LD_PRELOAD={MPICH_AID}", "--",
        MPIRECORD, "-o", "run", "--kernel", "tcp", program(mpi, "stalled"), "exchange", 6)
    streams = defaultdict(lambda: defaultdict(list))
    with otf2.reader.open("run/trace.otf2") as trace:
        for _, event in trace.events:
            if isinstance(event, otf2.events.ParameterString) and event.parameter.name.startswith("kernel:tcp_"):
                note = defaultdict(int, {key.name: value for key, value in event.attributes.items()})
                streams[event.string][event.parameter.name].append(
                    (note["OFFSET"], note["OFFSET"] + note["BYTES"], event.time - note["AGE"], note["DURATION"]))
    busy = [stream for stream in streams.values() if sum(b - a for a, b, _, _ in stream["kernel:tcp_send"]) > 400000]
    assert len(busy) == 2
    for stream in busy:
        sends, receives = stream["kernel:tcp_send"], stream["kernel:tcp_receive"]
        assert len(receives) >= 4
        for transfers in (sends, receives):
            assert all(before[1] == after[0] for before, after in zip(transfers, transfers[1:]))
        for first, _, end, duration in sends:
            # The reader applies the recorded clock offsets, which may be some microseconds off.
            assert all(arrival > end - duration - 200_000 for a, b, arrival, _ in receives if a <= first < b)


def test_the_job_goes_on_if_the_daemon_dies(prefix):
    need_daemon()
    with daemon(prefix) as served:
        words = job(prefix, "orphaned", ["quiet", 40], ["--kernel", "default,wakeups", "--daemon", served.socket])
        with background("timeout", 100, *words, cwd=prefix / "work", stderr=subprocess.DEVNULL) as ranks:
            wait_until(lambda: run("ss", "-xH", "src", served.socket).stdout.count("\n") == 2)
            wait_until(lambda: "perf_event" in run("ls", "-l", f"/proc/{served.pid}/fd", status=None).stdout)
            run("sleep", 0.3)
            served.send_signal(signal.SIGKILL)
            assert ranks.wait() == 0
    report = analyze(prefix / "work/orphaned")
    assert report["calls"]["MPI_Barrier"]["count"] == 80
    assert any("mpirecordd stopped during the run" in anomaly["message"] for anomaly in report["anomalies"])


def test_check_lists_every_class_with_the_cure(prefix):
    text = run(*as_user(OWNER), prefix / "bin/mpirecord", "--check", "--daemon", prefix / "none", status=None).stdout
    answers = dict(re.findall(r"^  (\w+) +(yes|no) ", text, re.MULTILINE))
    assert [name for name, answer in answers.items() if answer == "yes"][:3] == ["sched", "faults", "samples"]
    assert {answers[name] for name in ["wakeups", "irq", "syscalls", "block", "tcp"]} == {"no"}
    assert "ask the administrator" in text


def test_check_finds_everything_for_root():
    need_root("open tracepoints")
    assert re.findall(r"^  ([a-z]+) +yes ", run(MPIRECORD, "--check").stdout, re.MULTILINE) == [
        "sched", "faults", "samples", "wakeups", "irq", "syscalls", "block", "tcp", "probes"]
