"""Plugins of the analyzer, built as a user builds them."""
import json
import re
import subprocess
import textwrap
from pathlib import Path

import h5py
import pytest

from browser import Browser, find_chromium
from harness import BUILD, MPIANALYZE, SOURCE, analyze, launch, need, program, record, run


def compiled(source, target, *flags, compiler="cc"):
    run(compiler, "-shared", "-fPIC", "-O1", f"-I{SOURCE}/analyzer/include", *flags, source, "-o", target)
    return target


def recorded(factory, case):
    directory = factory.mktemp(case) / "run"
    record("openmpi", 3, program("openmpi", "watched"), case, output=directory)
    return directory


@pytest.fixture
def audit():
    return BUILD / "programs/audit.so"


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return recorded(tmp_path_factory, "busy")


@pytest.fixture(scope="module")
def drifting(tmp_path_factory):
    return recorded(tmp_path_factory, "drifting")


def sums(report):
    return {row[0]: row[1:3] for row in report["plugins"]["audit"]["tables"]["sums"]["rows"]}


def warnings(report):
    return [(entry["kind"], entry["message"]) for entry in report["anomalies"] if entry["kind"].startswith("plugin")]


def on_page(*selectors):
    need(find_chromium(), "chromium is not installed; scripts/install-deps installs it")
    browser = Browser()
    try:
        browser.open("page.html")
        texts = ["\n".join(browser.texts(selector)) for selector in selectors]
        assert browser.problems == []
        return texts
    finally:
        browser.close()


def test_example_builds_out_of_tree_and_is_in_every_report(drifting):
    run("cmake", "--install", BUILD, "--prefix", "prefix")
    run("cmake", "-S", "prefix/share/mpianalyze/examples/plugins", "-B", "out",
        f"-DCMAKE_PREFIX_PATH={Path.cwd()}/prefix")
    run("cmake", "--build", "out", "--target", "trend")
    text = run("prefix/bin/mpianalyze", drifting, "--plugin", "out/trend.so:slices=4", "--json", "run.json",
               "--hdf5", "run.h5", "--html", "page.html").stdout
    report = json.loads(Path("run.json").read_text())
    shipped = run("prefix/bin/mpianalyze", drifting, "--plugin", "trend:slices=4", "--json", "-").stdout
    assert json.loads(shipped) == report

    [finding] = [finding for finding in report["findings"] if finding.get("plugin") == "trend"]
    assert (finding["kind"], finding["ranks"], warnings(report)) == ("growing_wait", [1], [])
    assert finding["where"].startswith("MPI_Barrier at watched.c") and finding["worst"]["to"] < report["duration"]
    costs = [finding["cost"] for finding in report["findings"]]
    assert costs == sorted(costs, reverse=True)
    rows = report["plugins"]["trend"]["tables"]["slices"]["rows"]
    assert len(rows) == 4 and rows[3][5] == 1
    assert sum(row[2] for row in rows) / 4 * 3 * report["critical_path"]["length"] == pytest.approx(
        report["waits"]["wait_at_barrier"]["total"], rel=0.05)

    assert re.search(r"Found by the plugin trend\n  1\. Waiting grows(.|\n)*over time \(plugin trend\)\n +from", text)
    with h5py.File("run.h5") as file:
        assert [list(row) for row in file["plugins/trend/slices"][:]] == rows
        assert [row["cost"] for row in file["findings"][:]] == costs
        assert (b"trend", b"growing_wait") in [(row["plugin"], row["kind"]) for row in file["findings"][:]]
    findings, cells = on_page(".finding h3", ".plugin tbody td:last-child")
    assert "Waiting grows as the run goes on" in findings and cells.split() == [str(row[5]) for row in rows]


def test_example_finds_nothing_in_a_steady_run():
    run(BUILD / "programs/halo-trace", "halo", 2, 100)
    report = analyze("halo", "--plugin", "trend")
    rows = report["plugins"]["trend"]["tables"]["slices"]["rows"]
    assert sum(row[3] for row in rows) == report["messages"]["matched"]
    assert {**report, "plugins": {}} == analyze("halo")


def test_manual_example_works(busy):
    Path("mine.c").write_text((SOURCE / "docs/analyzer-plugins.md").read_text().split("```c")[1].split("```")[0])
    table = analyze(busy, "--plugin", compiled("mine.c", "mine.so"))["plugins"]["mine"]["tables"]["received"]
    assert [row[1] for row in table["rows"]] == [1_200_000] * 3


@pytest.mark.parametrize("windowed", [False, True])
def test_records_add_up_to_the_report(busy, audit, windowed):
    path = analyze(busy)["critical_path"]
    window = ["--from", path["begin"] + path["length"] / 3, "--to", path["begin"] + path["length"] / 2]
    report = analyze(busy, "--plugin", audit, *(window if windowed else []))
    seen = sums(report)

    def nanoseconds(seconds):
        return pytest.approx(seconds * 1e9, abs=10)

    assert seen["calls"] == [sum(call["count"] for call in report["calls"].values()),
                             nanoseconds(sum(call["time"] for call in report["calls"].values()))]
    assert seen["messages"] == [report["messages"]["matched"], report["messages"]["bytes"]]
    assert seen["waits"][1] == nanoseconds(report["time"]["waiting"])
    assert seen["critical"][1] == nanoseconds(report["critical_path"]["length"])
    assert seen["steps"][1] == seen["totals"][1] > 0
    assert windowed or (seen["collectives"][0], seen["messages"][0]) == (360, 36_000)


def test_results_are_the_same_however_the_analysis_runs(mpi, busy, audit):
    options = [busy, "--plugin", f"{audit}:nest,trend", "--plugin", "missing.so", "--json", "-"]
    expected = run(MPIANALYZE, *options, "-j", "1").stdout
    assert sums(json.loads(expected))["nested"][0] >= 15
    assert run(MPIANALYZE, *options, "-j", "3", "--memory", "1M").stdout == expected
    for processes in 2, 5:
        shared = launch(mpi, processes, MPIANALYZE, "--distributed", *options)
        assert shared.stdout == expected and shared.stderr.count("was not loaded") == 1


def test_memory_limit_holds(audit):
    run(BUILD / "programs/halo-trace", "halo", 2, 30_000)
    account = run(MPIANALYZE, "halo", "-v", "--memory", "48M", "--plugin", audit, "--json", "-")
    assert sums(json.loads(account.stdout))["messages"][0] == 480_000
    assert int(re.search(r"peak resident size (\d+) MiB", account.stderr)[1]) <= 64


def test_what_cannot_be_loaded_or_fails_is_a_warning(drifting, audit):
    Path("later.c").write_text("const unsigned mpianalyze_plugin_version = 2; void mpianalyze_plugin_start(void) {}")
    Path("throws.cpp").write_text(textwrap.dedent("""
        #include <mpianalyze/plugin.h>
        static const char* start(const mpianalyze_host* host) {
            return host->each_call(host, 2, [](auto*, auto*, void*) -> int { throw 1; }, nullptr);
        }
        MPIANALYZE_PLUGIN(start)"""))
    Path("text.so").write_text("no library")
    expected = [("nowhere.so", "plugin_not_loaded", "No such file"),
                ("tend", "plugin_not_loaded", "there are: trend"),
                ("text.so", "plugin_not_loaded", "not a shared object"),
                (compiled("later.c", "later.so"), "plugin_not_loaded", "version 2"),
                (BUILD / "lib/mpirecord/plugins/memory.so", "plugin_not_loaded", "no plugin of mpianalyze"),
                (compiled("throws.cpp", "throws.so", compiler="c++"), "plugin_failed", "threw an exception"),
                (f"{audit}:fail=no luck", "plugin_failed", "no luck"),
                (f"{audit}:colour=red", "plugin_warning", "ignores the argument 'colour'")]
    options = [drifting, *(word for case in expected for word in ("--plugin", case[0]))]
    result = launch("openmpi", 2, MPIANALYZE, "--distributed", *options, "--json", "run.json")
    report = json.loads(Path("run.json").read_text())
    assert report["complete"] and list(report["plugins"]) == ["audit-2"]
    assert len(warnings(report)) == len(expected)
    for (kind, message), (_, wanted_kind, hint) in zip(warnings(report), expected):
        assert kind == wanted_kind and hint in message and hint in result.stderr
    assert result.stdout.count("warning: The plugin") == len(expected)


def test_rude_plugin_spoils_no_report(drifting, audit):
    options = [drifting, "--plugin", f"{audit}:rude"]
    report = analyze(*options, "--hdf5", "run.h5", "--html", "page.html")
    refusals = "\n".join(message for _, message in warnings(report))
    assert all(hint in refusals for hint in ("is no name", "no such table", "no such rank", "0 or more", "16 MiB"))
    assert [finding["kind"] for finding in report["findings"] if "plugin" in finding] == ["hostile"]
    endless = report["plugins"]["audit"]["tables"]["endless"]
    assert endless["row_count"] == len(endless["rows"]) > 50_000 and endless["rows"][0][1] is None
    with h5py.File("run.h5") as file:
        assert (len(file["plugins/audit/endless"]), len(file["plugins/audit/empty"])) == (endless["row_count"], 0)
    text = subprocess.run([MPIANALYZE, *options], capture_output=True, text=True, check=True)
    assert "\033" not in text.stdout and "\\x1b[2J" in text.stdout and "printed by the plugin" in text.stderr
    tables, images = on_page(".plugin", "img")
    assert "<img src=x" in tables and "more, which --json lists" in tables and not images
