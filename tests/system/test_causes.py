"""The report names the cause of a slow run by its calling context, in planted programs and in real applications."""
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import (MPIANALYZE, SOURCE, analyze, compiler, first_screen, launch, need, need_program, program, record,
                     report_text, run)

TICKETS = SOURCE / "share/examples/cases"


def ask(*arguments):
    return json.loads(run(MPIANALYZE, *arguments, "--json", "-").stdout)


def sampled(trace="run"):
    report = analyze(trace)
    need(report["stacks"]["samples"], "needs CPU samples, which perf_event does not give this user")
    return report


def own_findings(report):
    """Without those that a busy machine adds."""
    return [one for one in report["findings"] if one["kind"] not in ("os_noise", "shared_core", "migrations")]


def code_spots(report):
    """The hot spots in the program's code, with their shares of that code's time."""
    spots = [spot for spot in report["hot_spots"] if spot["module"] or "file" in spot["stack"][0]]
    return [(spot, spot["time"] / sum(one["time"] for one in spots)) for spot in spots]


def functions(stack):
    return [frame["function"] for frame in stack]


def lammps(ticket, *options):
    need_program("lmp")
    record("openmpi", 2, "lmp", "-log", "none", "-in", TICKETS / ticket, *options)
    return sampled()


@pytest.fixture(scope="module")
def wrapped(tmp_path_factory):
    trace = tmp_path_factory.mktemp("wrapped") / "run"
    record("openmpi", 2, program("openmpi", "wrapped"), output=trace)
    sampled(trace)
    return trace


def test_the_uneven_caller_of_a_shared_kernel_is_the_cause(wrapped):
    report = analyze(wrapped)
    top = own_findings(report)[0]
    assert (top["kind"], top["variant"], top["ranks"]) == ("load_imbalance", "static", [1])
    assert top["where"] == "refine_mesh (wrapped.c:24), called from main"
    assert [(frame["function"], frame["line"]) for frame in top["stack"]] == [("refine_mesh", 24), ("main", 33)]
    assert top["gain_if_removed"] > 1.5 * top["gain"]
    assert [(spot["function"], spot["ranks"]) for spot, _ in code_spots(report)[:2]] == [
        ("advance", [0, 1]), ("refine_mesh", [1])]


def test_no_time_of_the_critical_path_goes_missing(wrapped):
    report = analyze(wrapped)
    path = report["critical_path"]
    assert 0.95 * path["length"] < sum(spot["time"] for spot in report["hot_spots"]) < 1.000001 * path["length"]
    inclusive = path["inclusive"]
    assert inclusive["main"] + 1e-8 >= inclusive["advance"] + inclusive["refine_mesh"] >= 0.99 * inclusive["kernel"]
    assert inclusive["advance"] == pytest.approx(1.5 * inclusive["refine_mesh"], rel=0.3)
    assert report["complete"] and "[kernel]" not in [spot["function"] for spot in report["hot_spots"][:2]]
    assert report["stacks"]["complete"] >= 0.99 * report["stacks"]["samples"]


def test_without_samples_the_callers_of_a_wrapper_are_told_apart(mpi):
    record(mpi, 2, program(mpi, "wrapped"), flags=["--kernel", "none"])
    top = analyze()["findings"][0]
    assert top["where"] == "code before MPI_Allreduce at wrapped.c:15 in global_sum, called from refine_mesh"
    assert functions(top["stack"]) == ["global_sum", "refine_mesh", "main"]


def test_predict_takes_callees_and_balances(wrapped):
    def saved(*options):
        quiet = ask("predict", wrapped, "--without-noise")["predicted"]
        return quiet - ask("predict", wrapped, "--without-noise", *options)["predicted"]
    uneven = analyze(wrapped)["critical_path"]["inclusive"]["refine_mesh"]
    assert saved("--speedup", "refine_mesh=inf") == pytest.approx(uneven, rel=0.3)
    assert saved("--speedup", "wrapped.c:33=inf") == pytest.approx(uneven, rel=0.3)
    assert saved("--balance", "refine_mesh") == pytest.approx(uneven / 2, rel=0.35)
    assert abs(saved("--balance", "advance")) < uneven / 3
    refusal = run(MPIANALYZE, "predict", wrapped, "--balance", "refine_mash", status=2)
    assert "Did you mean refine_mesh?" in refusal.stderr


def test_compare_names_the_context_that_changed(wrapped):
    record("openmpi", 2, program("openmpi", "wrapped"), "even")
    contexts = [one for one in ask("compare", wrapped, "run")["contexts"] if not one["name"].startswith("[")]
    assert contexts[0]["name"] == "refine_mesh" and contexts[0]["new"] < contexts[0]["old"] / 5


def test_folded_stacks_hold_every_sample(wrapped):
    run(MPIANALYZE, "export", wrapped, "--folded", "stacks.txt")
    counts = Counter({stack: int(count) for stack, count in
                      (line.rsplit(" ", 1) for line in Path("stacks.txt").read_text().splitlines())})
    assert sum(counts.values()) == analyze(wrapped)["stacks"]["samples"]
    assert counts["main;advance;kernel"] > 2 * counts["main;refine_mesh;kernel"] > 0
    assert "either" in run(MPIANALYZE, "export", wrapped, "--folded", "a", "--perfetto", "b", status=2).stderr


def test_stacks_do_not_depend_on_how_the_analysis_is_shared(wrapped):
    for command in ([wrapped], ["predict", wrapped, "--balance", "refine_mesh", "--speedup", "advance=2"]):
        shared = launch("openmpi", 2, MPIANALYZE, *command, "--json", "-", "--distributed")
        assert json.loads(shared.stdout) == ask(*command, "-j", "1")


def test_lammps_that_rebuilds_its_neighbour_lists_at_every_step():
    spot, share = code_spots(lammps("in.neigh"))[0]
    assert "LAMMPS_NS::Neighbor::build" in functions(spot["stack"])[:2] and spot["ranks"] == [0, 1] and share > 0.55
    assert "Neighbor::build" in first_screen() and "healthy" not in first_screen()
    assert ask("predict", "run", "--speedup", "Neighbor::build=inf")["saved_work"] > spot["time"]


def test_lammps_that_dumps_every_step():
    spot, share = code_spots(lammps("in.dump"))[0]
    assert "LAMMPS_NS::Dump::write" in functions(spot["stack"])[:2] and share > 0.55
    assert "formatting numbers" in spot["description"]


def test_lammps_with_a_slab_before_and_after_balancing():
    top = own_findings(lammps("in.slab"))[0]
    assert (top["kind"], top["ranks"]) == ("load_imbalance", [0])
    assert top["stack"][0]["function"] == "LAMMPS_NS::PairLJCut::compute"
    assert not re.search(r"\+0x", run(MPIANALYZE, "run").stdout)

    Path("run").rename("uneven")
    report = lammps("in.slab", "-var", "fix", "1")
    assert code_spots(report)[0][0]["ranks"] == [0, 1]
    assert not any("all of it" in finding["advice"] for finding in report["findings"])


def test_a_python_loop_on_one_rank():
    need(run(sys.executable, "-c", "import mpi4py, numpy", status=None).returncode == 0, "needs mpi4py and NumPy")
    record("openmpi", 2, sys.executable, TICKETS / "ensemble.py")
    top = own_findings(sampled())[0]
    assert (top["where"], top["ranks"]) == ("update_histogram (ensemble.py:15), called from main", [0])
    assert functions(top["stack"]) == ["update_histogram", "main", "<module>"]
    assert top["gain_if_removed"] > 1.8 * top["gain"]
    assert "at ensemble.py:28 in main" in report_text("run")


def test_hpcc_on_the_reference_blas():
    need_program("hpcc")
    need("/blas/" in run("sh", "-c", "realpath /usr/lib/*/libblas.so.3").stdout, "the system's BLAS is a tuned one")
    values = "title|title|HPL.out|8|1|2000|1|80|0|1|1|2|16.0|1|2|1|4|1|2|1|1|1|1|1|1|2|64|0|0|1|8|unused|0|0|0|0"
    Path("hpccinf.txt").write_text(values.replace("|", "\n") + "\n")
    record("openmpi", 2, "hpcc")
    report = sampled()
    assert "dgemm_" in [spot["function"] for spot in report["hot_spots"][:5]]
    assert re.search("reference BLAS, above all in dgemm_ .* tuned BLAS", report["library_advice"][0])


def test_more_threads_than_cores_are_counted_and_their_spinning_is_lost_time():
    Path("team.c").write_text("""#include <mpi.h>
int main(void) {
    MPI_Init(0, 0);
    for (int step = 0; step < 40; step++) {
#pragma omp parallel
        for (volatile int i = 0; i < 100000; i++) {}
    }
    return MPI_Finalize();
}""")
    run(compiler("openmpi"), "-fopenmp", "team.c", "-o", "team")
    # Bound to its places, libgomp does not notice that they are one core, and so spins.
    cpu = min(os.sched_getaffinity(0))
    env = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "active", "GOMP_CPU_AFFINITY": f"{cpu} {cpu}"}
    record("openmpi", 1, "./team", env=env)
    report = sampled()
    crowded = next(finding for finding in report["findings"] if finding["kind"] == "shared_core")
    assert crowded["message"].startswith("1 rank runs 2 busy threads on 1 core")
    assert "OMP_NUM_THREADS=1" in crowded["advice"]
    assert report["not_computing"]["spinning"] > 0 and report["other_threads"]["variable"] == "OMP_NUM_THREADS"


def test_time_in_the_kernel_is_not_computing():
    Path("reads.c").write_text("""#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>
int main(void) {
    static char buffer[1 << 20];
    MPI_Init(0, 0);
    for (int file = open("/dev/urandom", O_RDONLY), i = 0; i < 200; i++) read(file, buffer, sizeof buffer);
    for (volatile int i = 0; i < 20000000; i++) {}
    return MPI_Finalize();
}""")
    run(compiler("openmpi"), "reads.c", "-o", "reads")
    record("openmpi", 1, "./reads")
    report = sampled()
    on_cpu = [spot for spot in report["hot_spots"] if spot["function"] != "[preempted]"]
    assert on_cpu[0]["function"] == "[kernel]"
    assert report["not_computing"]["in_kernel"] == pytest.approx(on_cpu[0]["time"], rel=0.1)
