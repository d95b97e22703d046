"""Investigating in the report page, in Chromium and Firefox, each in light and dark colours."""
import re

import pytest

from browser import Browser, find_chromium, seconds
from firefox import Firefox, find_firefox
from harness import SOURCE, need
from page_reading import AXIS, RIGHT_MARGIN, fragment, pair, point, shown
from page_runs import deadlock, device, halo, pipeline, real, relay, relays, sampled, settings, window  # noqa: F401

WIDTH, HEIGHT = 1400, 900
RELAY = "tab=timeline&time=0,0.13"


@pytest.fixture(scope="module", params=[(Browser, find_chromium), (Firefox, find_firefox)], ids=["chromium", "firefox"])
def shared_browser(request):
    kind, find = request.param
    need(find(), "the browser is not installed; scripts/install-deps installs it")
    browser = kind(WIDTH, HEIGHT)
    yield browser
    browser.close()


@pytest.fixture(params=["light", "dark"])
def browser(shared_browser, request):
    """Any console message, exception, request or senseless figure fails the test."""
    shared_browser.problems.clear()
    shared_browser.theme = request.param
    yield shared_browser
    scheme, text, width = shared_browser.evaluate(
        "[getComputedStyle(document.body).colorScheme, document.body.innerText, innerWidth]")
    if width != WIDTH:
        shared_browser.resize(WIDTH, HEIGHT)
    assert shared_browser.problems == [] and scheme == request.param
    assert not re.search(r"\b(NaN|undefined|Infinity)\b|\[object", text)


@pytest.fixture
def show(browser, request):
    """Opens one of the pages of page_runs, and returns its report."""
    def open_page(name, place=""):
        report = request.getfixturevalue(name)
        browser.open(report["page"], place)
        return report
    return open_page


def line_of(marker):
    lines = (SOURCE / "tests/programs/investigated.c").read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if f"/* {marker} */" in text)


def resize(browser, width):
    browser.resize(width, HEIGHT)
    browser.until(f"innerWidth === {width}")
    browser.settle()


def facts(browser):
    return {"title": "".join(browser.texts(".panel h2")), **dict(browser.evaluate(
        "[...document.querySelectorAll('.fact')].map((row) => [...row.children].map((one) => one.innerText.trim()))"))}


def rank_of(text):
    return int(re.match(r"rank (\d+)", text)[1])


def flames(browser):
    """The top of each function's box, and its share of the graph's width."""
    return dict(browser.evaluate("""[...document.querySelectorAll('.flame')].reverse().map((box) => [box.textContent,
        { top: box.offsetTop, share: box.offsetWidth / box.parentNode.clientWidth }])"""))


def functions(browser):
    return {row[0].lstrip("▾▸").split()[0]: row[1:] for row in reversed(browser.rows(".functions"))}


def focused(browser):
    return browser.evaluate("document.activeElement.name || document.activeElement.textContent")


def focus(browser, selector, text=""):
    browser.evaluate(f"[...document.querySelectorAll('{selector}')]"
                     f".find((node) => node.textContent.startsWith('{text}')).focus()")


def test_flame_graph_of_the_critical_path(browser, show):
    path = show("real", "tab=stacks")["critical_path"]
    boxes = flames(browser)
    for name in ("main", "advance", "refine"):
        assert boxes[name]["share"] == pytest.approx(path["inclusive"][name] / path["length"], abs=0.005)
    assert boxes["main"]["top"] < boxes["advance"]["top"] < boxes["refine"]["top"]
    box = browser.box(".flame", "refine")
    name, time, _ = browser.hover(box["x"] + 9, box["y"] + 9)
    assert name == "refine" and seconds(time.split(",")[0]) == shown(path["inclusive"]["refine"])

    browser.click("input[name=find]")
    browser.press(*"REF")
    assert set(browser.texts(".flame.match")) == {"refine"}
    assert seconds(re.match(r"Matches: (.*),", browser.texts(".found")[0])[1]) == shown(path["inclusive"]["refine"])
    browser.click(".flame", "advance")
    assert flames(browser)["advance"]["share"] == pytest.approx(1, abs=0.002)
    browser.press("ArrowDown", "Enter")
    assert focused(browser) == "refine" and "relax" not in flames(browser)
    browser.click(".zoomed-flame a")
    assert "/* hot */" in browser.texts(".chosen")[0]


def test_trees_of_all_time_and_of_waiting(browser, show):
    time = show("relay", "tab=stacks&of=time&as=down")["time"]
    assert seconds(functions(browser)["main"][1]) == shown(sum(time.values()))
    assert functions(browser)["step"][:2] == ["60.0 ms", "60.0 ms"]
    browser.click("input[name=find]")
    browser.press(*"sta")
    assert list(functions(browser)) == ["stall", "main"]

    time = show("real", "tab=stacks&of=waiting&as=up")["time"]
    assert sum(seconds(row[1]) for row in browser.rows(".functions")) == shown(time["waiting"])
    browser.click("button.opener")
    first, caller = browser.rows(".functions")[:2]
    assert first[0] == "▾MPI_Barrier" and caller[0] == "▸advance"
    assert caller[1] == first[1]


def test_one_rank_against_the_others(browser, show):
    show("relay", "tab=stacks&of=time&for=rank&as=up")
    assert browser.evaluate("document.querySelector('[name=rank]').value") == "1"
    assert functions(browser)["stall"] == ["100 ms", "", "+100 ms"]
    assert functions(browser)["step"] == ["20.0 ms", "20.0 ms", ""]

    show("real", "tab=stacks&of=time&for=rank&rank=0")
    redness = dict(browser.evaluate("""[...document.querySelectorAll('.flame')].reverse().map((box) => {
        const [red, , blue] = getComputedStyle(box).backgroundColor.match(/[\\d.]+/g);
        return [box.textContent, red - blue];
    })"""))
    assert redness["refine"] < -0.3 and redness["MPI_Barrier"] > 0.1


def test_one_run_against_another(browser, show):
    show("relays")
    browser.click(".verdict a")
    box = browser.box(".flame", "stall")
    assert browser.hover(box["x"] + 9, box["y"] + 9)[1] == "100 ms in the new run, 20.0 ms in the old run: +80.0 ms"


def test_a_wait_leads_to_its_cause_and_along_the_path(browser, show):
    show("relay", RELAY)
    browser.click_at(*point(browser, 0.08, 2))
    waiting = facts(browser)
    assert (waiting["title"], waiting["Waits"], waiting["Partner"]) == ("MPI_Recv", "100 ms: late sender", "rank 1")
    assert waiting["Ended by"] == "MPI_Send, 500 ns on rank 1" and waiting["Stack"] == "main relay.c:3"
    browser.click(".steps button", "To the cause")
    assert [facts(browser)[key] for key in ("title", "Source")] == ["stall", "stall (relay.c:2)"]
    visited = []
    for key in "nNNpP":
        browser.press(key)
        visited.append((facts(browser)["title"], rank_of(facts(browser)["On"])))
    assert visited[0] == ("step", 1) and visited[1] == ("step", 2)
    browser.back()
    assert (facts(browser)["title"], rank_of(facts(browser)["On"])) == visited[-2]


def test_a_message_is_selected(browser, show):
    show("relay", RELAY)
    browser.click_at(*point(browser, 0.006, 1))
    message = facts(browser)
    assert (message["title"], message["Size"]) == ("Message from rank 0 to rank 1", "256 B, with tag 0")
    assert [row[3] for row in browser.rows(".event-list")] == ["256 B"] * 8
    browser.click(".fact-sent-by button")
    assert [facts(browser)[key] for key in ("title", "Messages")] == ["MPI_Send", "256 B to rank 1"]


def test_the_event_list_and_the_histogram_follow_the_selection(browser, show):
    report = show("relay", RELAY)
    assert {row[0] for row in browser.rows(".event-list")} >= {"stall", "step", "MPI_Recv"}
    browser.click_at(*point(browser, 0.08, 2))
    rows = browser.rows(".event-list")
    assert len(rows) == report["calls"]["MPI_Recv"]["count"] and rows[0][:2] == ["MPI_Recv", "rank 2"]
    assert sum(seconds(row[3]) for row in rows) == shown(report["calls"]["MPI_Recv"]["time"])
    counts = browser.evaluate("[...document.querySelectorAll('.histogram button')].map((bar) => parseInt(bar.title))")
    assert sum(counts) == len(rows) and counts[-1] == 1
    browser.click(".histogram .own")
    assert browser.rows(".event-list") == rows[:1]

    browser.press("Escape")
    browser.drag(point(browser, 0.05, 1), point(browser, 0.06, 1), shift=True)
    assert sorted(row[0] for row in browser.rows(".event-list")) == ["MPI_Finalize", "MPI_Recv", "stall"]
    browser.click(".event-list button", "stall")
    assert facts(browser)["title"] == "stall"


def test_files_and_a_file_operation(browser, show):
    files = {file["path"]: file for file in show("real", "tab=files")["io"]["files"]}
    browser.click("input[name=file_filter]")
    browser.press(*"STATE")
    (row,) = browser.rows(".io-files")
    assert row[5:7] == ["4", "4.00 MiB"] and seconds(row[-1]) == shown(files[row[0]]["time"])
    browser.click(".io-files a")
    writes = next(cells for cells in browser.rows(".file-calls") if cells[1] == "write")
    assert writes[0] == f"write at investigated.c:{line_of('write')} in save" and writes[2:4] == ["4", "4.00 MiB"]
    browser.click(".file-calls .word a", writes[-1])
    operation = facts(browser)
    assert operation["File"] == f"write 1.00 MiB: {row[0]}"
    assert [frame.split()[0] for frame in operation["Stack"].splitlines()] == ["save", "main"]


def test_devices_streams_and_a_kernel(browser, show):
    gpu = show("device", "tab=devices")["gpu"]
    kernels = {row[0]: row for row in browser.rows(".kernels")}
    assert {name: seconds(row[3]) for name, row in kernels.items()} == shown(
        {name: kernel["time"] for name, kernel in gpu["kernels"].items()})
    assert browser.rows(".copies")[0][1:3] == ["3", "12.0 KiB"]
    assert [seconds(row[1]) for row in browser.rows(".streams")] == shown([gpu["busy"]["total"]])
    browser.click(".kernels a", "3.00 ms")
    kernel = facts(browser)
    assert kernel["title"] == "solve" and "CUDA[0:0]" in kernel["On"]
    begin, end = pair(browser, "time")
    browser.click_at(*point(browser, (begin + end) / 2, 0, lanes=2, left=130))
    assert facts(browser)["Cause"].startswith("solve, 3.00 ms")
    browser.press("c", "c")
    assert facts(browser)["title"] == "cuLaunchKernel" and facts(browser)["Launches"].startswith("solve")


def test_processes_are_rows(browser, show):
    report = show("pipeline")
    names = [process["name"] for process in report["processes"]]
    assert sorted(row[0].lstrip("▾").split()[0] for row in browser.rows(".processes")) == sorted(names)
    browser.click(".processes a", "gzip")
    box = browser.box("canvas")
    rows = {browser.hover(box["x"] + 60, y)[0].partition(")")[0]
            for y in range(int(box["y"]) + AXIS + 9, int(box["bottom"]) - 9, 60)}
    assert rows == {f"{name} (rank {rank}" for rank, name in enumerate(names)}


def test_log_lines_are_a_row(browser, show):
    report = show("real", "tab=timeline&time=0,1e9")
    browser.press("0")
    x, _ = point(browser, report["logs"][1]["time"], 0, left=76)
    browser.click_at(x + 20, browser.box("canvas")["y"] + AXIS + 9)
    assert browser.texts(".panel .log-text") == ["step <b>1</b> is done"] and facts(browser)["From"] == "rank 0"
    browser.press(".")
    assert browser.texts(".panel .log-text") == ["step <b>2</b> is done"]


def test_the_profile_has_a_filter_and_functions(browser, show):
    show("real", "tab=profile")
    browser.click("input[name=filter]")
    browser.press(*"Advance")
    assert sorted(row[:2] for row in browser.rows(".profile")[1:]) == [
        [f"{name} investigated.c:{line_of('barrier')}", "advance"]
        for name in ("MPI_Barrier", "code before MPI_Barrier")]


def test_back_undoes_a_zoom(browser, show):
    show("relay", "tab=timeline&time=0.02,0.08")
    browser.press("+")
    for _ in range(2):
        browser.drag(point(browser, 0.05, 1), point(browser, 0.045, 1))
    browser.wheel(*point(browser, 0.05, 1), -250)
    for view in ([0.04, 0.08], [0.035, 0.075], [0.03, 0.07], [0.02, 0.08]):
        browser.back()
        assert pair(browser, "time") == pytest.approx(view, abs=2e-4)
    assert browser.texts(".statistics h2")[0].startswith("In view: 60.0 ms")


def test_a_resize_and_another_tab_keep_the_selection_the_order_and_the_zoom(browser, show):
    def leave_and_return(tab, width):
        resize(browser, width)
        browser.click("header nav a", "Source")
        browser.click(".files a", "relay.c")
        browser.click("header nav a", tab)

    show("relay", RELAY + "&select=0.05,0.06")
    browser.click_at(*point(browser, 0.08, 2))
    browser.press("+")
    before = facts(browser), browser.texts(".statistics h2"), pair(browser, "time")
    browser.click("header nav a", "Profile")
    browser.click("th button", "Visits")
    browser.click("tbody tr:nth-child(2) .opener")
    rows = browser.rows(".profile")
    leave_and_return("Profile", 1200)
    assert browser.rows(".profile") == rows and len(rows) == 2 and "Visits ▾" in browser.texts("th")
    browser.click("header nav a", "Timeline")
    assert (facts(browser), browser.texts(".statistics h2"), pair(browser, "time")) == before


@pytest.mark.parametrize("page, tab, text", [("real", "source", ".code"), ("real", "profile", "td.name"),
                                             ("relays", "compare", ".differences td.name")])
def test_800_pixels_are_enough(browser, show, page, tab, text):
    show(page, f"tab={tab}")
    resize(browser, 800)
    assert browser.evaluate("""[document.documentElement, ...document.querySelectorAll('.card, .wide')]
        .filter((node) => node.scrollWidth > node.clientWidth).map((node) => node.className)""") == []
    assert browser.box(text)["width"] > (160 if tab == "profile" else 300)


def test_the_keyboard_is_enough(browser, show):
    show("relay", "time=0.02,0.08")
    focus(browser, "header a", "Summary")
    browser.press("Tab", "Enter", "W", "D")
    assert focused(browser) == "Timeline" and pair(browser, "time") == pytest.approx([0.038, 0.078])
    browser.press("N")
    assert facts(browser)["title"] != ""
    browser.press("Tab", "Tab", "Enter")
    focus(browser, ".pane")
    browser.press("ArrowUp", "Enter")
    assert browser.texts(".probe code")[1] == "mpirecord --probe relay.c:1"
    focus(browser, "header a", "Profile")
    browser.press("Enter")
    focus(browser, "th button", "Visits")
    browser.press("Enter", "Enter")
    assert focused(browser) == "Visits ▴"
    focus(browser, "button.opener")
    browser.press("Enter")
    resize(browser, 1000)
    assert focused(browser) == "▸"

    show("relays")
    focus(browser, "[name=measure]")
    browser.press("ArrowDown")
    assert focused(browser) == "measure" and fragment(browser)["measure"] == "messages"


def test_a_row_of_many_ranks_names_the_one_that_is_drawn(browser, show):
    report = show("halo", "tab=timeline")
    delays = report["delay"]["per_rank"]
    per_row = int(re.search(r"adds up (\d+) lanes", browser.texts(".legend")[0])[1])
    rows = -(-len(delays) // per_row)
    browser.press("0")
    box = browser.box("canvas")
    left = 76 if report["nodes"] == 1 else 150

    culprit = delays.index(max(delays))
    _, y = point(browser, 0, culprit // per_row, 0.4, rows)
    assert rank_of(browser.hover(box["right"] - RIGHT_MARGIN + 30, y)[0]) == culprit
    worst = report["findings"][0]["worst"]
    where = point(browser, (worst["from"] + worst["to"]) / 2, worst["rank"] // per_row, 0.4, rows, left)
    assert worst["rank"] % per_row != 0 and rank_of(browser.hover(*where)[-1]) == worst["rank"]
    browser.click_at(*where)
    assert rank_of(facts(browser)["On"]) == worst["rank"]
    # At 1.8 ms, about half of the ranks have ended their first round's work.
    assert [browser.hover(*point(browser, 0.0018, 1, depth, rows, left))[0].split()[0] for depth in (0.05, 0.8)] == [
        "Waiting", "Computing"]


def test_heaviest_pairs_are_ranks_in_a_large_job(browser, show):
    matrix = show("halo", "tab=matrix")["traffic"]["matrix"]
    assert browser.rows(".pairs") == [[f"From rank {flow['from']} to rank {flow['to']}", "2", "8.00 KiB"]
                                      for flow in matrix[:20]]


def test_a_finding_leads_to_the_line_that_it_names(browser, show):
    assert show("sampled")["findings"][0]["where"].startswith("stall (relay.c:2)")
    browser.click(".finding .where a")
    assert browser.texts(".chosen .code") == ["void stall() {}"]


def test_shares_say_what_the_run_is(browser, show):
    report = show("relay")
    gain, percent, length = re.fullmatch(r"Gain: (.*), (\d+)% of the (.*) run", browser.texts(".cost")[0]).groups()
    assert 100 * seconds(gain) / seconds(length) == pytest.approx(int(percent), abs=1)
    recorded, run = re.search(r"· ([^·]*) recorded, with a run of (.*?) ·", browser.texts(".facts")[0]).groups()
    assert run == length and seconds(recorded) == shown(report["duration"])
    left_out = re.search(r"leaves out (.*?) of the", browser.texts(".the-run")[0])[1]
    assert seconds(left_out) + seconds(run) == shown(report["duration"])
    assert browser.texts(".window") == []


def test_a_window_says_so_on_every_tab(browser, show):
    show("window")
    for tab in ("Profile", "Timeline"):
        assert "from 10.0 ms to 50.0 ms of its 132 ms, as --from and --to asked" in browser.texts(".window")[0]
        browser.click("header nav a", tab)


def test_a_large_deadlock_is_listed_whole(browser, show):
    report = show("deadlock")
    lines = browser.texts(".endings li")
    assert {int(line.split()[1]) for line in lines if line.startswith("Rank ")} == set(range(18))
    (collective,) = (line for line in lines if line.startswith("Rank 17 "))
    assert collective.endswith("for ranks 0-15 and 1 other to join.") and "any rank" not in "".join(lines)
    assert len(report["deadlock"]) == 18 and browser.texts(".endings summary")[0] == "6 more"
    assert collective in browser.evaluate("document.querySelector('.endings').innerText")


def test_a_comparison_has_ranks_traffic_and_one_scale(browser, show):
    show("relays")
    sizes = {row[0]: row[1:] for row in browser.rows(".run-sizes")}
    assert (sizes["Ranks"], sizes["Messages"], sizes["Bytes in messages"]) == (
        ["3", "4"], ["8", "12"], ["2.00 KiB", "3.00 KiB"])
    assert len(browser.texts(".traffic canvas")) == 2 and len(set(browser.texts(".traffic .note"))) == 1
    axes, scales = (browser.evaluate(f"""[...document.querySelectorAll('{selector}')].map((canvas) => {{
        const copy = Object.assign(document.createElement('canvas'), {{ width: {width}, height: {height} }});
        copy.getContext('2d').drawImage(canvas, 0, 0);
        return copy.toDataURL();
    }})""") for selector, width, height in ((".timeline canvas", 1200, 23), (".rank-chart", 60, 120)))
    assert axes[0] == axes[1] and scales[0] == scales[1]
    old, new = browser.evaluate("[...document.querySelectorAll('.time .stack')].map((stack) => "
                                "[...stack.children].reduce((sum, part) => sum + parseFloat(part.style.width), 0))")
    assert (old, new) == pytest.approx((100 * (3 * 52) / (4 * 137), 100), abs=0.1)


def test_a_comparison_lists_the_settings_that_were_set(browser, show):
    show("settings")
    transports, fanouts = browser.rows(".settings")
    assert transports == ["btl", "self,vader", "self,vader,tcp"]
    assert re.match(r"coll_tuned_init_tree_fanout and \d+ alike", fanouts[0]) and fanouts[2] == "3"
    assert "btl_tcp_if_include" in [row[0] for row in browser.rows(".unpaired")]


@pytest.mark.parametrize("page", ["real", "device"])
def test_the_legend_has_every_colour(browser, show, page):
    show(page, "tab=timeline&time=0,1e9&messages=off")
    drawn, explained = browser.evaluate(f"""(() => {{
        const canvas = document.querySelector('canvas');
        const copy = new OffscreenCanvas(canvas.width, canvas.height - {AXIS}).getContext('2d');
        copy.drawImage(canvas, 0, -{AXIS});
        const pixels = new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height - {AXIS}).data.buffer);
        const counts = new Map();
        for (const pixel of pixels) if (pixel >>> 24 === 255) counts.set(pixel, (counts.get(pixel) ?? 0) + 1);
        const style = getComputedStyle(document.documentElement);
        const names = [...document.styleSheets[0].cssRules[0].style].filter((name) => name.startsWith('--'));
        const hex = (pixel) => '#' +
            [0, 8, 16].map((bit) => (pixel >> bit & 255).toString(16).padStart(2, '0')).join('');
        const palette = new Set(names.map((name) => style.getPropertyValue(name).trim()));
        const swatches = [...document.querySelectorAll('.legend .swatch')]
            .map((node) => node.style.background.slice(4, -1));
        const common = [...counts].filter(([, count]) => count > 300).map(([pixel]) => hex(pixel));
        return [common.filter((one) => palette.has(one)),
            [...swatches, '--card', '--ink'].map((name) => style.getPropertyValue(name).trim())];
    }})()""")
    assert len(drawn) >= 4 and set(drawn) <= set(explained)
    assert "Starting, ending or idle" in browser.texts(".legend span")
