"""export --perfetto, read by the rules of Perfetto's importer."""
import json
from collections import Counter
from pathlib import Path

import pytest

from harness import MPIANALYZE, analyze, launch, program, record, run
from perfetto_rules import Imported
from relay import write_relay
from test_gpu_traces import Process


def export(trace, *flags):
    run(MPIANALYZE, "export", trace, "--perfetto", "trace.json", *flags)
    return json.loads(Path("trace.json").read_text())["traceEvents"]


def slices(events):
    """Those that Perfetto makes of them, which must be all, with every flow."""
    imported = Imported(events)
    assert imported.errors == {}
    assert len(imported.slices) == sum(event["ph"] in "BX" for event in events)
    assert len(imported.flows) == sum(event["ph"] == "s" for event in events)
    return imported.slices


def total(found, category, name=None):
    return sum(item["dur"] for item in found if item["cat"] == category and name in (None, item["name"])) / 1e6


def test_a_real_run_agrees_with_the_json():
    record("openmpi", 4, program("openmpi", "planted"), "halo")
    report, events = analyze(), export("run")
    found = slices(events)
    assert Counter(item["name"] for item in found if item["cat"] == "mpi") == {
        name: call["count"] for name, call in report["calls"].items()}
    assert sum(item["name"] == "extra_work" for item in found) == 8
    assert total(found, "mpi", "MPI_Waitall") == pytest.approx(report["calls"]["MPI_Waitall"]["time"])
    assert total(found, "wait", "late_sender") == pytest.approx(report["waits"]["late_sender"]["total"])

    path = [item for item in found if item["cat"] == "critical_path"]
    assert len({(item["pid"], item["tid"]) for item in path}) == 1
    assert total(path, "critical_path", "rank 2") == pytest.approx(report["critical_path"]["per_rank"][2])
    assert total(path, "critical_path") == pytest.approx(report["critical_path"]["length"])

    flows = Imported(events).flows
    assert len(flows) == report["messages"]["matched"]
    assert sum(event["args"]["bytes"] for event in events if event["ph"] == "s") == report["messages"]["bytes"]
    for start, end in flows:
        assert start["name"] in ("MPI_Isend", "MPI_Startall") and end["name"] == "received"
        assert "MPI_Waitall" in (end["parent"]["name"], end["parent"]["parent"]["name"])


def test_a_message_points_to_a_receive_that_began_before_its_send():
    flows = Imported(export(write_relay("relay"))).flows
    assert [(start["name"], end["pid"] - start["pid"]) for start, end in flows] == [("MPI_Send", 1)] * 8


def test_a_region_without_length_does_not_end_its_caller():
    found = slices(export(write_relay("relay", stall_ms=0)))
    assert [item["dur"] for item in found if item["name"] == "stall"] == [0]
    assert [item["dur"] for item in found if item["name"] == "main"] == [32_000] * 3


def test_launches_point_to_their_kernels():
    process = Process()
    for _ in range(3):
        process.launch("solve", 1000)
        process.sync()
    process.write()
    events = export("run")
    assert sum(item["name"] == "solve" for item in slices(events)) == 3
    assert [(start["name"], end["name"]) for start, end in Imported(events).flows] == [("cuLaunchKernel", "solve")] * 3


@pytest.mark.parametrize("phases, error", [
    ([("B", 1), ("E", 1)], "unfinished slice"),
    ([("X", 1), ("X", 2)], "overlapping slice"),
    ([("s", 1)], "flow outside a slice"),
    ([("X", 1), ("f", 2), ("s", 3)], "flow without a start"),
])
def test_the_rules_refuse_what_perfetto_would(phases, error):
    common = {"pid": 1, "tid": 1, "name": "a", "cat": "b", "id": 1, "dur": 5, "bp": "e"}
    assert error in Imported([{**common, "ph": phase, "ts": time} for phase, time in phases]).errors


def test_a_window_names_and_counters():
    name = 'a "name"\\\n'
    events = export(write_relay("relay", stall_name=name), "--from", "10ms", "--to", "50ms")
    found = slices(events)
    assert min(item["ts"] for item in found) == 10_000
    assert max(item["ts"] + item["dur"] for item in found) == pytest.approx(50_000)
    assert [item["pid"] for item in found if item["name"] == name] == [2]
    assert {event["args"]["name"] for event in events if event.get("name") == "process_name"} == {
        "Critical path", "rank 0 on left", "rank 1 on left", "rank 2 on right"}
    assert max(event["args"]["thread 0"] for event in events if event["ph"] == "C") == 2e6


def test_distributed_gives_the_same_events():
    alone = export(write_relay("relay"))
    launch("openmpi", 2, MPIANALYZE, "export", "relay", "--distributed", "--perfetto", "distributed.json")
    together = json.loads(Path("distributed.json").read_text())["traceEvents"]
    assert sorted(map(json.dumps, together)) == sorted(map(json.dumps, alone))


def test_mistakes_get_a_clear_error():
    write_relay("relay")
    assert "either" in run(MPIANALYZE, "export", "relay", "--perfetto", "a", "--otf2", "b", status=2).stderr
    assert "cannot write /dev/full" in run(MPIANALYZE, "export", "relay", "--perfetto", "/dev/full", status=1).stderr
