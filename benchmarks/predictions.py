#!/usr/bin/env python3
"""Holds mpianalyze predict and scaling against real reruns. Exits with 1 if a median error misses its target."""
import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Union

BUILD = Path(os.environ.get("MPIANALYZE_BUILD", Path(__file__).resolve().parents[1] / "build"))
WHATIF = BUILD / "programs/openmpi/whatif"
REWRITTEN = BUILD / "programs/openmpi/rewritten"
TURNS_OF_A_REWRITE = 5

Word = Union[str, Path, int]
# Seconds: of the run that was recorded, of the prediction, and of the rerun.
Trial = tuple[float, float, float]


def record(directory: Path, ranks: int, *command: Word, own_cores: bool = False) -> Path:
    trace = Path(tempfile.mkdtemp(dir=directory)) / "run"
    placing = (["--use-hwthread-cpus", "--bind-to", "hwthread"] if own_cores else
               ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"])
    words = [shutil.which("mpirun.openmpi") or "mpirun", "-n", ranks, "--allow-run-as-root", *placing,
             BUILD / "bin/mpirecord", "-o", trace, *command]
    subprocess.run([str(word) for word in words], check=True, capture_output=True, timeout=120)
    return trace


def ask(*arguments: Word) -> Any:
    words = [BUILD / "bin/mpianalyze", *arguments, "--json", "-"]
    return json.loads(subprocess.run([str(word) for word in words], check=True, capture_output=True).stdout)


def length(trace: Path) -> float:
    return float(ask(trace)["critical_path"]["length"])


def faster_region(directory: Path) -> Trial:
    """Four times as fast, which is more than it takes to move the critical path to another rank."""
    prediction = ask("predict", record(directory, 4, WHATIF, "pipeline", 1), "--speedup", "solve=4")
    return prediction["measured"], prediction["predicted"], length(record(directory, 4, WHATIF, "pipeline", 4))


def removed_noise(directory: Path) -> Trial:
    """A busy process shares the CPU of one of two ranks."""
    cpu = min(os.sched_getaffinity(0))
    with subprocess.Popen(["sha256sum", "/dev/zero"], preexec_fn=lambda: os.sched_setaffinity(0, {cpu})) as intruder:
        try:
            noisy = record(directory, 2, WHATIF, "compute", 40, own_cores=True)
        finally:
            intruder.kill()
    prediction = ask("predict", noisy, "--without-noise")
    quiet = record(directory, 2, WHATIF, "compute", 40, own_cores=True)
    return prediction["measured"], prediction["predicted"], length(quiet)


def larger_run(directory: Path) -> Trial:
    """From 1, 2, 4 and 8 ranks to 16."""
    forecast = ask("scaling", *[record(directory, ranks, WHATIF, "law") for ranks in (1, 2, 4, 8)], "--ranks", 16)
    return forecast["runs"][-1]["time"], forecast["predicted"], length(record(directory, 16, WHATIF, "law"))


def rewrite(directory: Path, case: str, before: str, after: str, steps: int, *change: Word) -> Trial:
    """The medians of short runs that take turns, since a machine's speed may drift by more than the target."""
    turns = []
    for _ in range(TURNS_OF_A_REWRITE):
        prediction = ask("predict", record(directory, 2, REWRITTEN, case, before, steps, own_cores=True), *change)
        rerun = record(directory, 2, REWRITTEN, case, after, steps, own_cores=True)
        turns.append((prediction["measured"], prediction["predicted"], length(rerun)))
    recorded, predicted, rewritten = (float(statistics.median(times)) for times in zip(*turns))
    return recorded, predicted, rewritten


def shared_windows(directory: Path) -> Trial:
    """A stencil reads its neighbours' rows in place, where it used to exchange them."""
    return rewrite(directory, "halo", "messages", "windows", 1000, "--shared-memory")


def nonblocking_sum(directory: Path) -> Trial:
    """MPI_Allreduce becomes MPI_Iallreduce, with MPI_Wait after the next phase of work."""
    source = Path(__file__).with_name("rewritten.c")
    [line] = [at for at, text in enumerate(source.read_text().splitlines(), 1) if "MPI_Allreduce(" in text]
    return rewrite(directory, "sum", "blocking", "nonblocking", 50, "--overlap", f"{source.name}:{line}")


def main() -> None:
    cases: dict[str, tuple[Callable[[Path], Trial], float]] = {
        "speedup": (faster_region, 0.05), "noise": (removed_noise, 0.05), "scaling": (larger_run, 0.10),
        "shared-memory": (shared_windows, 0.10), "overlap": (nonblocking_sum, 0.10)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=cases, help="default: all")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    missed = False
    for name in [options.case] if options.case else cases:
        trial, target = cases[name]
        errors = []
        for _ in range(options.repeats):
            with tempfile.TemporaryDirectory() as directory:
                recorded, predicted, rerun = trial(Path(directory))
            errors.append(predicted / rerun - 1)
            print(f"{name}: recorded {recorded:.3f} s, predicted {predicted:.3f} s, rerun {rerun:.3f} s, "
                  f"error {errors[-1]:+.1%}")
        error = statistics.median(abs(each) for each in errors)
        print(f"{name}: median error {error:.1%}, target {target:.0%}")
        missed = missed or error > target
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
