"""Traces laid out as lo2s lays out its own: a deep system tree, and samples that a counter triggered."""
from pathlib import Path

import otf2
import pytest
from otf2.enums import CollectiveOp, GroupType, InterruptGeneratorMode, Paradigm, SystemTreeDomain

from harness import MPIANALYZE, analyze, run

PERIOD = 11010113


def write_trace(shape, hosts=("alpha",), marks_memory=True):
    """Each host has four locations, each with 3 samples in `solve` and 1 in `mesh`."""
    with otf2.writer.open("run", timer_resolution=10**9) as trace:
        define = trace.definitions

        def node(name, kind, parent, domain=None):
            made = define.system_tree_node(name, class_name=kind, parent=parent)
            if domain is not None:
                define.system_tree_node_domain(made, domain)
            return made

        trigger = define.interrupt_generator("perf HW_INSTRUCTIONS", InterruptGeneratorMode.COUNT, exponent=0,
                                             period=PERIOD)
        thread = define.calling_context(define.region("app (7)"), None, None)
        contexts = [define.calling_context(define.region(name), None, thread) for name in 3 * ["solve"] + ["mesh"]]
        for host in hosts:
            parent = machine = node(host, "machine", None, SystemTreeDomain.SHARED_MEMORY if marks_memory else None)
            for number in range(4):
                if shape == "cpus":
                    package = node(str(number // 2), "package", machine, SystemTreeDomain.SOCKET)
                    core = node(f"{number // 2}:{number}", "core", package, SystemTreeDomain.CORE)
                    parent = node(str(number), "cpu", core, SystemTreeDomain.PU)
                else:
                    parent = node(f"child{number}", "process", parent)
                group = define.location_group(f"{host} {number}", system_tree_parent=parent)
                writer = trace.event_writer(f"samples {host} {number}", group=group)
                writer.calling_context_enter(0, thread, 2)
                for at, context in enumerate(contexts, 1):
                    writer.calling_context_sample(at * 10**6, context, 2, trigger)
                writer.calling_context_leave(5 * 10**6, thread)


@pytest.mark.parametrize("shape, hosts, marks_memory", [
    ("cpus", ["alpha"], True), ("processes", ["alpha"], True), ("cpus", ["alpha", "beta"], False)])
def test_cpus_and_processes_belong_to_their_node(shape, hosts, marks_memory):
    write_trace(shape, hosts, marks_memory)
    report = analyze()
    assert (report["nodes"], len(report["clocks"]["domains"]), report["complete"]) == (len(hosts), len(hosts), True)


def test_samples_that_a_counter_triggered_are_in_its_unit():
    write_trace("cpus")
    report = analyze()
    assert report["counter_samples"] == [{
        "unit": "perf HW_INSTRUCTIONS", "period": PERIOD, "samples": 16, "total": 16 * PERIOD,
        "per_function": {"solve": 12 * PERIOD, "mesh": 4 * PERIOD}}]
    assert report["critical_path"]["per_function"] == {}
    assert analyze("run", "--from", "3.5ms")["counter_samples"][0]["per_function"] == {"mesh": 4 * PERIOD}
    assert "75%  solve" in run(MPIANALYZE, "run").stdout
    run(MPIANALYZE, "export", "run", "--folded", "stacks.txt")
    assert Path("stacks.txt").read_text() == "app (7);mesh 4\napp (7);solve 12\n"


def test_the_calling_contexts_of_score_p_name_the_late_code():
    """With unwinding, Score-P enters each MPI call as a calling context below the sampled frames."""
    with otf2.writer.open("run", timer_resolution=10**3) as trace:
        define = trace.definitions
        timer = define.interrupt_generator("timer", InterruptGeneratorMode.TIME, exponent=-3, period=10)

        def context(name, parent, line, paradigm=Paradigm.SAMPLING):
            return define.calling_context(define.region(name, paradigm=paradigm),
                                          define.source_code_location("/src/app.f90", line), parent)
        main = context("main", None, 3)
        even, uneven = context("smooth", main, 10), context("re;mesh", main, 20)
        barrier = context("MPI_Barrier", context("sync", main, 30), 0, Paradigm.MPI)
        node = define.system_tree_node("node")
        writers = [trace.event_writer("main", group=define.location_group(f"rank {rank}", system_tree_parent=node))
                   for rank in range(2)]
        define.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=define.locations)
        world = define.comm("world", define.group("world", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI,
                                                  members=define.locations))
        for writer, end in zip(writers, (600, 1000)):
            for time in range(0, end, 10):
                writer.calling_context_sample(time, even if time < 600 else uneven, 2, timer)
            writer.calling_context_enter(end, barrier, 3)
            writer.mpi_collective_begin(end)
            writer.mpi_collective_end(1000, CollectiveOp.BARRIER, world, 0xffffffff, 0, 0)
            writer.calling_context_leave(1000, barrier)
    report = analyze()
    assert [(spot["function"], spot["time"]) for spot in report["hot_spots"]] == [
        ("smooth", pytest.approx(0.6, rel=0.02)), ("re;mesh", pytest.approx(0.4, rel=0.02))]
    assert report["findings"][0]["where"] == "re;mesh (app.f90:20), called from main"
    assert list(report["critical_path"]["per_callsite"]) == ["MPI_Barrier at app.f90:30 in sync"]
    run(MPIANALYZE, "export", "run", "--folded", "stacks.txt")
    assert Path("stacks.txt").read_text() == "main;re:mesh 40\nmain;smooth 120\n"
