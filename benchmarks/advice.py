#!/usr/bin/env python3
"""Records a run, follows the report's advice on the MPI library's settings, and times the run again.

Exits with 1 if there is no such advice, if the program's result changes, or if the run gets no faster.
It also measures the tuning policy, and the cost of sampling.
"""
import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Callable, Union

BUILD = Path(os.environ.get("MPIANALYZE_BUILD", Path(__file__).resolve().parents[1] / "build"))
LEAST_SPEEDUP = 1.1

Word = Union[str, Path]


def launch(mpi: str, ranks: int, *command: Word, settings: dict[str, str]) -> str:
    """The output of a job in which each rank has a CPU of its own."""
    placing = (["--allow-run-as-root", "--use-hwthread-cpus", "--bind-to", "hwthread"] if mpi == "openmpi" else
               ["-bind-to", "hwthread"])
    words = [shutil.which(f"mpirun.{mpi}") or "mpirun", "-n", str(ranks), *placing, *map(str, command)]
    return subprocess.run(words, env={**os.environ, **settings}, check=True, capture_output=True, text=True,
                          timeout=120).stdout


def take_advice(mpi: str, program: Path) -> dict[str, str]:
    """The variables that the first finding with settings asks for."""
    with tempfile.TemporaryDirectory() as directory:
        trace = Path(directory) / "run"
        launch(mpi, 2, BUILD / "bin/mpirecord", "-o", trace, program, settings={})
        output = subprocess.run([BUILD / "bin/mpianalyze", trace, "--json", "-"], check=True, capture_output=True)
    for finding in json.loads(output.stdout)["findings"]:
        if "settings" in finding:
            print(f"{mpi}: {finding['message']}\n{mpi}: {finding['advice']}")
            return {setting["environment"]: str(setting["value"]) for setting in finding["settings"]}
    return {}


def follow_advice(mpi: str, repeats: int) -> bool:
    """The timed runs are not recorded, and take turns."""
    program = BUILD / "programs" / mpi / "in_situ"
    settings = take_advice(mpi, program)
    if not settings:
        print(f"{mpi}: the report advises no setting")
        return False
    variants: list[dict[str, str]] = [{}, settings]
    pairs = [[launch(mpi, 2, program, settings=chosen).split() for chosen in variants] for _ in range(repeats)]
    before, after = (statistics.median(float(pair[side][0]) for pair in pairs) for side in (0, 1))
    same = len({result for pair in pairs for _, result in pair}) == 1
    print(f"{mpi}: {before:.3f} s before, {after:.3f} s after, {before / after:.2f} times as fast, "
          f"{'the same result' if same else 'ANOTHER RESULT'}")
    return same and before / after >= LEAST_SPEEDUP


def try_policy(repeats: int) -> bool:
    """The plugin `polling`, on a rank that serves 4,000 receives with MPI_Waitsome."""
    def served(*flags: str) -> int:
        with tempfile.TemporaryDirectory() as directory:
            return int(launch("mpich", 1, BUILD / "bin/mpirecord", "-o", Path(directory) / "run", *flags,
                              BUILD / "programs/mpich/variables", "long_arrays", settings={}))

    pairs = [(served(), served("--plugin", "polling")) for _ in range(repeats)]
    before, after = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
    print(f"policy: {before:,.0f} messages in 2 s without the plugin, {after:,.0f} with it, "
          f"{after / before:.2f} times as fast")
    return after / before >= LEAST_SPEEDUP


def time_sampling(repeats: int) -> bool:
    """What --mpit adds to a program that does nothing but call MPI, by the fastest turns."""
    def nanoseconds(variables: str) -> float:
        with tempfile.TemporaryDirectory() as directory:
            return float(launch("openmpi", 1, BUILD / "bin/mpirecord", "-o", Path(directory) / "run",
                                "--mpit", variables, BUILD / "programs/openmpi/bench", "selfsend", "300000",
                                settings={}).split()[-1])

    pairs = [(nanoseconds("none"), nanoseconds("all")) for _ in range(repeats)]
    plain, sampled = (min(pair[side] for pair in pairs) for side in (0, 1))
    print(f"sampling: {plain:.0f} ns a recorded call, {sampled:.0f} ns with --mpit all, {sampled / plain:.2f} times")
    return True


def main() -> None:
    cases: dict[str, tuple[str, Callable[[int], bool]]] = {
        "openmpi": ("openmpi", partial(follow_advice, "openmpi")), "mpich": ("mpich", partial(follow_advice, "mpich")),
        "policy": ("mpich", try_policy), "sampling": ("openmpi", time_sampling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=cases, help="default: all whose MPI was built")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    built = [case for case, (mpi, _) in cases.items() if (BUILD / "programs" / mpi).is_dir()]
    outcomes = [cases[case][1](options.repeats) for case in ([options.case] if options.case else built)]
    sys.exit(0 if outcomes and all(outcomes) else 1)


if __name__ == "__main__":
    main()
