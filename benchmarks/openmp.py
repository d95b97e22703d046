#!/usr/bin/env python3
"""What --openmp adds to a parallel region, a barrier and a critical section, beside what EZTrace adds."""
import argparse
import os
import re
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CONSTRUCTS = ["region", "barrier", "critical"]
# Left to the scheduler, both threads at times share a core for seconds.
BOUND = {"OMP_PROC_BIND": "true", "OMP_PLACES": "threads"}


def measure(command: list[str], scratch: Path) -> dict[str, float]:
    """Empty if the job fails."""
    mpirun = shutil.which("mpirun.openmpi") or "mpirun"
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        job = subprocess.run(["timeout", "60", mpirun, "--allow-run-as-root", "--bind-to", "none", "-n", "1", *command],
                             cwd=folder, capture_output=True, text=True, env={**os.environ, **BOUND})
    return {name: float(time) for name, time in re.findall(r"^(\w+) ([\d.]+)$", job.stdout, re.MULTILINE)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build")
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()
    record = [str(options.build.resolve() / "bin/mpirecord"), "--openmp"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        gcc, clang = str(scratch / "by-gcc"), str(scratch / "by-clang")
        for program, compiler in ((gcc, "gcc"), (clang, "clang")):
            subprocess.run([shutil.which("mpicc.openmpi") or "mpicc", "-O2", "-fopenmp", str(HERE / "constructs.c"),
                            "-o", program], env={**os.environ, "OMPI_CC": compiler}, check=True)
        variants = {"Clang": [clang], "Clang, mpirecord": [*record, clang],
                    "Clang, EZTrace": ["eztrace", "-t", "openmpi ompt", clang],
                    "GCC": [gcc], "GCC, mpirecord": [*record, gcc]}
        turns = [{name: measure(command, scratch) for name, command in variants.items()} for _ in range(options.turns)]
    print(f"{'ns, median of the turns':24}" + "".join(f"{construct:>10}" for construct in CONSTRUCTS))
    for name in variants:
        times = [[turn[name][construct] for turn in turns if construct in turn[name]] for construct in CONSTRUCTS]
        print(f"{name:24}" + "".join(f"{statistics.median(some):10.0f}" if some else "    failed" for some in times))


if __name__ == "__main__":
    main()
