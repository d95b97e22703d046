"""The HTML report, as a user sees it in Chromium."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

import skewed
from browser import Browser, find_chromium, seconds
from harness import BUILD, MPIANALYZE, launch, need, program, record, run
from page_reading import AXIS, colour_at, fragment, pair, point, report_on, shown, time_split
from relay import SOURCE, write_relay

TABS = ["Timeline", "Flame graph", "Source", "Profile", "Communication", "Clocks", "Summary"]


@pytest.fixture(scope="module")
def shared_browser():
    need(find_chromium(), "chromium is not installed; scripts/install-deps installs it")
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def browser(shared_browser):
    """Any console message, exception or request fails the test."""
    shared_browser.problems.clear()
    yield shared_browser
    assert shared_browser.problems == []


@pytest.fixture
def relay():
    Path("relay.c").write_text(SOURCE)
    return report_on(write_relay("relay"))


def visit_every_tab(browser):
    for tab in TABS:
        browser.click("header nav a", tab)
        assert browser.texts("header .current")[0] == tab
        assert browser.texts(".tab .card")
        assert not re.search(r"\b(NaN|undefined|Infinity)\b|\[object", browser.evaluate("document.body.innerText"))


def test_numbers_of_a_real_run_are_those_of_the_json(browser):
    record("openmpi", 4, program("openmpi", "planted"), "pipeline")
    report = report_on("run")
    browser.open("page.html")
    assert f"{report['events']:,} events" in browser.texts(".facts")[0]
    assert browser.texts(".finding h3 a") == [finding["title"] for finding in report["findings"]] != []
    assert seconds(re.search(r"Gain: (.*?),", browser.texts(".cost")[0])[1]) == shown(report["findings"][0]["gain"])
    assert time_split(browser, ".time") == shown(report["time"])
    assert [float(row[1].strip("<%")) for row in browser.rows(".efficiency")] == pytest.approx(
        [100 * factor for factor in report["efficiency"].values()], abs=0.51)
    waits = {name: seconds(time) for name, time, _ in browser.rows(".waits")}
    assert waits["Late sender"] == shown(report["waits"]["late_sender"]["total"])
    delays = {name.split()[0]: seconds(time) for name, time, _ in browser.rows(".delay")}
    assert delays["extra_work"] == shown(report["delay"]["per_region"]["extra_work"])

    browser.click(".delay a", "extra_work")
    assert "void extra_work(" in browser.texts(".chosen")[0]
    visit_every_tab(browser)

    browser.open("page.html", "tab=timeline&time=0,1000")
    assert time_split(browser, ".statistics") == shown(report["time"])
    assert f"received {report['messages']['matched']} messages" in browser.texts(".statistics .note")[0]
    rows = browser.rows(".statistics")
    for rank, time in enumerate(report["critical_path"]["per_rank"]):
        assert sum(seconds(row[1]) for row in rows if row[0] == f"rank {rank}") == shown(time)
    if "kernel" in report and report["kernel"]["blocked"]["total"] > 0:
        blocked = sum(seconds(row[1]) for row in rows if row[0].startswith("blocked"))
        assert blocked == pytest.approx(report["kernel"]["blocked"]["total"], rel=0.1)


def test_a_finding_leads_to_its_worst_instance(browser, relay):
    browser.open("page.html")
    browser.click(".finding .message")
    worst = relay["findings"][0]["worst"]
    begin, end = pair(browser, "time")
    assert fragment(browser)["tab"] == "timeline"
    assert begin <= worst["from"] < worst["to"] <= end
    browser.evaluate("history.back()")
    browser.until("document.querySelector('.summary-tab')")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_timeline_shows_the_cause(browser, relay, theme):
    browser.open("page.html", f"tab=timeline&time=0,0.13&theme={theme}")
    assert browser.evaluate("getComputedStyle(document.body).colorScheme") == theme
    assert [colour_at(browser, *point(browser, 0.08, lane)) for lane in range(3)] == [
        ["waiting"], ["blamed"], ["waiting"]]
    assert colour_at(browser, *point(browser, 0.003, 0, depth=0.25)) == ["computing"]
    assert colour_at(browser, *point(browser, 0.003, 0, depth=0.8)) == ["counter"]
    path = [[colour_at(browser, *point(browser, 0.08, lane, depth / 100)) for depth in range(40, 52, 2)]
            for lane in range(3)]
    assert [["path"] in column for column in path] == [False, True, False]


def test_tooltips(browser, relay):
    browser.open("page.html", "tab=timeline&time=0,0.13")
    assert browser.hover(*point(browser, 0.08, 1))[:3] == [
        "Computing for 100 ms", "stall (relay.c:2)", "On the critical path"]
    waiting = browser.hover(*point(browser, 0.08, 2))
    assert waiting[:3] == ["Waiting 100 ms for rank 1", "MPI_Recv in main", "late sender"]
    assert waiting[-1].startswith("rank 2 on right, at 0.0")
    assert "operations: 2.00 M op/s" in browser.hover(*point(browser, 0.003, 0))
    assert "Message from rank 0 to rank 1: 256 B, tag 0, received after 1.00 µs" in browser.hover(
        *point(browser, 0.006, 1))


def test_zoom_pan_and_select_are_kept_in_the_fragment(browser, relay):
    browser.open("page.html", "tab=timeline&time=0.02,0.08")
    browser.press("+")
    assert pair(browser, "time") == pytest.approx([0.03, 0.07])
    browser.press("ArrowRight", "-")
    assert pair(browser, "time") == pytest.approx([0.028, 0.088])

    under_mouse = point(browser, 0.04, 1)
    browser.wheel(*under_mouse, -250)
    browser.until("!location.hash.includes('0.028')")
    assert pair(browser, "time") == pytest.approx([0.034, 0.064], abs=1e-4)
    browser.drag(point(browser, 0.05, 1), point(browser, 0.04, 1))
    assert pair(browser, "time") == pytest.approx([0.044, 0.074], abs=1e-4)

    browser.drag(point(browser, 0.05, 1), point(browser, 0.06, 1), shift=True)
    assert pair(browser, "select") == pytest.approx([0.05, 0.06], abs=1e-4)
    selected = time_split(browser, ".statistics")
    assert (selected["computing"], selected["waiting"]) == pytest.approx((0.01, 0.02), rel=0.02)
    browser.press("]", "ArrowUp")
    assert pair(browser, "lanes") == [0, 0]
    assert time_split(browser, ".statistics")["computing"] == 0

    browser.click("input[name=path]")
    picture = "document.querySelector('canvas').toDataURL()"
    before = browser.evaluate(picture)
    browser.open("page.html", browser.evaluate("location.hash")[1:])
    assert browser.evaluate(picture) == before
    browser.click("button", "Whole run")
    assert browser.evaluate(picture) != before
    assert pair(browser, "lanes") == [0, 2]


@pytest.mark.parametrize("nonsense", ["tab=nothing&run=7", "tab=timeline&time=5,x&lanes=-9,1e9&finding=99&counter=4",
                                      "tab=timeline&time=9,9&select=1e300,1e301", "tab=source&file=0.5&line=-1"])
def test_a_mistyped_fragment_still_shows_the_page(browser, relay, nonsense):
    browser.open("page.html", nonsense)
    assert browser.texts(".tab .card")


def test_source_lines_have_their_measures(browser, relay):
    browser.open("page.html", "tab=source")
    time, waiting, delay, share, number, code = browser.rows(".listing")[1]
    assert (number, code, time, waiting) == ("2", "void stall() {}", "100 ms", "")
    assert seconds(delay) == shown(relay["delay"]["per_region"]["stall"])
    assert share == f"{0.1 / relay['critical_path']['length']:.0%}"


def test_a_click_in_the_source_gives_the_command_that_probes(browser, relay):
    browser.open("page.html", "tab=source")
    assert browser.texts(".probe code") == []
    browser.click(".code", "void stall")
    assert browser.texts(".probe code") == ["mpianalyze probe DIR add relay.c:2", "mpirecord --probe relay.c:2"]


def test_sources_can_be_moved_or_left_out(browser, relay):
    assert "void stall" in Path("page.html").read_text()
    report_on("relay", "--no-source")
    assert "void stall" not in Path("page.html").read_text()
    browser.open("page.html", "tab=source")
    assert browser.rows(".listing")[1][0] == "100 ms"

    os.mkdir("moved")
    os.rename("relay.c", "moved/relay.c")
    report_on("relay", "--source-map", f"{os.getcwd()[:-1]}=moved")
    browser.open("page.html", "tab=source")
    assert "--source-map" in browser.texts(".pane .note")[0]
    for old in (os.getcwd(), os.getcwd() + "/"):
        report_on("relay", "--source-map", "/elsewhere=x", "--source-map", f"{old}=moved")
        assert "void stall" in Path("page.html").read_text()


@pytest.mark.parametrize("name", ["notes.txt", "link.c", "pipe.c"])
def test_only_source_code_is_embedded(name):
    Path("notes.txt").write_text("private words")
    os.symlink("notes.txt", "link.c")
    os.mkfifo("pipe.c")
    report_on(write_relay("relay", source=name))
    page = Path("page.html").read_text()
    assert "private words" not in page and "does not look like source code" in page


def test_text_from_a_trace_stays_text(browser):
    name = "</script><!--<img src=x onerror=console.log(1)>\"'\\ \x1b[31m é"
    source = Path("<b>relay&amp;.c")
    source.write_bytes(b"</SCRIPT><script>console.log(2)</script>\n\xff<i>stall</i>\n")
    trace = write_relay("<u>relay", stall_name=name, source=source, nodes=("<s>a", "<s>a", "<s>b"))
    terminal = run(MPIANALYZE, trace, "--html", "page.html").stdout
    assert "\x1b" not in terminal and "onerror" in terminal
    browser.open("page.html")
    assert name in browser.texts(".finding .where")[0]
    for tab in TABS:
        browser.click("header nav a", tab)
        assert browser.texts("body :is(img, script, b, i, u, s)") == []
    browser.click(".finding .where a")
    assert browser.texts(".code")[0] == "</SCRIPT><script>console.log(2)</script>"
    assert "\ufffd<i>stall</i>" in browser.texts(".chosen .code")


def test_profile_sorts_and_folds(browser, relay):
    def order():
        return [row[0].split()[0] for row in browser.rows(".profile") if row[0].startswith(("st", "MPI_Recv"))]

    browser.open("page.html", "tab=profile")
    rows = browser.rows(".profile")
    assert seconds(rows[0][4]) == shown(sum(relay["time"].values()))
    receive = next(row for row in rows if row[0].startswith("MPI_Recv"))
    assert int(receive[2]) == relay["calls"]["MPI_Recv"]["count"]
    assert seconds(receive[4]) == shown(relay["calls"]["MPI_Recv"]["time"])
    assert order() == ["MPI_Recv", "stall", "step"]
    browser.click("th button", "Visits")
    assert order() == ["step", "MPI_Recv", "stall"]
    browser.click("th button", "Visits")
    assert order() == ["stall", "MPI_Recv", "step"] and fragment(browser)["sort"] == "-visits"
    browser.click("button.opener")
    assert len(browser.rows(".profile")) == 1


def test_matrix(browser, relay):
    browser.open("page.html", "tab=matrix")
    assert browser.rows(".pairs") == [[f"From rank {flow['from']} to rank {flow['to']}", str(flow["messages"]),
                                       "1.00 KiB"] for flow in relay["traffic"]["matrix"]] != []
    box = browser.box(".heat-map")
    assert browser.hover(box["right"] - 40, box["y"] + box["height"] / 2) == [
        "From rank 1 to rank 2", "4 messages, 1.00 KiB"]


def test_clocks(browser):
    job = skewed.Run([skewed.clock(), skewed.clock(offset=3 * 10**9, ppm=20), skewed.clock(offset=-10**7, ppm=-5)])
    job.ping_pongs(100)
    domains = report_on(job.write("skewed"))["clocks"]["domains"]
    browser.open("page.html", "tab=clocks")
    rows = browser.rows(".clocks")
    assert [seconds(row[2]) for row in rows] == shown([domain["offset"] for domain in domains])
    assert [seconds(row[4][1:]) for row in rows] == shown([domain["bound"] for domain in domains])
    assert sorted(title.split(":")[0] for title in browser.texts(".clock h2")) == ["n1", "n2"]


def test_an_incomplete_trace_says_so(browser):
    record("openmpi", 2, program("openmpi", "die"), "kill", status=None)
    report = report_on("run")
    browser.open("page.html")
    assert browser.texts("header .severity") == ["incomplete"]
    assert browser.texts(".anomalies li") == [entry["severity"] + entry["message"] for entry in report["anomalies"]]
    assert "killed" in browser.texts(".endings")[0]
    visit_every_tab(browser)


def test_a_window_past_the_end(browser):
    report_on(write_relay("relay"), "--from", "5s")
    browser.open("page.html")
    visit_every_tab(browser)


def test_a_large_trace_is_summarized_and_says_how_to_see_more(browser):
    need((BUILD / "programs/halo-trace").exists(), "the benchmarks were not built")
    run(BUILD / "programs/halo-trace", "halo", 64, 20, 4)
    report = report_on("halo")
    assert report["ranks"] == 4096 and Path("page.html").stat().st_size <= 15e6
    browser.open("page.html", "tab=timeline&time=0,1000")
    assert time_split(browser, ".statistics") == shown(report["time"])
    more = browser.texts(".more-detail")[0].split()
    browser.click("header nav a", "Flame graph")
    assert "calling contexts count as their callers" in browser.texts(".note")[-1]
    assert browser.texts(".zoomed-flame") == ["All 20.0 ms, 100%"]
    browser.evaluate("location.hash = 'tab=stacks&of=time&for=rank&rank=4095'")
    browser.until("document.querySelector('[name=rank]')")
    assert browser.texts(".zoomed-flame") == ["All 22.0 ms in rank 4095, 22.0 ms in the others: 0"]
    browser.click("header nav a", "Timeline")

    worst = report["findings"][0]["worst"]
    browser.click(".finding h3 a")
    assert pair(browser, "lanes")[0] <= worst["rank"] <= pair(browser, "lanes")[1]
    assert pair(browser, "time")[0] < worst["to"] <= pair(browser, "time")[1]
    assert browser.texts(".more-detail") == []

    part = report_on("halo", *more)
    browser.open("page.html", "tab=timeline&time=0,1000")
    assert browser.texts(".more-detail") == []
    assert time_split(browser, ".statistics") == shown(part["time"])
    shutil.rmtree("halo")


def test_comparison(browser):
    write_relay("old", stall_ms=20)
    write_relay("new")
    result = run(MPIANALYZE, "compare", "old", "new", "--html", "page.html", "--json", "-", "--fail-above", "10",
                 status=3)
    comparison = json.loads(result.stdout)
    browser.open("page.html")
    assert f"{comparison['percent']:.0f}% slower" in browser.texts(".verdict")[0]
    name, *times = browser.rows(".regions")[0]
    first = comparison["regions"][0]
    assert name == first["name"] and name.startswith("stall")
    assert list(map(seconds, times)) == shown([first["old"], first["new"], first["change"]])

    pictures = "[...document.querySelectorAll('.timeline canvas')].map((canvas) => canvas.toDataURL())"
    before = browser.evaluate(pictures)
    browser.click("canvas")
    browser.press("+")
    assert [old != new for old, new in zip(before, browser.evaluate(pictures))] == [True, True]

    browser.click("header nav a", "Summary")
    for side, waited in (("Old", "20.0 ms"), ("New", "100 ms")):
        browser.click("header nav a", side)
        assert ["stall (relay.c:2)", waited] in [row[:2] for row in browser.rows(".critical-path")]


@pytest.mark.parametrize("sampled", [False, True])
def test_the_page_does_not_depend_on_threads_or_processes(sampled):
    report_on(write_relay("relay", sampled=sampled))
    run(MPIANALYZE, "relay", "-j", "1", "--html", "one.html")
    launch("openmpi", 2, MPIANALYZE, "relay", "--distributed", "--html", "distributed.html")
    page = Path("page.html").read_text()
    assert Path("one.html").read_text() == page == Path("distributed.html").read_text()
    assert run(MPIANALYZE, "relay", "--html", "-").stdout == page


@pytest.mark.parametrize("flags, status, words", [
    (["--no-source"], 2, "go with --html"),
    (["--html", "page.html", "--source-map", "nowhere"], 2, "two directories"),
    (["--html", "-", "--json", "-"], 2, "different files"),
    (["--html", "missing/page.html"], 1, "cannot write missing/page.html"),
])
def test_mistakes_get_a_clear_error(flags, status, words):
    assert words in run(MPIANALYZE, write_relay("relay"), *flags, status=status).stderr


def test_a_small_negative_level_from_a_plugin_holds_to_the_end(browser):
    record("openmpi", 1, program("openmpi", "plugged"), "energy", flags=["--plugin", "values"])
    end = report_on("run")["duration"]
    browser.open("page.html", f"tab=timeline&time={end - 0.2},{end}")
    box = browser.box(".timeline canvas")
    x, heights = box["x"] + box["width"] / 2, range(int(box["y"]) + AXIS, int(box["y"] + box["height"]), 4)
    y = next(y for y in reversed(heights) if colour_at(browser, x, y) == ["counter"])
    assert any(line.startswith("energy: -0.00125") for line in browser.hover(x, y))
