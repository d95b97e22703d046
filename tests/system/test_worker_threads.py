"""Threads that never call MPI get kernel events and samples. See tests/programs/workers.c."""
from collections import Counter

import pytest

from harness import analyze, program, record
from printed_trace import PrintedTrace

SAMPLES = 100  # in 0.4 s of CPU time


def samples_of_workers(trace):
    return Counter(event.location >> 32 for event in trace.of("PARAMETER_STRING")
                   if '"kernel:sample"' in event.text and "/workers+" in event.text and event.location >> 32)


@pytest.mark.parametrize("way", ["pool", "early"])
def test_a_working_thread_is_sampled_and_a_sleeping_one_has_no_location(mpi, way):
    record(mpi, 1, program(mpi, "workers"), way)
    trace = PrintedTrace()
    assert {event.location >> 32 for event in trace.events} == {0, 1}
    assert 0.6 * SAMPLES < samples_of_workers(trace)[1] < 1.2 * SAMPLES
    assert analyze()["complete"]


def test_workers_that_come_in_turn_share_a_location():
    record("openmpi", 1, program("openmpi", "workers"), "turns")
    samples = samples_of_workers(PrintedTrace())
    assert list(samples) == [1] and samples[1] > 1.2 * SAMPLES


def test_a_worker_keeps_its_location_when_it_calls_mpi():
    record("openmpi", 1, program("openmpi", "workers"), "late_call")
    trace = PrintedTrace()
    assert [event.location >> 32 for event in trace.of("ENTER") if event.region == "MPI_Barrier"] == [1]
    assert 0.6 * SAMPLES < samples_of_workers(trace)[1] < 1.2 * SAMPLES


def test_without_kernel_events_a_worker_has_no_location():
    record("openmpi", 1, program("openmpi", "workers"), "pool", flags=["--kernel", "none"])
    assert {event.location for event in PrintedTrace().events} == {0}
