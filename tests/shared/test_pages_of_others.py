"""Shows every reference and published trace in Chromium, and exports it for Perfetto."""
import json
import os
import re
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from browser import Browser  # noqa: E402
from harness import MPIANALYZE, run  # noqa: E402
from page_reading import shown, time_split  # noqa: E402
from perfetto_rules import Imported  # noqa: E402

TRACES = Path(os.environ["MPIANALYZE_SHARED_TRACES"])
each_trace = pytest.mark.parametrize("anchor", sorted(TRACES.rglob("*.otf2")),
                                     ids=lambda path: str(path.relative_to(TRACES)))


@pytest.fixture(scope="module")
def browser():
    browser = Browser()
    yield browser
    browser.close()


@each_trace
def test_every_tab_shows_and_the_timeline_adds_up(browser, anchor, tmp_path):
    page = tmp_path / "page.html"
    report = json.loads(run(MPIANALYZE, anchor, "--html", page, "--json", "-").stdout)
    browser.problems.clear()
    browser.open(page)
    for tab in ("summary", "stacks", "stacks&as=up&for=rank", "files", "devices", "source", "profile",
                "matrix", "clocks", "timeline&time=0,1e9"):
        browser.evaluate(f"new Promise((done) => {{ onhashchange = () => done(); location.hash = 'tab={tab}'; }})")
        assert not re.search(r"\b(NaN|undefined|Infinity)\b|\[object", browser.evaluate("document.body.innerText"))
    assert browser.problems == []
    assert time_split(browser, ".statistics") == shown(report["time"])


@each_trace
def test_perfetto_keeps_every_slice_and_flow(anchor, tmp_path):
    run(MPIANALYZE, "export", anchor, "--perfetto", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    imported = Imported(events)
    assert imported.errors == {}
    assert len(imported.slices) == sum(event["ph"] in "BX" for event in events) > 0
    assert len(imported.flows) == sum(event["ph"] == "s" for event in events)
