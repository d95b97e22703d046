"""The analysis takes memory in proportion to the trace, not to the product of two of its dimensions."""
import re

import pytest

from harness import BUILD, MPIANALYZE, analyze, launch, run


def generate(shape, ranks, count):
    directory = f"{shape}-{ranks}-{count}"
    run(BUILD / "programs/stress-trace", directory, shape, ranks, count)
    return directory


def peak_mebibytes(*arguments):
    return int(re.search(r"peak resident size (\d+) MiB", run(MPIANALYZE, *arguments, "-v", "-j", 2).stderr)[1])


@pytest.mark.parametrize("shape", ["bcast", "allreduce", "fan-out", "fan-in"])
def test_delay_costs_do_not_take_ranks_times_call_paths(shape):
    # A record for each wait and function would be 156 MiB.
    assert peak_mebibytes(generate(shape, 1024, 1000)) < peak_mebibytes(generate(shape, 1024, 10)) + 24


def test_each_function_costs_what_all_ranks_waited_for_it():
    ranks, functions = 200, 100
    delay = analyze(generate("bcast", ranks, functions))["delay"]
    own_work = sum(1 + (rank + turn) % 97 for rank in range(1, ranks) for turn in range(10))
    each = 100 * 10 * (ranks - 1)
    assert delay["per_rank"][0] == pytest.approx((functions * each - own_work) * 1e-9, abs=2e-9)
    assert delay["per_region"]["f1"] == pytest.approx(each * 1e-9, abs=2e-9)


@pytest.mark.parametrize("shape", ["all-to-all", "each-root"])
def test_traffic_between_all_nodes_stays_within_the_memory_limit(shape):
    # Keeping every link would take more, and so would keeping the states of the backward passes in memory.
    assert peak_mebibytes(generate(shape, 640, 1), "--memory", "96M") <= 96


def test_clocks_are_within_their_bounds_when_links_are_left_out():
    clocks = analyze(generate("all-to-all", 256, 1), "--sync", "hull")["clocks"]
    assert [(source["name"], source["pairs"]) for source in clocks["sources"]] == [("messages", 256 * 255)]
    assert clocks["violations_after"] == 0 < clocks["violations_before"]
    assert len(clocks["domains"]) == 256
    for domain in clocks["domains"]:
        rank = domain["ranks"][0]
        true_offset = rank % 100 * 1e-3 + rank % 50 * 1e-6 * 128e-5
        assert abs(domain["offset"] - true_offset) <= domain["bound"] < 10e-6


@pytest.mark.parametrize("shape, count", [("fan-out", 100), ("fan-in", 100), ("all-to-all", 1)])
def test_results_do_not_depend_on_threads_memory_or_processes(shape, count):
    options = [generate(shape, 256, count), "--json", "-"]
    expected = run(MPIANALYZE, *options, "-j", 1).stdout
    assert run(MPIANALYZE, *options, "-j", 3).stdout == expected
    assert launch("openmpi", 3, MPIANALYZE, "--distributed", *options, "--memory", "1M").stdout == expected


@pytest.mark.parametrize("shape", ["probes", "probe-and-receive"])
def test_predict_takes_at_most_twice_the_memory_of_the_report(shape):
    trace = generate(shape, 2, 300_000)
    assert peak_mebibytes("predict", trace, "--latency", "1us") <= 2 * peak_mebibytes(trace)
