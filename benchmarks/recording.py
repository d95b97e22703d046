#!/usr/bin/env python3
"""What recording costs with default settings, beside EZTrace and beside no recorder.

The variants take turns, and each figure is the median over the turns. Run it on an idle machine.
"""
import argparse
import re
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Callable

from lockstep import Launch, in_lockstep

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
FLOOR = "reading the cycle counter twice"


class Bench:
    def __init__(self, build: Path, scratch: Path, turns: int) -> None:
        self.build, self.scratch, self.turns = build, scratch, turns
        self.output = scratch / "trace"
        self.recorders: dict[str, list[str]] = {
            "none": [], "mpirecord": [str(build / "bin/mpirecord"), "-o", str(self.output)],
            "eztrace": ["eztrace", "-t", "openmpi", "-o", str(self.output)]}
        for mode in ("compact", "summary"):
            self.recorders[mode] = [*self.recorders["mpirecord"], "--mode", mode]

    def program(self, name: str) -> str:
        return str(self.build / "programs/openmpi" / name)

    def touch_page_cache(self) -> None:
        """A virtual machine pays its host for the first use of a page. That is not to fall on one variant alone."""
        with (self.scratch / "filler").open("wb") as filler:
            for _ in range(256):
                filler.write(bytes(1 << 20))
        (self.scratch / "filler").unlink()

    def launcher(self, ranks: int) -> list[str]:
        return ["timeout", "300", shutil.which("mpirun.openmpi") or "mpirun", "--allow-run-as-root", "-n", str(ranks)]

    def run(self, recorder: str, ranks: int, *command: str) -> str:
        shutil.rmtree(self.output, ignore_errors=True)
        self.touch_page_cache()
        return subprocess.run([*self.launcher(ranks), *self.recorders[recorder], *command], cwd=self.scratch,
                              check=True, capture_output=True, text=True).stdout

    def in_turns(self, recorders: list[str], measure: Callable[[str], list[float]]) -> dict[str, list[list[float]]]:
        """For each recorder and each of its figures, the values of all turns. The order alternates."""
        rows: dict[str, list[list[float]]] = {recorder: [] for recorder in recorders}
        for turn in range(self.turns):
            for recorder in recorders[::1 if turn % 2 == 0 else -1]:
                rows[recorder].append(measure(recorder))
        return {recorder: [list(column) for column in zip(*table)] for recorder, table in rows.items()}


def numbers_after(label: str, text: str) -> list[float]:
    line = re.search(rf"^{label} ([\d. ]+)", text, re.MULTILINE)
    if line is None:
        raise SystemExit(f"no line starts with {label} in:\n{text}")
    return [float(word) for word in line[1].split()]


def added(results: dict[str, list[list[float]]], recorder: str, figure: int) -> float:
    return statistics.median(a - b for a, b in zip(results[recorder][figure], results["none"][figure]))


def compare(bench: Bench, case: str, ranks: int, unit: str, recorders: list[str]) -> None:
    def measure(variant: str) -> list[float]:
        recorder, loop = ("none", "timed") if variant == FLOOR else (variant, case)
        return numbers_after("NS", bench.run(recorder, ranks, bench.program("bench"), loop, "500000"))

    results = bench.in_turns(["none", *recorders, "eztrace"], measure)
    peer = added(results, "eztrace", 0)
    print(f"{case}: {statistics.median(results['none'][0]):.0f} ns per {unit}; EZTrace adds {peer:.0f} ns")
    for recorder in recorders:
        ours = added(results, recorder, 0)
        print(f"  {recorder} adds {ours:.0f} ns: {ours / peer:.2f}x")


def selfsend(bench: Bench) -> None:
    compare(bench, "selfsend", 1, "call", [FLOOR, "mpirecord", "compact", "summary"])


def pingpong(bench: Bench) -> None:
    compare(bench, "pingpong", 2, "half round trip", ["mpirecord", "compact", "summary"])


def stacks(bench: Bench) -> None:
    compare(bench, "deep", 1, "call from 20 frames deep", ["mpirecord"])
    compare(bench, "wrapped", 1, "call with one of 64 stacks", ["mpirecord"])


def encoding(bench: Bench) -> None:
    text = subprocess.run([bench.build / "programs/encoding"], check=True, capture_output=True, text=True).stdout
    theirs, ours = numbers_after("ENCODING", text)
    print(f"encoding alone: otf2writer {ours:.0f} ns per call, libotf2 {theirs:.0f} ns: {ours / theirs:.2f}x")


def longest_flush(anchor: Path) -> float:
    with subprocess.Popen(["otf2-print", anchor], stdout=subprocess.PIPE) as events:
        lines = subprocess.run(["grep", "^BUFFER_FLUSH"], stdin=events.stdout, capture_output=True, text=True).stdout
    return max(int(line.split()[-1]) - int(line.split()[2]) for line in lines.splitlines()) / 1e9


def footprint(bench: Bench) -> None:
    def measure(count: int, ranks: int) -> dict[str, list[list[float]]]:
        return bench.in_turns(["none", "mpirecord"], lambda recorder: numbers_after(
            "FOOTPRINT", bench.run(recorder, ranks, bench.program("footprint"), str(count))))

    short, long = measure(3000, 2), measure(12_000_000, 1)
    start, end = added(short, "mpirecord", 0), added(short, "mpirecord", 1)
    print(f"added to MPI_Init {start * 1e3:.1f} ms and to MPI_Finalize {end * 1e3:.1f} ms, at 2 ranks")
    print(f"added memory per rank: {added(short, 'mpirecord', 3) / 2**20:.1f} MiB after 3,000 calls, "
          f"{added(long, 'mpirecord', 3) / 2**20:.1f} MiB after 12 million")
    for recorder, figures in long.items():
        print(f"longest gap in 12 million calls, {recorder}: {statistics.median(figures[2]) * 1e3:.2f} ms "
              f"(worst turn {max(figures[2]) * 1e3:.2f} ms)")
    bench.run("mpirecord", 1, bench.program("footprint"), "1000000")
    print(f"longest BufferFlush in a million calls: {longest_flush(bench.output / 'trace.otf2') * 1e3:.2f} ms")


def lammps(bench: Bench) -> None:
    """Whole runs vary by more than the recorder costs, so the two take turns every 10 steps."""
    script = bench.scratch / "in.melt"
    enlarged = re.sub(r"block 0 10 0 10 0 10", "block 0 20 0 20 0 20", MELT.read_text())
    ending = "thermo 10\nthermo_style custom step\nthermo_modify flush yes\nrun 1300"
    script.write_text(re.sub(r"^run\s+\d+", ending, enlarged, flags=re.MULTILINE))

    def launch(recorder: str) -> Launch:
        return lambda wrapper, lines: [*bench.launcher(2), "--bind-to", "none", *wrapper, *bench.recorders[recorder],
                                       "lmp", "-in", str(script), "-log", str(lines), "-screen", "none"]

    times = []
    for turn in range(bench.turns):
        order = 1 if turn % 2 == 0 else -1
        jobs = in_lockstep([launch("none"), launch("mpirecord")][::order], lambda line: line.strip().isdigit())
        times.append([sum(line.seconds for line in lines[1:]) for lines in jobs[::order]])
    changes = sorted(100 * (recorded / plain - 1) for plain, recorded in times)
    print(f"LAMMPS melt, 32,000 atoms: {statistics.median(plain for plain, _ in times):.2f} s; "
          f"recorded {statistics.median(changes):+.2f}% (turns from {changes[0]:+.2f}% to {changes[-1]:+.2f}%)")


def main() -> None:
    measures = {measure.__name__: measure for measure in (selfsend, pingpong, stacks, encoding, footprint, lammps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(measures)}; default all")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--turns", type=int, default=7)
    arguments = parser.parse_args()
    if set(arguments.measures) - set(measures):
        parser.error(f"the measures are {', '.join(measures)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.measures or measures:
            measures[name](Bench(arguments.build.resolve(), Path(scratch), arguments.turns))


if __name__ == "__main__":
    main()
