#!/usr/bin/env python3
"""What --processes adds to starting a process, and to a build.

The variants take turns, and each time is that of the fastest turn. It includes the making of the trace.
"""
import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

STARTS = 500
LOOP = f"i=0; while [ $i -lt {STARTS} ]; do /bin/true; i=$((i + 1)); done"
SOURCES = 40
MAKEFILE = "all: $(patsubst %.c,%.o,$(wildcard *.c))\n%.o: %.c\n\tcc -O2 -c $<\n"


def seconds(command: list[str], folder: Path) -> float:
    shutil.rmtree(folder / "run", ignore_errors=True)
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    record = [str(arguments.build.resolve() / "bin/mpirecord"), "--processes", "-o", "run"]
    workloads = {"dash, by vfork": (["dash", "-c", LOOP], STARTS), "bash, by fork": (["bash", "-c", LOOP], STARTS),
                 "make -j2": (["make", "-sBj2"], 3 * SOURCES)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "Makefile").write_text(MAKEFILE)
        for number in range(SOURCES):
            (folder / f"{number}.c").write_text(
                "#include <stdio.h>\n#include <stdlib.h>\nint f(void) { return rand(); }\n")
        for name, (command, processes) in workloads.items():
            turns = [(seconds(command, folder), seconds(record + command, folder)) for _ in range(arguments.turns)]
            plain, recorded = (float(min(times)) for times in zip(*turns))
            print(f"{name}: {plain:.2f} s, recorded {recorded / plain:.2f}x; "
                  f"{(recorded - plain) / processes * 1e3:.2f} ms more for each of {processes} processes")


if __name__ == "__main__":
    main()
