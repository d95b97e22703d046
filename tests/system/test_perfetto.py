"""export --perfetto, read by the rules of Chrome's trace format."""
import json
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import MPIANALYZE, analyze, launch, program, record, run
from relay import write_relay


def export(trace, *flags):
    run(MPIANALYZE, "export", trace, "--perfetto", "trace.json", *flags)
    return json.loads(Path("trace.json").read_text())["traceEvents"]


def slices(events):
    """Complete events, also from pairs of begin and end, which must nest and never go back in time."""
    found = [event for event in events if event["ph"] == "X"]
    stacks, latest = defaultdict(list), defaultdict(float)
    for event in events:
        if event["ph"] not in "BE":
            continue
        track = event["pid"], event["tid"]
        assert event["ts"] >= latest[track]
        latest[track] = event["ts"]
        if event["ph"] == "B":
            stacks[track].append(event)
        else:
            begin = stacks[track].pop()
            found.append({**begin, "dur": event["ts"] - begin["ts"]})
    assert not any(stacks.values())
    return found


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

    def call_around(event):
        (name,) = (item["name"] for item in found if item["cat"] == "mpi" and item["tid"] == event["tid"] and
                   item["ts"] < event["ts"] < item["ts"] + item["dur"])
        return name

    starts, ends = ({event["id"]: event for event in events if event["ph"] == phase} for phase in "sf")
    assert starts.keys() == ends.keys() and len(starts) == report["messages"]["matched"]
    assert sum(start["args"]["bytes"] for start in starts.values()) == report["messages"]["bytes"]
    for flow, start in starts.items():
        assert start["ts"] <= ends[flow]["ts"]
        assert call_around(start) in ("MPI_Isend", "MPI_Startall") and call_around(ends[flow]) == "MPI_Waitall"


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
