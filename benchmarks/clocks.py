#!/usr/bin/python3
"""Prints the error of the clock offsets for LAMMPS on three pretend nodes, by source of pairs. Needs root."""
import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[1]
OFFSETS = [0, 3600.123456789, 86400]
LAMMPS = ["lmp", "-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none"]
# The kernel classes that are recorded, and then how each recording is analyzed.
CASES: dict[str, list[list[str]]] = {
    "sched,faults,samples": [[], ["--sync-from", "exchange"], ["--sync-from", "messages"],
                             ["--sync-from", "collectives"], ["--sync", "regression"], ["--sync", "recorded"]],
    "tcp": [[], ["--sync-from", "tcp"]],
}


def run(*words: object) -> str:
    return subprocess.run(["timeout", "120", *map(str, words)], check=True, capture_output=True, text=True,
                          stdin=subprocess.DEVNULL).stdout


def worst_error(report: dict[str, Any]) -> tuple[float, float, bool]:
    """The largest error at any time of the run, the largest bound, and whether each clock is inside its own."""
    domains = report["clocks"]["domains"]
    errors = [abs(domain["offset"] - truth) + abs(domain["drift"]) * 1e-6 * report["duration"] / 2
              for domain, truth in zip(domains, OFFSETS, strict=True)]
    bounds = [float("inf") if domain["bound"] is None else domain["bound"] for domain in domains]
    return max(errors), max(bounds), all(error <= bound for error, bound in zip(errors, bounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="a directory that keeps the recordings, and may have them already")
    options = parser.parse_args()
    programs = Path(os.environ.get("MPIANALYZE_BUILD", SOURCE / "build")) / "bin"

    print(f"{'recorded':22}{'analyzed with':26}{'error/us: median':>17}{'worst':>9}{'bound/us: worst':>17}  inside")
    with tempfile.TemporaryDirectory() as scratch:
        for classes, analyses in CASES.items():
            traces = [Path(options.keep or scratch).resolve() / f"{classes}-{n}" for n in range(options.runs)]
            for trace in traces:
                if not trace.exists():
                    run(SOURCE / "tests/testbed/fake-cluster", "--mpi", "openmpi", "--offsets",
                        ",".join(map(str, OFFSETS)), "--", programs / "mpirecord", "-o", trace, "--kernel", classes,
                        *LAMMPS)
            for flags in analyses:
                reports = [json.loads(run(programs / "mpianalyze", trace, "--json", "-", *flags)) for trace in traces]
                errors, bounds, inside = zip(*map(worst_error, reports))
                print(f"{classes:22}{' '.join(flags) or 'defaults':26}{statistics.median(errors) * 1e6:17.2f}"
                      f"{max(errors) * 1e6:9.2f}{max(bounds) * 1e6:17.2f}  {sum(inside)} of {len(inside)}", flush=True)


if __name__ == "__main__":
    main()
