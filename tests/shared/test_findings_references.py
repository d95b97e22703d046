"""Findings, efficiency and the replay, on every shared trace."""
import json
import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import MPIANALYZE, analyze, run  # noqa: E402

TRACES = Path(os.environ["MPIANALYZE_SHARED_TRACES"])
every_trace = pytest.mark.parametrize("anchor", sorted(TRACES.rglob("*.otf2")), ids=lambda path: path.parent.name)


def predict(anchor, *options):
    return json.loads(run(MPIANALYZE, "predict", anchor, "--json", "-", *options).stdout)


@pytest.mark.parametrize("name, kind, region, ranks", [
    ("late_sender", "load_imbalance", "extra_work", [0, 2]), ("late_receiver", "late_receiver", "extra_work", [1, 3]),
    ("barrier", "load_imbalance", "compute", [3]), ("nxn", "load_imbalance", "extra_work", [2]),
    ("late_broadcast", "load_imbalance", "extra_work", [1]), ("early_reduce", "load_imbalance", "extra_work", [3]),
    ("pipeline", "serialization", "extra_work", [1]), ("halo", "load_imbalance", "extra_work", [2]),
    ("corners", "load_imbalance", "extra_work", [1, 3])])
def test_top_finding_names_what_was_planted(name, kind, region, ranks):
    top = analyze(TRACES / "reference" / name)["findings"][0]
    assert (top["kind"], top["where"].split()[0], top["ranks"]) == (kind, region, ranks)


@every_trace
def test_figures_agree_with_each_other(anchor):
    report = analyze(anchor)
    costs = [finding["cost"] for finding in report["findings"]]
    assert costs == sorted(costs, reverse=True)
    assert sum(costs) <= sum(call["time"] for call in report["calls"].values())
    efficiency = report["efficiency"]
    assert all(0 <= factor <= 1 for factor in efficiency.values())
    assert efficiency["parallel"] == pytest.approx(
        efficiency["load_balance"] * efficiency["serialization"] * efficiency["transfer"])
    sent = report["messages"]["matched"] + report["messages"]["unmatched_sends"]
    for table in report["traffic"].values():
        assert sum(row["messages"] for row in table) == sent


@every_trace
def test_replay_gives_the_measured_time_and_moves_the_right_way(anchor):
    same = predict(anchor)
    assert same["predicted"] == same["measured"] == analyze(anchor)["critical_path"]["length"]
    assert predict(anchor, "--ideal-network")["predicted"] < same["measured"]
    assert predict(anchor, "--latency", "50ms")["predicted"] > same["measured"]
