#!/usr/bin/env python3
"""What a plugin adds to a call, beside the recorder without one. The plugin shares the rank's core.

The variants take turns, and each time is that of the fastest turn.
"""
import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from recording import Bench, numbers_after

PLUGINS = ["memory", "slow-calls"]


def measure(bench: Bench, recorder: str, rounds: int) -> list[float]:
    """Nanoseconds per call, and the share of the events that the plugin missed."""
    time = numbers_after("NS", bench.run(recorder, 1, bench.program("bench"), "selfsend", str(rounds)))[0]
    report = json.loads(subprocess.run([bench.build / "bin/mpianalyze", bench.output, "--json", "-"], check=True,
                                       capture_output=True).stdout)
    return [time, report["counters"].get(f"{recorder}:missed_events", {"total": 0})["total"] / report["events"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--turns", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.build.resolve(), Path(scratch), arguments.turns)
        bench.recorders |= {name: [*bench.recorders["mpirecord"], "--plugin", name] for name in PLUGINS}
        for rounds in (300_000, 3_000_000):
            results = bench.in_turns(["mpirecord", *PLUGINS], lambda recorder: measure(bench, recorder, rounds))
            plain = min(results["mpirecord"][0])
            print(f"{rounds} rounds of selfsend: {plain:.0f} ns per recorded call")
            for name in PLUGINS:
                time, missed = min(results[name][0]), statistics.median(results[name][1])
                print(f"  with {name}: {time:.0f} ns, {time / plain:.2f}x; it missed {missed:.0%} of the events")


if __name__ == "__main__":
    main()
