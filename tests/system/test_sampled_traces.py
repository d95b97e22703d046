"""Traces laid out as lo2s lays out its own: a deep system tree, and samples that a counter triggered."""
import otf2
import pytest
from otf2.enums import InterruptGeneratorMode, SystemTreeDomain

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
