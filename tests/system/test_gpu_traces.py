"""Traces of GPUs as Score-P writes them, with times that are known exactly."""
import json

import otf2
import pytest
from otf2.enums import GroupType, LocationType, Paradigm, RegionRole

from harness import MPIANALYZE, analyze, run

US = 1000
KERNEL_ROLE = RegionRole(40)


class Process:
    """One host thread and its streams. Times are microseconds; a launch takes 4, and a kernel starts 2 later."""

    def __init__(self, skew=0):
        self.now, self.ends, self.skew = 1000, {}, skew
        self.events = {"host": []}

    def host(self, name, length):
        self.events["host"].append((name, self.now, self.now + length))
        self.now += length

    def launch(self, name, length, stream=0, after=None, call="cuLaunchKernel", lost=False, lasts=4):
        self.host(call, lasts)
        begin = max(self.now + 2, self.ends.get(stream, 0), self.ends.get(after, 0))
        self.ends[stream] = begin + length
        if not lost:
            self.events.setdefault(stream, []).append((name, begin + self.skew, begin + length + self.skew))

    def sync(self, stream=0):
        self.host("cuStreamSynchronize", max(0, self.ends[stream] - self.now) + 1)

    def write(self, version=6):
        with otf2.writer.open("run", timer_resolution=10**9) as trace:
            define = trace.definitions
            process = define.location_group("Process", system_tree_parent=define.system_tree_node("node"))
            places = {key: define.location(f"CUDA[0:{key}]", group=process, type=LocationType(1 + (key != "host")))
                      for key in self.events}
            define.group("CUDA", GroupType.COMM_LOCATIONS, Paradigm.CUDA, members=list(places.values()))
            members = define.group("members", GroupType.COMM_GROUP, Paradigm.CUDA, members=list(places.values()))
            window = define.rma_win("CUDA_WINDOW", define.comm("", members))
            for key, events in self.events.items():
                writer = trace.event_writer_from_location(places[key])
                for name, begin, end in events:
                    if name == "upload":
                        writer.rma_get(begin * US, window, 0, 4096, 42)
                        writer.rma_op_complete_blocking(end * US, window, 42)
                        continue
                    file = "CUDA_KERNEL" if key != "host" else "CUDRV" if name.startswith(("cu", "hip")) else "app.c"
                    if version >= 9 and key != "host":
                        region = define.region("kernel(double*)", name, source_file="HIP", region_role=KERNEL_ROLE,
                                               paradigm=Paradigm.CUDA)
                    else:
                        region = define.region(name, source_file=file, region_role=RegionRole.FUNCTION,
                                               paradigm=Paradigm.COMPILER if file == "app.c" else Paradigm.CUDA)
                    writer.enter(begin * US, region)
                    writer.leave(end * US, region)
        return analyze()


def gain(speedup):
    result = json.loads(run(MPIANALYZE, "predict", "run", "--json", "-", "--speedup", speedup).stdout)
    return result["measured"] - result["predicted"]


def on_path(report):
    return {name: round(kernel["on_path"] * 1e6) for name, kernel in report["gpu"]["kernels"].items()}


def test_a_faster_kernel_gains_only_until_the_host_sets_the_pace():
    process = Process()
    for _ in range(10):
        process.launch("_Z5solvePdi", 1000)
        process.host("overlapped", 802)
        process.sync()
    report = process.write()
    assert on_path(report) == {"solve": 10_000}
    assert report["gpu"]["busy"]["total"] == pytest.approx(0.01)
    assert [(finding["kind"], finding["cost"]) for finding in report["findings"]] == [("gpu_kernel", 0)]
    assert gain("solve=2") == pytest.approx(10 * 200e-6)
    assert gain("overlapped=2") == 0


def test_hidden_kernels_gain_nothing_and_the_host_is_blamed():
    process = Process()
    for _ in range(10):
        process.launch("solve", 300)
        process.host("assemble", 1002)
        process.sync()
    report = process.write()
    assert on_path(report) == {"solve": 0} and gain("solve=2") == 0
    assert [(finding["kind"], finding["where"]) for finding in report["findings"]] == [("gpu_idle", "assemble")]
    assert gain("assemble=100") == pytest.approx(10 * 700e-6)


def test_a_launch_that_finds_the_queue_full_waits_for_a_kernel():
    process, depth = Process(), 100
    for step in range(300):
        room_at = process.events[0][step - depth][2] if step >= depth else 0
        process.launch("solve", 1000, lasts=max(4, room_at + 2 - process.now))
    process.sync()
    assert on_path(process.write()) == {"solve": 300_000}
    assert gain("solve=10") == pytest.approx(300 * 900e-6, 0.01)


def test_kernels_are_known_by_their_role_from_version_9_on():
    process = Process()
    process.launch("_Z5solvePdi", 1000, call="hipLaunchKernel")
    process.host("hipEventSynchronize", 1003)
    assert on_path(process.write(version=9)) == {"solve": 1000}


def test_a_wait_between_streams_is_known_by_its_times():
    process = Process()
    for _ in range(10):
        process.launch("first", 1000, stream=1)
        process.launch("second", 100, stream=2, after=1)
        process.sync(2)
    assert on_path(process.write()) == {"first": 10_000, "second": 1000}
    assert gain("first=2") == pytest.approx(10 * 500e-6)


@pytest.mark.parametrize("skew", [-20, 0, 20])
def test_a_lost_kernel_or_a_skewed_clock_does_not_shift_the_launches(skew):
    process = Process(skew)
    for step in range(10):
        process.launch("solve", 1000, lost=step == 2)
        process.sync()
        process.host("output", 500)
    report = process.write()
    assert on_path(report)["solve"] == pytest.approx(9000, abs=9 * abs(skew))
    assert report["critical_path"]["per_region"]["output"] == pytest.approx(0.005, abs=10e-6 * abs(skew) + 1e-9)
    assert "gpu_kernels_missing" in [anomaly["kind"] for anomaly in report["anomalies"]]


@pytest.mark.parametrize("skew", [0, -80])
def test_lost_kernels_do_not_shift_the_launches_of_a_host_that_never_synchronizes_a_stream(skew):
    process = Process(skew)
    for step in range(20):
        process.launch("upload", 1, call="cuMemcpyHtoD_v2", lost=step in (5, 6), lasts=10)
        process.launch("solve", 300, lost=step in (5, 6))
        process.host("assemble", 1000)
    report = process.write()
    assert on_path(report) == {"solve": 0}
    assert report["critical_path"]["per_region"]["assemble"] == pytest.approx(20 * 1000e-6, 0.01)
    query = "SELECT max(begin - launched) AS s FROM gpu_operations"
    longest = run(MPIANALYZE, "query", "run", "--format", "json", query)
    assert json.loads(longest.stdout)[0]["s"] == pytest.approx((12 + skew) * 1e-6)


@pytest.mark.parametrize("overlapped", [False, True])
def test_only_copies_that_nothing_overlaps_are_a_finding(overlapped):
    process = Process()
    for _ in range(10):
        process.launch("solve", 1000)
        process.launch("upload", 600, stream=int(overlapped), call="cuMemcpyHtoDAsync_v2")
        process.sync()
    report = process.write()
    assert (report["gpu"]["copies"]["count"], report["gpu"]["copies"]["bytes"]) == (10, 40960)
    costs = [finding["cost"] for finding in report["findings"] if finding["kind"] == "gpu_copies"]
    assert costs == ([] if overlapped else [pytest.approx(0.006)])


@pytest.mark.parametrize("variant", ["tiny_launches", "sync_after_launch"])
def test_the_price_of_launching(variant):
    process = Process()
    for _ in range(200):
        process.launch("add", 1)
        if variant == "sync_after_launch":
            process.sync()
    process.sync()
    first = process.write()["findings"][0]
    assert (first["kind"], first["variant"]) == ("gpu_idle", variant)
