#!/usr/bin/env python3
"""Measures the time and memory of mpianalyze's default report, each beside its peer in the same run."""
import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence, Union

BUILD = Path(os.environ.get("MPIANALYZE_BUILD", Path(__file__).resolve().parents[1] / "build"))
MPIANALYZE = BUILD / "bin/mpianalyze"
EVENTS_PER_RING_ROUND = 66.4
MEBIBYTE = 1 << 20

Command = Sequence[Union[str, Path]]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), {self.peak_bytes / MEBIBYTE:.0f} MiB"


def measure(command: Command, open_files: Optional[int]) -> Cost:
    def limit() -> None:
        if open_files:
            resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))

    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=limit) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def interleaved(commands: Sequence[Command], repeats: int, open_files: Optional[int] = None) -> list[Cost]:
    """The median times and the highest peak of each command."""
    rounds = [[measure(command, open_files) for command in commands] for _ in range(repeats)]
    return [Cost(statistics.median(cost.seconds for cost in costs),
                 statistics.median(cost.cpu_seconds for cost in costs),
                 max(cost.peak_bytes for cost in costs)) for costs in zip(*rounds)]


def ring_trace(directory: Path, ranks: int, millions: int) -> Path:
    trace = directory / f"ring-{ranks}-{millions}M"
    if not trace.exists():
        rounds = round(millions * 1e6 / EVENTS_PER_RING_ROUND / ranks, -2)
        subprocess.run([shutil.which("mpirun.openmpi") or "mpirun", "-n", str(ranks), "--allow-run-as-root",
                        "--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1",
                        BUILD / "bin/mpirecord", "-o", trace, BUILD / "programs/openmpi/bench", "ring",
                        str(int(rounds))], check=True, capture_output=True, timeout=900)
    return trace / "trace.otf2"


def halo_trace(directory: Path, side: int, rounds: int) -> Path:
    trace = directory / f"halo-{side * side}-{rounds}"
    if not trace.exists():
        subprocess.run([BUILD / "programs/halo-trace", trace, str(side), str(rounds)], check=True)
    return trace / "trace.otf2"


def report(trace: Path, *options: str) -> bytes:
    return subprocess.run([MPIANALYZE, trace, "--json", "-", *options], check=True, capture_output=True).stdout


def events_in(trace: Path) -> int:
    return int(json.loads(report(trace))["events"])


def speed(directory: Path, repeats: int) -> None:
    for ranks in (2, 16):
        trace = ring_trace(directory, ranks, 10)
        print(f"ring, {ranks} ranks, {events_in(trace):,} events")
        peer, ours = interleaved([["otf2-print", "--silent", trace], [MPIANALYZE, trace]], repeats)
        print(f"  otf2-print --silent  {peer}\n  mpianalyze           {ours}")
        print(f"  ratio {ours.seconds / peer.seconds:.2f}")


def threads(directory: Path, repeats: int) -> None:
    trace = halo_trace(directory, 4, 15_000)
    print(f"halo exchange and Allreduce, 16 ranks, {events_in(trace):,} events")
    distributed = [shutil.which("mpirun.openmpi") or "mpirun", "-n", "2", "--allow-run-as-root"]
    one, two, processes = interleaved([[MPIANALYZE, trace, "-j", "1"], [MPIANALYZE, trace, "-j", "2"],
                                       [*distributed, MPIANALYZE, trace, "-j", "1", "--distributed"]], repeats)
    print(f"  one thread     {one}\n  two threads    {two}\n  two processes  {processes}, with the start of MPI")
    print(f"  two threads are {one.seconds / two.seconds:.2f} times as fast")


def memory(directory: Path, repeats: int) -> None:
    small, large = ring_trace(directory, 2, 10), ring_trace(directory, 2, 100)
    limit = ("--memory", "256M")
    unlimited = report(large)
    print(f"ring, 2 ranks, {json.loads(unlimited)['events']:,} events")
    print(f"  the same results with and without the limit: {unlimited == report(large, *limit)}")
    tenth, whole = interleaved([[MPIANALYZE, small, *limit], [MPIANALYZE, large, *limit]], repeats)
    print(f"  a tenth, --memory 256M  {tenth}\n  all, --memory 256M      {whole}")
    print(f"  ratio {whole.seconds / tenth.seconds:.1f}")


def scale(directory: Path, repeats: int) -> None:
    traces = {side * side: halo_trace(directory, side, 20) for side in (32, 128)}
    costs = interleaved([[MPIANALYZE, trace] for trace in traces.values()], repeats, open_files=256)
    print("halo exchange and Allreduce, 20 rounds, under ulimit -n 256")
    per_event = []
    for (ranks, trace), cost in zip(traces.items(), costs):
        events = events_in(trace)
        per_event.append((cost.seconds * 1e9 / events, cost.peak_bytes / events))
        print(f"  {ranks:,} ranks, {events:,} events  {cost}: {per_event[-1][0]:.0f} ns and "
              f"{per_event[-1][1]:.0f} bytes per event")
    print(f"  ratio {per_event[1][0] / per_event[0][0]:.2f} in time, {per_event[1][1] / per_event[0][1]:.2f} in memory")


def stress(directory: Path, repeats: int) -> None:
    def trace_of(shape: str, ranks: int, count: int) -> Path:
        trace = directory / f"{shape}-{ranks}-{count}"
        if not trace.exists():
            subprocess.run([BUILD / "programs/stress-trace", trace, shape, str(ranks), str(count)], check=True)
        return trace

    cases: dict[str, Command] = {}
    for shape in ("bcast", "allreduce", "fan-out", "fan-in"):
        cases[f"{shape}, 10,240 ranks, 2,000 functions"] = [MPIANALYZE, trace_of(shape, 10_240, 2000)]
    for shape in ("all-to-all", "each-root"):
        cases[f"{shape}, 1,024 nodes, --memory 256M"] = [MPIANALYZE, trace_of(shape, 1024, 1), "--memory", "256M"]
    for shape, count in (("probes", 4_000_000), ("probe-and-receive", 2_000_000)):
        cases[f"{shape}, {count:,}, report"] = [MPIANALYZE, trace_of(shape, 2, count)]
        cases[f"{shape}, {count:,}, predict"] = [MPIANALYZE, "predict", trace_of(shape, 2, count), "--latency", "1us"]
    for name, cost in zip(cases, interleaved(list(cases.values()), repeats)):
        print(f"{name}  {cost}")


def main() -> None:
    cases: dict[str, Callable[[Path, int], None]] = {
        "speed": speed, "threads": threads, "memory": memory, "scale": scale, "stress": stress}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=cases, help="default: all")
    parser.add_argument("--traces", type=Path, help="keep the traces (3 GB) here, for the next run")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        directory = options.traces or Path(temporary)
        directory.mkdir(parents=True, exist_ok=True)
        for name in [options.case] if options.case else cases:
            cases[name](directory, options.repeats)


if __name__ == "__main__":
    main()
