#!/usr/bin/env python3
"""How large a summary is, and how fast `mpianalyze fleet` reads many. recording.py has what it costs a call."""
import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from recording import MELT, Bench

JOBS = 10_000


def describe(bench: Bench, name: str) -> None:
    # The analyzer waits for the names, and completes them.
    report = json.loads(subprocess.check_output([bench.build / "bin/mpianalyze", bench.output, "--json", "-"]))
    count = sum(call["count"] for call in report["calls"].values())
    whole = sum(path.stat().st_size for path in bench.output.rglob("*") if path.is_file())
    print(f"{name}, 2 ranks, {count:,} calls: {whole / 1024:.1f} KiB with names, {whole / 2**18:.2f}x of 256 KiB")


def record_lammps(bench: Bench) -> None:
    script = bench.scratch / "in.melt"
    script.write_text(MELT.read_text() + "run 3000\n")
    bench.run("summary", 2, "lmp", "-in", str(script), "-log", "none", "-screen", "none")


def size(bench: Bench) -> None:
    for rounds in (25_000, 2_500_000):
        bench.run("summary", 2, bench.program("bench"), "pingpong", str(rounds))
        describe(bench, "pingpong")
    record_lammps(bench)
    describe(bench, "LAMMPS melt")


def timed(*command: str) -> tuple[float, float]:
    """Seconds, and the peak memory in MiB."""
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1024


def fleet(bench: Bench) -> None:
    record_lammps(bench)
    jobs = bench.scratch / "jobs"
    for job in range(JOBS):
        (jobs / str(job)).mkdir(parents=True)
        shutil.copy(bench.output / "trace.summary", jobs / str(job))
    report = bench.scratch / "fleet.json"
    seconds, memory = timed(str(bench.build / "bin/mpianalyze"), "fleet", str(jobs), "--json", str(report),
                            "--html", str(bench.scratch / "fleet.html"))
    peer, _ = timed("find", str(jobs), "-type", "f", "-exec", "cat", "{}", "+")
    print(f"fleet over {len(json.loads(report.read_text())['jobs']):,} summaries of LAMMPS: {seconds:.2f} s and "
          f"{memory:.0f} MiB; find and cat {peer:.2f} s: {seconds / peer:.1f}x")


def main() -> None:
    measures = {measure.__name__: measure for measure in (size, fleet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(measures)}; default all")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    arguments = parser.parse_args()
    if set(arguments.measures) - set(measures):
        parser.error(f"the measures are {', '.join(measures)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.build.resolve(), Path(scratch), turns=1)
        for name in arguments.measures or measures:
            measures[name](bench)


if __name__ == "__main__":
    main()
