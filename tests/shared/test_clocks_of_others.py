"""Synchronizes and exports traces that other tools recorded."""
import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import MPIANALYZE, analyze, run  # noqa: E402
from skewed import events  # noqa: E402

TRACES = Path(os.environ["MPIANALYZE_SHARED_TRACES"])
MESSAGES_ALONE = [["--sync", "hull"], ["--sync-from", "messages"]]


@pytest.mark.parametrize("flags", MESSAGES_ALONE)
def test_ten_real_nodes_agree_with_what_score_p_measured(flags):
    trace = TRACES / "public/sst-macro-10-nodes"
    clocks = analyze(trace, *flags)["clocks"]
    assert (clocks["method"], clocks["violations_after"], len(clocks["domains"])) == ("hull", 0, 10)
    assert clocks["violations_before"] > 0
    for ours, theirs in zip(clocks["domains"], analyze(trace, "--sync", "recorded")["clocks"]["domains"]):
        assert abs(ours["offset"] - theirs["offset"]) <= min(ours["bound"], 100e-6)


@pytest.mark.parametrize("flags", [[], *MESSAGES_ALONE])
def test_eztrace_shows_its_late_sender(flags):
    report = analyze(TRACES / "reference/eztrace_late_sender", *flags)
    assert (len(report["clocks"]["domains"]), report["clocks"]["violations_after"]) == (4, 0)
    assert report["waits"]["late_sender"]["total"] == pytest.approx(0.4, rel=0.03)


@pytest.mark.parametrize("expected", sorted(TRACES.glob("reference/*/expected.json")),
                         ids=lambda path: path.parent.name)
def test_offsets_between_ranks_of_one_node_are_not_applied(expected):
    clocks = analyze(expected.parent)["clocks"]
    assert (len(clocks["domains"]), clocks["method"], clocks["violations_after"]) == (1, "none", 0)


@pytest.mark.parametrize("anchor", sorted(TRACES.rglob("*.otf2")), ids=lambda path: path.parent.name)
def test_a_copy_has_the_same_events_and_results(anchor, tmp_path):
    run(MPIANALYZE, "export", anchor, "--otf2", tmp_path)
    assert events(tmp_path / "trace.otf2", strict=False) == events(anchor, strict=False)
    before, after = analyze(anchor), analyze(tmp_path)
    assert after["clocks"]["violations_before"] == 0
    for key in ["events", "duration", "calls", "messages", "waits", "counters"]:
        assert after[key] == before[key]
