"""What programs print, and logs with time stamps, beside the trace."""
import sys
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from browser import Browser, find_chromium
from harness import MPIANALYZE, analyze, launch, launcher, need, program, record, run

MARKUP = "</script><img src=x onerror=alert(1)> \x1b[31m \ufffd"
PRINTED = ["before MPI_Init", "printf 42 and more", "puts", "putchar", "cout 1.5", "stderr 7", "from a thread", MARKUP,
           "write, and writev", "solving", "solved"]


def lines_of(report, rank):
    return [line["text"] for line in report["logs"] if line["rank"] == rank]


def time_of(report, text):
    return next(line["time"] for line in report["logs"] if line["text"] == text)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A trace, and a time of day at which it was being recorded."""
    trace = tmp_path_factory.mktemp("logs") / "run"
    record("openmpi", 2, program("openmpi", "printing"), output=trace, flags=["--log"])
    printed = run("otf2-print", "-G", trace / "trace.otf2", env={"TZ": "UTC"}).stdout
    start = datetime.fromisoformat(printed.split("Date: ")[1][:26]).replace(tzinfo=timezone.utc)
    assert abs(start.timestamp() - time.time()) < 600
    return trace, start


def test_every_way_of_printing_is_kept_and_the_output_is_unchanged(mpi):
    job = record(mpi, 2, program(mpi, "printing"), flags=["--log", "--io", "off"])
    assert job.stdout == launch(mpi, 2, program(mpi, "printing")).stdout
    report = analyze()
    assert lines_of(report, 0) == PRINTED
    assert lines_of(report, 1) == PRINTED[:1]
    assert time_of(report, "solved") - time_of(report, "solving") >= 0.3
    assert run("otf2-print", "-Werror", "--silent", "run/trace.otf2").stderr == ""


def test_a_killed_job_keeps_what_stdio_had_not_written():
    job = record("openmpi", 2, program("openmpi", "printing"), "killed", flags=["--log"], status=None)
    assert "solved" not in job.stdout
    assert lines_of(analyze(), 0) == PRINTED


def test_python_prints_too():
    pytest.importorskip("mpi4py")
    record("openmpi", 1, sys.executable, "-u", "-c", "from mpi4py import MPI; print('größe', 3)", flags=["--log"])
    assert lines_of(analyze(), 0) == ["größe 3"]


def test_lines_stand_beside_the_finding_as_text(recorded):
    trace, _ = recorded
    finding = analyze(trace)["findings"][0]
    assert finding["logs"] and {line["text"] for line in finding["logs"]} <= set(PRINTED)
    text = run(MPIANALYZE, trace).stdout
    assert "Log: " in text and "rank 0: solving" in text
    shown = run(MPIANALYZE, trace, "--to", "log:onerror").stdout
    assert "\\x1b[31m" in shown and "\x1b" not in shown


def test_a_window_between_two_lines(recorded):
    trace, _ = recorded
    whole, part = analyze(trace), analyze(trace, "--from", "log:solving", "--to", "log:solv")
    assert part["window"] == [time_of(whole, "solving"), pytest.approx(time_of(whole, "solved"), abs=1e-9)]
    assert lines_of(part, 0) == ["solving", "solved"]
    assert "no line" in run(MPIANALYZE, trace, "--from", "log:solved", "--to", "log:puts", status=2).stderr


def test_files_are_placed_by_their_stamps(recorded):
    trace, start = recorded
    then = start + timedelta(seconds=0.25)
    local = then.astimezone(timezone(timedelta(hours=9)))
    Path("a.log").write_text(f"\ufeff{then - timedelta(days=1):%FT%TZ} too early\r\n{local.isoformat()} iso\r\n"
                             f"  continued\r\n\r\n{then.timestamp():.6f} epoch\r\n")
    Path("b.log").write_text(f"{local:%b %e %T.%f} node7 kernel: syslog\n")
    report = analyze(trace, "--log", "a.log", "--log", "b.log", env={"TZ": "JST-9"})
    added = [line for line in report["logs"] if line["rank"] is None]
    assert [line["text"] for line in added] == ["iso", "  continued", "epoch", "node7 kernel: syslog"]
    assert [line["time"] for line in added] == pytest.approx([0.25] * 4, abs=1e-3)
    notes = {anomaly["kind"]: anomaly["message"] for anomaly in report["anomalies"]}
    assert "UTC+09:00" in notes["log_zone"] and "b.log" in notes["log_year"] and "1 line" in notes["log_left_out"]

    Path("c.log").write_text("no stamp here\n")
    assert "has no time stamps" in run(MPIANALYZE, trace, "--log", "c.log", status=1).stderr
    assert "a log" in run(MPIANALYZE, trace, "--log", "a.log", "--json", "a.log", status=1).stderr


def test_many_lines_are_all_in_the_table_whatever_the_memory():
    h5py = pytest.importorskip("h5py")
    record("openmpi", 2, program("openmpi", "printing"), "many", 20000, flags=["--log"])
    report = analyze("run", "--memory", "1M", "--hdf5", "run.h5")
    assert (report["log_lines"], len(report["logs"])) == (40002, 10000)
    with h5py.File("run.h5") as file:
        rows = file["logs"][:]
    assert list(rows[rows["rank"] == 1]["text"][1:]) == [b"rank 1 has come to line %d of its output" % at
                                                         for at in range(20000)]
    run(*launcher("openmpi", 2), MPIANALYZE, "--distributed", "run", "--json", "shared.json")
    assert run(MPIANALYZE, "run", "--json", "-").stdout == Path("shared.json").read_text()


def test_the_page_lists_lines_as_text(recorded):
    need(find_chromium(), "chromium is not installed; scripts/install-deps installs it")
    run(MPIANALYZE, recorded[0], "--html", "page.html")
    browser = Browser()
    try:
        browser.open("page.html", "tab=timeline&time=0,1000")
        assert sorted(browser.texts(".logs .log-text")) == sorted(PRINTED + PRINTED[:1])
        assert browser.texts(".finding .log-text")
        assert browser.problems == []
    finally:
        browser.close()
