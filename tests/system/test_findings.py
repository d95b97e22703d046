"""Findings and forecasts on real recordings. Sleeping stands for work, so a busy machine hardly changes the answers."""
import json

import pytest

from harness import MPIANALYZE, analyze, launch, program, record, report_text, run

# Noise from other processes is a finding too, and would rightly come first on a busy machine.
WITHOUT_NOISE = ("--kernel", "none")


def ask(*arguments, **options):
    return json.loads(run(MPIANALYZE, *arguments, "--json", "-", **options).stdout)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Records each case of a planted program once."""
    folder = tmp_path_factory.mktemp("planted")

    def trace(case, binary="planted", ranks=4):
        output = folder / f"{binary}-{case}-{ranks}"
        if not output.exists():
            record("openmpi", ranks, program("openmpi", binary), case, output=output, flags=WITHOUT_NOISE)
        return output
    return trace


@pytest.mark.parametrize("case, binary, kind, variant, where", [
    ("nxn", "planted", "load_imbalance", "static", "extra_work (planted.c:"),
    ("nxn", "planted_plain", "load_imbalance", "static", "code before MPI_Allreduce at planted.c:"),
    ("dynamic_imbalance", "planted_plain", "load_imbalance", "rotating", "code before MPI_Allreduce at planted.c:"),
    ("late_receiver", "planted_plain", "late_receiver", None, "code before MPI_Recv at planted.c:"),
    ("master_worker", "planted", "serialization", "server", "prepare_task (planted.c:"),
    ("pipeline", "planted", "serialization", "stall", "extra_work (planted.c:")])
def test_top_finding_is_the_planted_one(recorded, case, binary, kind, variant, where):
    trace = recorded(case, binary)
    report = analyze(trace)
    top = report["findings"][0]
    assert (top["kind"], top.get("variant")) == (kind, variant)
    assert top["where"].startswith(where) and top["file"].endswith("planted.c")
    assert top["worst"]["rank"] in top["ranks"] and 0 < top["worst"]["from"] < top["worst"]["to"] < report["duration"]
    assert not report["healthy"]
    assert any(line.startswith(f"  1. {top['title']}") for line in run(MPIANALYZE, trace).stdout.splitlines()[:16])


def test_corners_shows_the_waits_that_other_tools_miss(mpi):
    record(mpi, 4, program(mpi, "planted"), "corners", flags=WITHOUT_NOISE)
    waits = analyze()["waits"]
    for kind in ("wait_in_probe", "wait_at_nxn", "nonblocking_collective"):
        assert 0.06 < waits[kind]["total"] < 0.2, kind  # 0.09 s, and whatever the scheduler adds


def test_prediction_is_exact_without_a_change_and_follows_one(recorded):
    same = ask("predict", recorded("corners"))
    assert same["predicted"] == same["measured"]
    trace = recorded("nxn")
    on_path = analyze(trace)["critical_path"]["per_region"]["extra_work"]
    faster = ask("predict", trace, "--speedup", "extra_work=2")
    assert faster["measured"] - faster["predicted"] == pytest.approx(on_path / 2, rel=0.1)

    plain = recorded("nxn", "planted_plain")
    top = analyze(plain)["findings"][0]
    by_line = ask("predict", plain, "--speedup", f"planted.c:{top['line']}=2")
    assert by_line["predicted"] < 0.75 * by_line["measured"]


def test_compare_fails_above_the_limit_and_says_why(recorded):
    short, long = recorded("barrier", ranks=2), recorded("barrier", ranks=6)
    result = ask("compare", short, long, "--fail-above", "20%", status=3)
    assert result["regions"][0]["name"] == "compute" and result["waits"][0]["name"] == "wait_at_barrier"
    assert sum(region["change"] for region in result["regions"]) == pytest.approx(result["change"])
    assert "The largest cause is compute" in report_text("compare", long, short, "--fail-above", "0")
    assert ask("compare", short, short, "--fail-above", "0")["percent"] == 0


def test_compare_does_not_pass_a_run_that_it_cannot_judge(recorded):
    whole = recorded("barrier", ranks=2)
    assert "--from" in run(MPIANALYZE, "compare", whole, whole, "--from", "1h", "--fail-above", "5", status=3).stderr
    record("mpich", 2, program("mpich", "die"), "abort", output="aborted", status=None)
    assert "ended early" in run(MPIANALYZE, "compare", whole, "aborted", "--fail-above", "5", status=3).stderr


def test_scaling_finds_the_law(recorded):
    """On p ranks, the slowest works for 0.1 p - 0.05 seconds."""
    traces = [recorded("barrier", ranks=ranks) for ranks in (1, 2, 4, 6)]
    result = ask("scaling", *traces, "--ranks", "12")
    assert result["dominant"] == "compute"
    assert result["regions"][0]["predicted"] == pytest.approx(1.15, rel=0.25)
    assert result["low"] < result["predicted"] < result["high"]
    assert "would be compute" in report_text("scaling", *traces, "--ranks", "12")


def test_results_do_not_depend_on_how_the_work_is_shared():
    record("openmpi", 4, program("openmpi", "planted_plain"), "corners")
    record("openmpi", 2, program("openmpi", "planted_plain"), "barrier", output="other")
    for command in (["run"], ["predict", "run", "--latency", "1ms", "--without-noise"], ["compare", "run", "other"],
                    ["scaling", "run", "other", "--ranks", "8"]):
        alone = ask(*command, "-j", "1")
        assert ask(*command, "-j", "4", "--memory", "1M") == alone
        assert json.loads(launch("openmpi", 3, MPIANALYZE, *command, "--json", "-", "--distributed").stdout) == alone


@pytest.mark.parametrize("arguments, message", [
    ("predict T --speedup extra_wrok=2", "Did you mean extra_work?"), ("predict T --speedup compute", "solve=2"),
    ("predict T --speedup compute=0", "above 0"), ("predict T --speedup compute=nan", "above 0"),
    ("predict T --latency soon", "5us"), ("compare T T --fail-above much", "percentage"),
    ("scaling T T", "--ranks"), ("scaling T T --ranks 8", "same number of ranks")])
def test_wrong_usage_says_what_is_right(recorded, arguments, message):
    words = [recorded("nxn") if word == "T" else word for word in arguments.split()]
    assert message in run(MPIANALYZE, *words, status=2).stderr


def test_tutorial_finds_the_slow_sort_in_an_unmodified_program():
    slow = record("openmpi", 2, program("openmpi", "walkers"), output="slow")
    fixed = record("openmpi", 2, program("openmpi", "walkers_fixed"), output="fixed")
    assert slow.stdout == fixed.stdout
    if not analyze("slow")["critical_path"]["per_function"]:
        pytest.skip("needs CPU samples, which perf_event does not give this user")
    imbalance = next(finding for finding in analyze("slow")["findings"] if finding["kind"] == "load_imbalance")
    assert imbalance["where"].startswith("sort_distances (walkers.c:")
    quiet = ask("predict", "slow", "--without-noise")["predicted"]
    assert ask("predict", "slow", "--without-noise", "--speedup", "sort_distances=25")["predicted"] < 0.75 * quiet
    functions = {function["name"]: function for function in ask("compare", "slow", "fixed")["functions"]}
    assert functions["sort_distances"]["new"] < functions["sort_distances"]["old"] / 10
