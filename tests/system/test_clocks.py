"""Clock synchronization, on traces whose true times are known."""
import json
import os
import re
from pathlib import Path

import pytest
from otf2.enums import CollectiveOp

from harness import (MPIANALYZE, MPICH_AID, MPIRECORD, TESTBED, analyze, launch, need_program, need_root, program,
                     record, run)
from skewed import START, Run, clock, events, messages

DAY = 86400 * 10**9


def anomalies(report):
    return {anomaly["kind"] for anomaly in report["anomalies"]}


def drifting():
    job = Run([clock(), clock(DAY, ppm=40), clock(DAY, ppm=40), clock(-10**9, ppm=-25)], nodes=[0, 1, 1, 2])
    job.ping_pongs(200)
    return job


def assert_offsets(job, clocks, tolerance):
    middle = max(job.now) / 2
    for domain in clocks["domains"]:
        truth = (job.clocks[domain["ranks"][0]](middle) - job.clocks[0](middle)) / 1e9
        assert abs(domain["offset"] - truth) <= min(tolerance, domain["bound"])


@pytest.mark.parametrize("method, chosen", [("auto", "hull"), ("hull", "hull"), ("regression", "regression")])
def test_each_node_gets_its_offset_and_drift(method, chosen):
    job = drifting()
    clocks = analyze(job.write("run"), "--sync", method)["clocks"]
    assert (clocks["method"], clocks["violations_before"], clocks["violations_after"]) == (chosen, 600, 0)
    assert [(d["name"], d["ranks"]) for d in clocks["domains"]] == [("n0", [0]), ("n1", [1, 2]), ("n2", [3])]
    assert [d["drift"] for d in clocks["domains"]] == pytest.approx([0, 40, -25], abs=1)
    assert max(d["bound"] for d in clocks["domains"]) < 3e-6
    assert_offsets(job, clocks, 1e-7)


def test_uncorrected_times_are_as_uncertain_as_they_are_wrong():
    report = analyze(drifting().write("run"), "--sync", "none")
    assert report["clocks"]["violations_after"] == 600
    assert report["clocks"]["domains"][1]["bound"] == pytest.approx(86400, abs=1e-3)
    assert "clock_violations" in anomalies(report)


def wandering():
    job = Run([clock(), clock(DAY, wander=20_000)])
    job.ping_pongs(2000, pause=500_000)
    return job


def test_drift_that_changes_is_followed():
    job = wandering()
    clocks = analyze(job.write("run"))["clocks"]
    assert (clocks["method"], clocks["violations_after"], clocks["violations_repaired"]) == ("piecewise", 0, 0)
    assert_offsets(job, clocks, 3e-7)


def test_what_a_straight_line_leaves_is_repaired_for_other_tools_too():
    clocks = analyze(wandering().write("run"), "--sync", "hull")["clocks"]
    assert clocks["violations_repaired"] > 1000 and clocks["violations_after"] == 0
    assert 10e-6 < clocks["bound"] < 100e-6
    run(MPIANALYZE, "export", "run", "--sync", "hull", "--otf2", "copy")
    pairs = messages("copy/trace.otf2")
    assert len(pairs) == 4000 and all(sent <= received for sent, received in pairs)


def test_collectives_alone_synchronize_many_nodes():
    job = Run([clock(rank * 7919 % 40 * 10**9, ppm=rank % 7) for rank in range(40)])
    for _ in range(60):
        job.now = [max(job.now) + 10**6] * 40
        job.barrier()
    clocks = analyze(job.write("run"))["clocks"]
    assert [source["name"] for source in clocks["sources"]] == ["collectives"]
    assert clocks["violations_after"] == 0
    assert_offsets(job, clocks, 5e-7)


def test_alltoallv_says_nothing_about_clocks():
    job = drifting()
    job.work(3, 10**6)
    for rank in range(4):
        job.call(rank, "MPI_Alltoallv", job.now[rank] + 100, CollectiveOp.ALLTOALLV, 8)
    clocks = analyze(job.write("run"))["clocks"]
    assert [source["name"] for source in clocks["sources"]] == ["messages"]
    assert clocks["violations_after"] == 0


def test_one_way_traffic_and_silent_nodes_have_no_bound():
    job = Run([clock(), clock(-10**9), clock(DAY)])
    for _ in range(20):
        job.work(0, 10**6)
        job.message(0, 1)
    job.call(2, "MPI_Send", 100, 0)
    report = analyze(job.write("run"))
    assert [domain["bound"] for domain in report["clocks"]["domains"]] == [0, None, None]
    assert report["clocks"]["violations_after"] == 0
    assert "unbounded_clocks" in anomalies(report)


def test_clocks_that_agree_are_not_moved_by_loose_messages():
    job = Run([clock(), clock()])
    for _ in range(20):
        job.work(1, 10**7)
        job.message(0, 1)
        job.message(1, 0)
    report = analyze(job.write("run"))
    assert (report["clocks"]["method"], report["clocks"]["domains"][1]["offset"]) == ("recorded", 0)
    assert "unconfirmed_clock_offsets" in anomalies(report)


@pytest.mark.parametrize("latency, doubtful", [(2000, False), (3 * 10**6, True)])
def test_a_finding_within_the_uncertainty_says_so(latency, doubtful):
    job = Run([clock(), clock(DAY)])
    job.barrier(latency)
    for _ in range(50):
        job.work(0, 10**7)
        job.work(1, 8 * 10**6)
        job.barrier(latency)
    [finding] = [f for f in analyze(job.write("run"))["findings"] if f["kind"] == "load_imbalance"]
    assert ("uncertainty of the clocks" in finding.get("caveat", "")) == doubtful


def test_ranks_of_one_node_are_split_only_if_their_clocks_differ():
    for name, offset, domains in [("same", 0, 1), ("apart", 30 * 10**6, 2)]:
        job = Run([clock(), clock(offset)], nodes=[0, 0])
        job.ping_pongs(20)
        report = analyze(job.write(name))
        assert len(report["clocks"]["domains"]) == domains
        assert ("split_clocks" in anomalies(report)) == (domains == 2)
        assert_offsets(job, report["clocks"], 2e-7)


@pytest.mark.parametrize("nodes, offset", [([0, 0], 0), ([0, 1], DAY)])
def test_a_lost_send_does_not_bend_the_clocks(nodes, offset):
    job = Run([clock(), clock(offset)], nodes=nodes)
    for step in range(100):
        job.now = [max(job.now) + 10**6] * 2
        job.barrier()
        job.message(0, 1, lose_send=step == 50)
        job.message(1, 0)
    report = analyze(job.write("run"))
    assert len(report["clocks"]["domains"]) == len(set(nodes))
    assert report["clocks"]["violations_after"] == 49
    assert "clock_violations" in anomalies(report)
    assert_offsets(job, report["clocks"], 5e-7)


@pytest.mark.parametrize("method", ["auto", "hull", "regression"])
def test_results_do_not_depend_on_how_the_work_is_shared(method):
    job = Run([clock(), clock(DAY, wander=20_000), clock(-10**9, ppm=30), clock(5)])
    for _ in range(300):
        job.ping_pongs(2)
        job.barrier()
    alone = analyze(job.write("run"), "--sync", method, "-j", "1")["clocks"]
    assert alone["violations_after"] == 0 and (alone["violations_repaired"] > 0) == (method != "auto")
    assert analyze("run", "--sync", method, "-j", "4", "--memory", "256M")["clocks"] == alone
    shared = launch("openmpi", 3, MPIANALYZE, "--distributed", "run", "--sync", method, "--json", "-")
    assert json.loads(shared.stdout)["clocks"] == alone


def test_an_unknown_source_is_wrong_usage():
    assert "messages" in run(MPIANALYZE, "run", "--sync-from", "mesages", status=2).stderr


def test_export_keeps_every_event_and_is_not_corrected_again():
    job = drifting()
    before = analyze(job.write("run", sensor_on=1))
    run(MPIANALYZE, "export", "run", "--otf2", "copy")
    assert len(events("copy/trace.otf2")) == 5 and events("copy/trace.otf2") == events("run/traces.otf2")
    assert all(1900 < received - sent < 10_000 for sent, received in messages("copy/trace.otf2"))
    sensor = re.search(r"METRIC +4 +(\d+)", run("otf2-print", "copy/trace.otf2").stdout)
    assert abs(int(sensor[1]) - START) < 500

    after = analyze("copy")
    assert (after["clocks"]["method"], after["clocks"]["violations_before"]) == ("none", 0)
    assert after["waits"] == before["waits"]
    assert [(d["ranks"], d["offset"], d["bound"]) for d in after["clocks"]["domains"]] == \
        [(d["ranks"], 0, d["bound"]) for d in before["clocks"]["domains"]]


def test_export_lifts_times_that_would_be_negative():
    job = Run([clock(-START - 10**6), clock()])
    job.call(1, "MPI_Send", 100, 1)
    job.now = [10**6, 10**6]
    job.ping_pongs(20)
    run(MPIANALYZE, "export", job.write("run"), "--otf2", "copy")
    assert re.search(r"ENTER +1 +0 ", run("otf2-print", "-Werror", "copy/trace.otf2").stdout)


def test_export_of_a_cut_trace_holds_what_could_be_read():
    drifting().write("run")
    os.truncate("run/traces/3.evt", 3000)
    run(MPIANALYZE, "export", "run", "--otf2", "copy")
    assert analyze("copy")["events"] == analyze("run")["events"]


def test_export_overwrites_nothing():
    drifting().write("run")
    run(MPIANALYZE, "export", "run", "--otf2", "copy")
    anchor = Path("copy/trace.otf2").read_bytes()
    assert "exists" in run(MPIANALYZE, "export", "run", "--otf2", "copy", status=1).stderr
    assert Path("copy/trace.otf2").read_bytes() == anchor


def test_export_of_a_recording_keeps_every_event():
    record("openmpi", 4, program("openmpi", "planted"), "corners")
    run(MPIANALYZE, "export", "run", "--otf2", "copy")
    assert events("copy/trace.otf2") == events("run/trace.otf2")


def test_three_nodes_that_are_up_to_a_day_apart(mpi):
    need_root("make nodes with clocks of their own")
    need_program("ip")
    offsets = [3600.5, 90000.123456789, 0]
    aid = ["--env", f"LD_PRELOAD={MPICH_AID}"] if mpi == "mpich" else []
    run(TESTBED / "fake-cluster", "--mpi", mpi, "--offsets", ",".join(map(str, offsets)), "--ranks-per-node", 2, *aid,
        "--", MPIRECORD, "-o", Path("run").resolve(), "--kernel", "tcp", program(mpi, "planted"), "halo")
    for source in ["messages,collectives,exchange,tcp", "exchange", "messages,collectives", "tcp"]:
        clocks = analyze("run", "--sync-from", source)["clocks"]
        assert clocks["violations_before"] > 0 and clocks["violations_after"] == 0
        assert {s["name"] for s in clocks["sources"] if s["used"]} <= set(source.split(","))
        assert [domain["ranks"] for domain in clocks["domains"]] == [[0, 1], [2, 3], [4, 5]]
        for domain, offset in zip(clocks["domains"], offsets):
            assert abs(domain["offset"] - (offset - offsets[0])) <= domain["bound"] < 1
