"""Neighbourhood collectives with a late neighbour, on each topology and in each form."""
import json

import h5py
import pandas

from harness import MPIANALYZE, analyze, launch, program, record, run


def test_only_the_ranks_that_read_from_the_late_one_wait_for_it(mpi):
    forms = ["blocking", "nonblocking"] + (["persistent"] if mpi == "mpich" else [])
    rounds = [(topology, form) for topology in ("cart", "graph", "dist") for form in forms]
    record(mpi, 4, program(mpi, "neighbours"), *[word for pair in rounds for word in pair])
    report = analyze("run", "--hdf5", "run.h5")
    with h5py.File("run.h5") as file:
        waits = pandas.DataFrame(file["waits"][:])
    waits = waits[waits["kind"].isin([b"late_neighbour", b"nonblocking_collective"])]
    assert set(zip(waits["rank"], waits["cause_rank"])) <= {(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 2)}

    def kinds_of_waiting_for_the_late_rank(rank):
        return [kind.decode() for kind in waits[(waits["rank"] == rank) & (waits["cause_rank"] == 1)]["kind"]]

    expected = ["late_neighbour" if form == "blocking" else "nonblocking_collective" for _, form in rounds]
    assert kinds_of_waiting_for_the_late_rank(2) == expected
    assert kinds_of_waiting_for_the_late_rank(0) == expected[:-len(forms)]
    for shares in (report["critical_path"]["per_rank"], report["delay"]["per_rank"]):
        assert shares[1] > sum(shares) / 2
    assert "unknown_neighbours" not in [anomaly["kind"] for anomaly in report["anomalies"]]
    assert "mpirecord:sources" in run("otf2-print", "-Werror", "run/trace.otf2").stdout
    distributed = json.loads(launch(mpi, 2, MPIANALYZE, "--distributed", "run", "--json", "-").stdout)
    assert distributed["waits"] == report["waits"]
