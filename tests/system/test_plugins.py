"""The recorder's plugins, built outside the tree against an installed prefix, in real jobs."""
import csv
import os
import re
import shutil
import time
from collections import Counter, namedtuple
from pathlib import Path

import h5py
import pytest

from harness import (BUILD, LIBRARY, MPIANALYZE, SOURCE, analyze, launch, need_program, need_root, program, record,
                     report_text, run)
from printed_trace import PrintedTrace, recorder_lines

OTHER, ENTER, LEAVE, SEND, RECEIVE, COLLECTIVE, PUT, GET, FILE, INSTANT, METRIC = range(11)
IN_MPI, IN_SECTION, IN_KERNEL = 1, 2, 3
Event = namedtuple("Event", "thread time kind region name text peer tag bytes number")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it was installed."""
    folder = tmp_path_factory.mktemp("plugins")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "my tools")


def build_project(prefix, source, build):
    run("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}",
        *(f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Werror" for language in ("C", "CXX")))
    run("cmake", "--build", build)
    return build


@pytest.fixture(scope="module")
def examples(prefix):
    return build_project(prefix, prefix / "share/mpianalyze/examples/plugins", prefix.parent / "examples")


@pytest.fixture(scope="module")
def built(prefix):
    return build_project(prefix, SOURCE / "tests/plugins", prefix.parent / "tests")


def plugged(mpi, ranks, case, *plugins, flags=(), **options):
    flags = [*flags, *(word for plugin in plugins for word in ("--plugin", plugin))]
    result = record(mpi, ranks, program(mpi, "plugged"), case, flags=flags, **options)
    assert "status" in options or result.stdout.count("done") == ranks
    return result


def warnings(process):
    return [line.removeprefix("mpirecord: ") for line in recorder_lines(process) if "trace written" not in line]


def dumped(what, rank=0, name="dump"):
    lines = [line.split("\t") for line in Path(f"run/{name}.{rank}").read_text().splitlines()]
    return [line[1:] for line in lines if line[0] == what]


def events(rank=0):
    types = [int, int, int, int, str, str, int, int, int, float]
    return [Event(*(read(word) for read, word in zip(types, line))) for line in dumped("event", rank)]


def per_rank(report, counter):
    return report["counters"][counter]["per_rank"]


def test_events_are_those_of_the_trace(mpi, built):
    assert warnings(plugged(mpi, 1, "many", built / "dump.so")) == []
    seen, trace = events(), PrintedTrace().events
    kinds = {"ENTER": ENTER, "LEAVE": LEAVE, "MPI_ISEND": SEND, "MPI_RECV": RECEIVE, "METRIC": METRIC,
             "PARAMETER_STRING": INSTANT, "PARAMETER_UINT64": INSTANT}

    def facts(event):
        kind = kinds.get(event.kind, OTHER)
        return (event.time, kind, event.region if kind in (ENTER, LEAVE) else "",
                event.number("Tag") if kind in (SEND, RECEIVE) else 0)
    first = [event for event in seen if event.thread == 0]
    assert [(e.time, e.kind, e.name if e.kind in (ENTER, LEAVE) else "", e.tag) for e in first] == \
        [facts(event) for event in trace if event.location == 0][:len(first)]
    entered = Counter((event.region, event.name) for event in seen if event.kind == ENTER)
    assert entered[IN_MPI, "MPI_Recv"] == 10000 and entered[IN_KERNEL, "kernel:blocked"] > 0
    assert entered[IN_MPI, "MPI_Init_thread"] == entered[IN_MPI, "MPI_Finalize"] == 1
    assert all("/plugged+0x" in event.text for event in seen if event.kind == ENTER and event.region == IN_MPI)
    assert {event.name for event in seen if event.kind == METRIC} == {"ticks"}
    # None was missed, none came on the program's thread, and the plugin takes no signals.
    assert {tuple(batch) for batch in dumped("batch")} == {("0", "0", "1")}


def test_peers_are_world_ranks(mpi, built):
    plugged(mpi, 3, "peers", built / "dump.so")

    def facts(rank, *kinds):
        return [(e.kind, e.peer, e.tag, e.bytes) for e in events(rank) if e.kind in kinds]
    for rank in range(3):
        across = {0: [(SEND, 2, 3, 30)], 1: [], 2: [(RECEIVE, 0, 3, 30)]}[rank]
        assert facts(rank, SEND, RECEIVE) == [(SEND, (rank - 1) % 3, 1, 10), (RECEIVE, (rank + 1) % 3, 1, 10),
                                              (SEND, rank, 2, 20), (RECEIVE, rank, 2, 20), *across]
        assert [e.peer for e in events(rank) if e.kind == COLLECTIVE and e.peer >= 0] == [2]
        assert [(Path(e.name).name, e.bytes) for e in events(rank) if e.kind == FILE] == [("data", 60)]
        assert [(e.kind, e.thread > 0) for e in events(rank) if (e.region, e.name) == (IN_SECTION, "threaded")] == \
            [(ENTER, True), (LEAVE, True)]
    assert facts(0, PUT, GET) == [(PUT, 2, 0, 40), (GET, 1, 0, 50)]


def check_triggers_and_agent(ranks, word):
    report = analyze()
    for rank in range(ranks):
        causes = dumped("cause", rank)
        assert [cause for cause in causes if cause[0] != "0"] == [
            cause for step in range(5) for cause in
            [["1", "step", "0"], ["2", "step", "0"], ["3", "residual", str(10 - step)], ["3", "moved", str(rank + 1)]]]
        assert per_rank(report, "ticks")[rank] == len(causes) - 20 > 0
        assert dumped("agent", rank) == [["1", "0"]] and dumped("stop", rank) == [[word, str(rank), str(ranks)]]
    assert report["counters"]["at_stop"]["unit"] == "apples"
    assert per_rank(report, "at_stop") == [2.5 + rank for rank in range(ranks)]
    assert report["threads"] == ranks and report["complete"]


def test_triggers_agents_and_metrics(mpi, built):
    assert warnings(plugged(mpi, 2, "steps", rf"{built}/dump.so:Word=a::b\,c: every = 5ms")) == []
    check_triggers_and_agent(2, "a::b,c")
    reasons = ["only `start`", "cannot fall", "not a finite", "no metric has", "another kind", "'sched'"]
    assert [reason in line[0] for reason, line in zip(reasons, dumped("refused"))] == [True] * len(reasons)


def test_plugin_built_for_version_1_still_works(mpi):
    run("cc", "-shared", "-fPIC", "-I", SOURCE / "tests/released/plugin-1", SOURCE / "tests/released/plugin-1/dump.c",
        "-o", "dump.so")
    assert warnings(plugged(mpi, 2, "steps", "dump.so:word=old")) == []
    check_triggers_and_agent(2, "old")
    assert sum((e.kind, e.region, e.name) == (ENTER, IN_SECTION, "step") for e in events()) == 5


def test_variable_names_several_and_shipped_ones_need_no_path(mpi, prefix):
    launch(mpi, 2, "env", f"LD_PRELOAD={os.environ.get('SANITIZER', '')} {LIBRARY}", "MPIRECORD_OUTPUT=run",
           "MPIRECORD_PLUGIN=Memory, every=10ms, values:names=res*", program(mpi, "plugged"), "steps")
    assert sorted(analyze()["counters"]) == ["resident_memory", "residual"]
    launch(mpi, 1, prefix / "bin/mpirecord", "-o", "installed", "--plugin", "slow_calls", program(mpi, "plugged"),
           "steps")
    assert per_rank(analyze("installed"), "slow_calls") == [0]


def test_relative_path_is_from_where_mpirecord_started(examples):
    shutil.copy(examples / "memory.so", ".")
    record("openmpi", 1, "env", "-C", "/", program("openmpi", "plugged"), "steps", flags=["--plugin", "memory.so"])
    assert "resident_memory" in analyze()["counters"]


def test_each_failed_load_is_one_warning(mpi, built):
    def compiled(name, text):
        Path(f"{name}.c").write_text(text)
        run("cc", "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so")
        return f"{name}.so"
    start = "const char* mpirecord_plugin_start(void) { %s return 0; }\n"
    version = "const unsigned mpirecord_plugin_version = %d;\n"
    Path("text.so").write_text("no object\n" * 20)
    Path("cut.so").write_bytes((built / "dump.so").read_bytes()[:5000])
    os.mkfifo("pipe.so")
    expected = {
        compiled("newer", version % 999 + start % "__builtin_trap();"): "built for version 999",
        compiled("startless", version % 1): "does not export mpirecord_plugin_start",
        compiled("versionless", start % "__builtin_trap();"): "does not export mpirecord_plugin_version",
        compiled("unresolved", version % 1 + "void absent(void);" + start % "absent();"): "undefined symbol: absent",
        "missing.so": "No such file", "text.so": "not a shared object", "cut.so": "cut short", "pipe.so": "not a file",
        "memroy": "memory,", f"{built}/unruly.so:does=refuse": "unruly did not start: not today",
        "focus": "it needs either section=", "memory:every=0": "1 ms or more",
        "values:name=x": "ignores the argument 'name'. It takes count, names",
        "slow-calls:over=soon": "is 'soon' and must be a time"}
    printed = warnings(plugged(mpi, 3, "steps", *expected))
    assert len(printed) == len(expected)
    report = analyze()
    [kept] = [anomaly for anomaly in report["anomalies"] if anomaly["kind"] == "recorder_warning"]
    assert kept["ranks"] == [0, 1, 2]
    for words in expected.values():
        assert sum(words in line for line in printed) == 1 and words in kept["message"]
    assert report["complete"] and report["calls"]["MPI_Finalize"]["count"] == 3
    assert per_rank(report, "residual") == [8] * 3


@pytest.mark.parametrize("where, deed, words", [
    ("start", "throw", "an exception left it: on purpose"), ("events", "throw_int", "an exception left it"),
    ("call", "throw", "on purpose"), ("agent", "throw", "on purpose"), ("stop", "throw", "on purpose"),
    ("timer", "exit_thread", "it ended its thread"), ("start", "hang", "left behind"), ("call", "hang", "left behind"),
    ("agent", "hang", "left behind"), ("stop", "hang", "left behind")])
def test_plugin_that_fails_or_hangs_harms_nothing_else(built, where, deed, words):
    printed = warnings(plugged("openmpi", 2, "steps", f"{built}/unruly.so:in={where}:does={deed}", "values"))
    assert sum(words in line for line in printed) == 1
    report = analyze()
    assert report["complete"] and per_rank(report, "residual") == [8, 8]


def test_warning_that_another_rank_has_later_is_printed_once(mpi, built):
    # Rank 0 has it when MPI starts, and rank 1 when it ends.
    result = plugged(mpi, 2, "steps", f"{built}/unruly.so:in=stop:does=warn")
    assert warnings(result) == ["the plugin unruly says: ouch."]
    assert [rank for rank, _ in PrintedTrace().properties("WARNING")] == [0, 1]


@pytest.mark.parametrize("deed", ["hang", "dawdle"])
def test_events_that_a_plugin_is_too_slow_for_are_counted(mpi, built, deed):
    began = time.monotonic()
    result = plugged(mpi, 1, "flood", f"{built}/unruly.so:in=events:does={deed}", flags=["--kernel", "none"])
    assert time.monotonic() - began < 30  # where waiting for the plugin would take 110 s, or for ever
    assert sum("unruly:missed_events" in line for line in warnings(result)) == 1
    report = analyze()
    assert report["complete"] and report["messages"]["matched"] == 250000
    [seen], [missed] = per_rank(report, "seen"), per_rank(report, "unruly:missed_events")
    # The rest is the end of MPI_Finalize, and the last metrics.
    assert 0 < seen < missed and 0 < report["events"] - seen - missed < 30


def test_plugin_that_burns_the_cpu_gets_the_lowest_priority(built):
    plugged("openmpi", 1, "awaits_demotion", f"{built}/unruly.so:in=agent:does=spin")


def test_what_a_plugin_calls_and_starts_is_not_recorded(mpi, built):
    unruly = f"{built}/unruly.so:in=call:does="
    result = plugged(mpi, 1, "steps", unruly + "call_mpi", unruly + "spawn", flags=["--include", "MPI_Wtime"])
    report = analyze()
    assert warnings(result) == [] and "MPI_Wtime" not in report["calls"] and report["threads"] == 1


def test_forked_child_has_no_plugins(mpi, built):
    assert warnings(plugged(mpi, 1, "forks", f"{built}/dump.so:every=1h")) == []
    assert dumped("cause") == [["3", "parent", "1"]] and len(dumped("stop")) == 1


def test_exit_stops_plugins_before_their_objects_are_destroyed(built):
    plugged("mpich", 1, "exits", built / "unruly.so", built / "dump.so", status=7)
    assert len(dumped("stop")) == 1 and per_rank(analyze(), "at_stop") == [2.5]


def test_killed_job_keeps_metrics_and_warnings(mpi):
    plugged(mpi, 1, "killed", "values", "memory:limit=1K", status=None)
    report = analyze()
    assert not report["complete"] and per_rank(report, "residual") == [8]
    assert any("resident memory passed" in anomaly["message"] for anomaly in report["anomalies"])


def test_program_links_the_recorder_through_the_package(built):
    run(built / "linked")


def test_plugin_in_the_manual_counts_what_the_report_does(mpi, prefix):
    blocks = re.findall(r"```c\n(.*?)```", (SOURCE / "docs/plugins.md").read_text(), re.DOTALL)
    [source] = [block for block in blocks if "MPIRECORD_PLUGIN(" in block]
    Path("sent.c").write_text(source)
    run("cc", "-shared", "-fPIC", f"-I{prefix}/include", "sent.c", "-o", "sent.so")
    plugged(mpi, 3, "peers", "sent.so")
    report = analyze()
    assert per_rank(report, "sent") == [60, 30, 30] and report["messages"]["bytes"] == 120


def test_example_slow_calls(mpi, examples):
    plugged(mpi, 2, "late", f"{examples}/slow-calls.so:over=300ms")
    with open("run/slow-calls.0.tsv") as log:
        [row] = [row for row in csv.DictReader(log, delimiter="\t") if row["call"] != "MPI_Barrier"]
    assert (row["call"], row["peer"], row["bytes"]) == ("MPI_Recv", "1", "24")
    assert float(row["time"]) == pytest.approx(analyze()["calls"]["MPI_Recv"]["time"], abs=1e-5)
    need_program("addr2line")
    module, address = row["site"].rsplit("+", 1)
    assert "plugged.c:" in run("addr2line", "-e", module, address).stdout


def test_example_memory(mpi, examples):
    plugged(mpi, 2, "grows", f"{examples}/memory.so:every=10ms")
    run(MPIANALYZE, "run", "--hdf5", "run.h5")
    with h5py.File("run.h5") as file:
        values = file["counter_values"][:]
    for rank in range(2):
        levels = values[values["rank"] == rank]["value"]
        assert 64 <= levels[-1] - levels[0] < 80


def test_example_values_in_every_report(mpi, examples):
    plugged(mpi, 2, "steps", f"{examples}/values.so:count=mov*")
    text = report_text("run", "--hdf5", "run.h5", "--html", "run.html")
    assert "residual 8 (6 to 10)" in text and "moved 15" in text
    counters = analyze()["counters"]
    assert counters["moved"] == {"total": 15, "per_rank": [5, 10], "unit": "", "kind": "count"}
    assert counters["residual"] == {"total": 16, "per_rank": [8, 8], "unit": "", "kind": "level", "min": 6, "max": 10}
    with h5py.File("run.h5") as file:
        rows, values = file["counters"][:], file["counter_values"][:]
    assert [(row["rank"], row["kind"], row["value"]) for row in rows if row["name"] == b"moved"] == \
        [(0, b"count", 5), (1, b"count", 10)]
    residual = rows[rows["name"] == b"residual"]["counter"][0]
    series = values[(values["counter"] == residual) & (values["rank"] == 1)]
    assert list(series["value"]) == [10, 9, 8, 7, 6] and list(series["time"]) == sorted(series["time"])
    assert len(PrintedTrace().of("METRIC")) == 2 * 11


def faults_by_visit():
    """For rank 0: each section that it entered, and the page faults in it."""
    visits, inside = [], False
    for event in PrintedTrace().of("ENTER", "LEAVE", "PARAMETER_STRING", rank=0):
        if event.kind != "PARAMETER_STRING" and event.region in ("step", "between"):
            inside = event.kind == "ENTER"
            visits += [[event.region, 0]] if inside else []
        elif inside and "kernel:page_fault" in event.text:
            visits[-1][1] += 1
    return visits


def test_example_focus_switches_kernel_classes(mpi, examples):
    plugged(mpi, 2, "steps", f"{examples}/focus.so:section=step:kernel=sched+faults:skip=1:visits=2",
            flags=["--kernel", "none"])
    visits = faults_by_visit()
    assert len(visits) == 10
    assert [(index, name, faults >= 200) for index, (name, faults) in enumerate(visits) if faults] == \
        [(2, "step", True), (4, "step", True)]


def test_example_focus_tells_of_a_section_that_never_came(examples):
    [warning] = warnings(plugged("openmpi", 2, "steps", f"{examples}/focus.so:section=stpe:kernel=sched"))
    assert "never came to a section" in warning


def test_example_focus_switches_a_probe(mpi, examples):
    need_root("set probes")
    result = plugged(mpi, 2, "steps", f"{examples}/focus.so:section=step:probe=kernel_of_step:skip=1:visits=2")
    assert warnings(result) == []
    assert [PrintedTrace().entered(rank)["kernel_of_step"] for rank in range(2)] == [11 + 12] * 2
    printed = warnings(plugged(mpi, 2, "steps", f"{examples}/focus.so:call=moved:probe=absent", output="other"))
    assert any(line.startswith("the plugin focus says") and "absent" in line for line in printed)


def test_example_storage(mpi, examples):
    printed = warnings(plugged(mpi, 2, "steps", f"{examples}/storage.so:every=10ms:limit=1ns"))
    assert printed == ["the plugin storage says: a small write to . took more than 1e-09 s."]
    first, second = per_rank(analyze(), "storage_latency")
    assert first > 0 and second == 0 and os.listdir() == ["run"]
