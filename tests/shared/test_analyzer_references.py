"""Holds the analysis against Scalasca's results, and against the known counts of published traces."""
import json
import os
import re
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import analyze, run  # noqa: E402

TRACES = Path(os.environ["MPIANALYZE_SHARED_TRACES"])
ANCHORS = sorted(TRACES.rglob("*.otf2"))
REFERENCES = sorted(path.parent for path in TRACES.glob("reference/*/expected.json"))
SCALASCA_WAITS = {
    "late_sender": "mpi_latesender", "late_receiver": "mpi_latereceiver", "wait_at_barrier": "mpi_barrier_wait",
    "wait_at_nxn": "mpi_wait_nxn", "late_broadcast": "mpi_latebroadcast", "early_scan": "mpi_earlyscan",
    "wait_at_finalize": "mpi_finalize_wait",
}


def name_of(path):
    return str(path.relative_to(TRACES))


def both_results(trace):
    return analyze(trace, "--sync", "recorded"), json.loads((trace / "expected.json").read_text())["metrics"]


@pytest.mark.parametrize("trace", REFERENCES, ids=name_of)
def test_waits_and_messages_equal_scalascas(trace):
    report, expected = both_results(trace)
    for kind, key in SCALASCA_WAITS.items():
        if (trace.name, kind) == ("corners", "wait_at_nxn"):
            assert report["waits"][kind]["total"] == pytest.approx(0.09, rel=0.05)  # Scalasca leaves out Alltoallv
            continue
        assert report["waits"][kind]["per_rank"] == pytest.approx(expected[key]["per_rank"], rel=0.01, abs=1e-5), kind
    assert report["messages"] == {
        "matched": expected["p2p_messages_sent"]["total"], "bytes": expected["p2p_bytes_sent"]["total"],
        "unmatched_sends": 0, "unmatched_receives": 0}
    assert report["complete"]


@pytest.mark.parametrize("trace", [path for path in REFERENCES if path.name not in
                                   ("imb_zero_bytes", "corners", "early_reduce")], ids=name_of)
def test_critical_path_equals_scalascas(trace):
    """The traces left out have waits that Scalasca does not see, or a path longer than the run."""
    report, expected = both_results(trace)
    path = expected["critical_path"]
    per_rank = path["per_rank"]
    for call_path, times in path["per_callpath_rank"].items():
        if re.search("/MPI_Init(_thread)?$", call_path):
            per_rank = [whole - part for whole, part in zip(per_rank, times)]
    assert report["critical_path"]["per_rank"] == pytest.approx(per_rank, abs=0.01 * sum(per_rank))


@pytest.mark.parametrize("name, region", [
    ("late_sender", "extra_work"), ("late_receiver", "extra_work"), ("barrier", "compute"), ("nxn", "extra_work"),
    ("late_broadcast", "extra_work"), ("early_reduce", "extra_work"), ("pipeline", "extra_work"),
    ("halo", "extra_work"), ("corners", "extra_work")])
def test_top_delay_cost_is_the_planted_region(name, region):
    report = analyze(TRACES / "reference" / name)
    delay = report["delay"]
    waiting = sum(wait["total"] for wait in report["waits"].values())
    assert max(delay["per_region"], key=delay["per_region"].get) == region
    assert delay["total"] + delay["unexplained"] == pytest.approx(waiting)
    assert 0 <= delay["unexplained"] < 0.05 * waiting


def test_waits_that_scalasca_misses():
    assert analyze(TRACES / "reference/early_reduce")["waits"]["early_reduce"]["total"] == pytest.approx(0.3, rel=0.05)
    assert analyze(TRACES / "reference/corners")["waits"]["wait_in_probe"]["total"] == pytest.approx(0.09, rel=0.05)


@pytest.mark.parametrize("name, messages", [
    ("pipit-ping-pong-papi", 16), ("tracer-stencil4d-32", 512), ("sst-macro-10-nodes", 1440)])
def test_published_traces_have_their_messages(name, messages):
    found = analyze(TRACES / "public" / name)["messages"]
    assert (found["matched"], found["unmatched_sends"], found["unmatched_receives"]) == (messages, 0, 0)


@pytest.mark.parametrize("anchor", ANCHORS, ids=name_of)
def test_every_trace_has_the_events_that_libotf2_reads_and_a_path_without_holes(anchor):
    report = analyze(anchor)
    printed = re.findall(r"^[A-Z_]+ +\d+ +\d+ ", run("otf2-print", anchor).stdout, re.MULTILINE)
    assert report["events"] == len(printed)
    assert report["complete"]
    path = report["critical_path"]
    assert 0 < path["length"] <= report["duration"]
    assert sum(path["per_rank"]) == pytest.approx(path["length"], abs=1e-8)
    assert sum(path["per_region"].values()) == pytest.approx(path["length"], abs=1e-8)


@pytest.mark.parametrize("name, threads", [("casita-cloverleaf", 2), ("casita-cuda-simple", 4)])
def test_streams_and_metric_locations_are_no_threads(name, threads):
    report = analyze(TRACES.parent / "gpu-traces" / name)
    assert (report["ranks"], report["threads"], report["complete"]) == (2, threads, True)
