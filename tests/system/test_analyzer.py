"""mpianalyze as a user runs it, on real recordings."""
import json
import os
import pty
import re
import resource
import shutil
import subprocess
from pathlib import Path

import h5py
import pandas
import pytest

from harness import (BUILD, MPIANALYZE, MPICH_AID, SOURCE, TESTBED, analyze, launch, need_program, need_root, program,
                     record, run)


def record_once(factory, ranks, name, *arguments):
    directory = factory.mktemp("trace") / "run"
    record("openmpi", ranks, program("openmpi", name), *arguments, output=directory)
    return directory


@pytest.fixture(scope="module")
def halo(tmp_path_factory):
    return record_once(tmp_path_factory, 6, "planted", "halo")


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    """Half a million events, which is enough to spill and to fill several rounds of mail."""
    return record_once(tmp_path_factory, 3, "bench", "ring", "2500")


def line_of(source, text):
    lines = (SOURCE / "tests/programs" / source).read_text().splitlines()
    return f"{source}:{1 + next(number for number, line in enumerate(lines) if text in line)}"


def refusal(status, *arguments, **options):
    """The one line that it prints."""
    result = run(MPIANALYZE, *arguments, status=status, **options)
    assert result.stderr.startswith("mpianalyze: ") and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def limited(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def test_uninstrumented_program_is_blamed_by_source_line(mpi):
    record(mpi, 2, program(mpi, "planted_plain"), "late_sender")
    report = analyze()
    site = "MPI_Send at " + line_of("planted.c", "MPI_Send(buf, 16") + " in late_sender"
    assert next(iter(report["delay"]["per_callsite"])) == site
    assert next(iter(report["critical_path"]["per_callsite"])) == site
    assert report["calls"]["MPI_Recv"]["count"] == 10
    assert report["endings"] == [] and report["complete"]


def test_without_kept_names_a_stripped_program_is_named_by_module_and_a_rebuilt_one_not_at_all():
    shutil.copy(program("openmpi", "planted_plain"), "app")
    record("openmpi", 2, "./app", "late_sender", flags=["--names", "off"])
    run("strip", "--strip-debug", "app")
    assert re.fullmatch(r"MPI_Send at app\+0x[0-9a-f]+ in late_sender", next(iter(analyze()["delay"]["per_callsite"])))
    shutil.copy(program("openmpi", "bench"), "app")
    report = analyze()
    assert re.fullmatch(r"MPI_Send at app\+0x[0-9a-f]+", next(iter(report["delay"]["per_callsite"])))
    assert "rebuilt_module" in [anomaly["kind"] for anomaly in report["anomalies"]]


def test_probe_alltoallv_and_iallreduce_wait_for_the_late_ranks(mpi):
    """Each of the even ranks waits three times for 15 ms. A busy machine moves that either way."""
    record(mpi, 4, program(mpi, "planted"), "corners")
    report = analyze()
    for kind in ("wait_in_probe", "wait_at_nxn", "nonblocking_collective"):
        assert 0.04 < sum(report["waits"][kind]["per_rank"][::2]) < 0.4, kind
    assert report["waits"]["polling"]["total"] > 0
    assert next(iter(report["delay"]["per_region"])) == "extra_work"


def test_lammps_spends_its_critical_path_in_the_pair_forces():
    need_program("lmp")
    record("openmpi", 2, "lmp", "-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none",
           flags=["--papi", "perf::TASK-CLOCK"])
    report = analyze()
    assert report["messages"]["unmatched_sends"] == report["messages"]["unmatched_receives"] == 0
    assert next(iter(report["critical_path"]["per_function"])) == "LAMMPS_NS::PairLJCut::compute"
    assert sum(report["critical_path"]["per_function"].values()) <= report["critical_path"]["length"] + 1e-7
    assert all(value > 0 for value in report["counters"]["perf::TASK-CLOCK"]["per_rank"])
    assert "PairLJCut::compute" in run(MPIANALYZE, "run").stdout


def test_deadlock_is_named_with_its_source_lines(mpi):
    record(mpi, 3, program(mpi, "deadlock"), "ring", status=None)
    report = analyze()
    where = "MPI_Ssend at " + line_of("deadlock.c", "/* ring */") + " in main"
    assert [(step["rank"], step["waits_for"], step["where"]) for step in report["deadlock"]] == [
        (rank, [(rank + 1) % 3], where) for rank in range(3)]
    assert report["endings"] == [{"ranks": [0, 1, 2], "how": "killed", "inside_call": True, "where": where}]
    assert not report["complete"]
    assert (report["findings"][0]["kind"], report["findings"][0]["where"]) == ("deadlock", where)
    assert report["findings"][0]["cost"] == report["waits"]["deadlock"]["total"] > report["time"]["communicating"]
    assert "Deadlock" in run(MPIANALYZE, "run").stdout


def test_collective_waits_for_the_rank_that_has_not_arrived():
    record("openmpi", 3, program("openmpi", "deadlock"), "barrier", status=None)
    report = analyze()
    assert [(step["rank"], step["waits_for"]) for step in report["blocked"]] == [(0, [1]), (1, [0]), (2, [1])]
    assert [step["rank"] for step in report["deadlock"]] == [0, 1]
    assert line_of("deadlock.c", "/* receive */") in report["deadlock"][1]["where"]


def test_hdf5_tables_agree_with_the_json(halo):
    run(MPIANALYZE, halo, "--hdf5", "out.h5", "--json", "out.json")
    report = json.loads(Path("out.json").read_text())
    with h5py.File("out.h5") as file:
        assert all(table.compression == "gzip" for table in file.values())
        assert (file.attrs["schema"], file.attrs["events"]) == (1, report["events"])
        tables = {name: pandas.DataFrame(table[:]) for name, table in file.items()}
    waits, path, profile = tables["waits"], tables["critical_path"], tables["profile"]
    assert (len(tables["messages"]), tables["messages"]["bytes"].sum()) == (384, report["messages"]["bytes"])
    late_senders = waits[waits["kind"] == b"late_sender"]
    assert late_senders["time"].sum() == pytest.approx(report["waits"]["late_sender"]["total"])
    assert (path["end"] - path["begin"]).sum() == pytest.approx(report["critical_path"]["length"])
    assert list(path["end"][:-1]) == list(path["begin"][1:])
    assert profile[profile["region"] == b"extra_work"]["visits"].sum() == 8
    costliest = tables["call_paths"].loc[profile.groupby("path")["short_term_delay"].sum().idxmax()]
    assert (costliest["region"], Path(costliest["file"].decode()).name) == (b"extra_work", "planted.c")
    assert tables["efficiency"].to_dict("records") == [report["efficiency"]]
    assert tables["traffic"].to_dict("records") == report["traffic"]["matrix"]
    assert list(tables["clocks"]["rank"]) == list(range(report["ranks"]))
    for state in ("preempted", "blocked"):
        in_state = tables["kernel"][tables["kernel"]["state"] == state.encode()]
        assert in_state["time"].sum() == pytest.approx(report["kernel"][state]["total"])
    assert tables["samples"]["time"].sum() >= sum(report["critical_path"]["per_function"].values()) - 1e-7


def test_results_do_not_depend_on_threads_or_memory(ring):
    os.mkdir("spill")
    expected = analyze(ring, "-j", "1")
    assert analyze(ring, "-j", "3") == expected
    assert analyze(ring, "--memory", "1.5 m", "--spill-dir", "spill") == expected
    assert os.listdir("spill") == []


def test_memory_limit_bounds_the_resident_size():
    run(BUILD / "programs/halo-trace", "halo", 2, 30_000)

    def peak(memory):
        account = run(MPIANALYZE, "halo", "-v", "--memory", memory).stderr
        return int(re.search(r"peak resident size (\d+) MiB", account)[1])

    assert peak("48M") <= 64 < 128 < peak("4G")


def test_spilling_to_a_missing_or_full_disk_is_one_line(ring):
    assert "cannot spill to nowhere" in refusal(1, ring, "--memory", "1M", "--spill-dir", "nowhere")
    assert "--spill-dir" in refusal(1, ring, "--memory", "1M", preexec_fn=limited(resource.RLIMIT_FSIZE, 1 << 20))


def test_4096_ranks_need_few_descriptors():
    run(BUILD / "programs/halo-trace", "halo", 64, 2)
    report = analyze("halo", preexec_fn=limited(resource.RLIMIT_NOFILE, 32))
    assert (report["ranks"], report["messages"]["matched"], report["complete"]) == (4096, 4096 * 8, True)


@pytest.mark.parametrize("processes", [2, 5])
def test_distributed_results_are_identical(mpi, ring, processes):
    options = [ring, "--json", "-", "--hdf5"]
    expected = run(MPIANALYZE, *options, "alone.h5").stdout
    assert launch(mpi, processes, MPIANALYZE, "--distributed", *options, "shared.h5").stdout == expected
    with h5py.File("alone.h5") as alone, h5py.File("shared.h5") as shared:
        assert all((alone[name][:] == shared[name][:]).all() for name in alone)


def test_distributed_across_nodes(mpi, halo):
    need_root("make the nodes of fake-cluster")
    aid = ["--env", f"LD_PRELOAD={MPICH_AID}"] if mpi == "mpich" else []
    run(TESTBED / "fake-cluster", "--mpi", mpi, "--offsets", "0,5,86400", *aid, "--",
        MPIANALYZE, "--distributed", halo, "--memory", "1M", "--json", Path("out.json").resolve())
    assert json.loads(Path("out.json").read_text()) == analyze(halo)


def test_distributed_failure_ends_every_process(mpi, halo):
    missing = launch(mpi, 3, MPIANALYZE, "--distributed", "nowhere", status=1)
    assert missing.stderr.count("mpianalyze: cannot read nowhere") == 1
    launch(mpi, 3, MPIANALYZE, "--distributed", halo, "--json", "/dev/full", "--hdf5", "out.h5", status=1)


def test_needs_no_mpi_library_to_start():
    assert not re.search(r"libmpi(ch)?\.so", run("ldd", MPIANALYZE).stdout)


@pytest.mark.parametrize("arguments, hint", [
    ([], "Usage"), (["a", "--jsno", "x"], "--json?"), (["a", "--sync", "hul"], "hull?"), (["a", "--json"], "--json"),
    (["a", "--memory", "lots"], "256M"), (["a", "--from", "2s", "--to", "1s"], "--to"), (["a", "-j", "0"], "-j"),
    (["a", "--json", "--distributed"], "--json"), (["exprot", "a"], "export?")])
def test_wrong_usage_is_one_line_and_status_2(arguments, hint):
    assert hint in refusal(2, *arguments)


def test_unreadable_input_and_failed_output_are_one_line_and_status_1(halo):
    Path("text.otf2").write_text("not a trace")
    os.mkdir("empty")
    for path in ("nowhere", "text.otf2", "empty"):
        assert path in refusal(1, path)
    for option in ("--json", "--hdf5"):
        assert "No such file" in refusal(1, halo, option, "nowhere/out")
        assert "too large" in refusal(1, halo, option, "out", preexec_fn=limited(resource.RLIMIT_FSIZE, 1000))


def test_progress_shows_on_a_terminal_only(halo):
    assert run(MPIANALYZE, halo).stderr == ""
    reader, terminal = pty.openpty()
    subprocess.run([MPIANALYZE, halo], stdout=subprocess.DEVNULL, stderr=terminal, check=True, timeout=60)
    os.close(terminal)
    shown = os.read(reader, 1 << 16)
    os.close(reader)
    assert b"reading" in shown
