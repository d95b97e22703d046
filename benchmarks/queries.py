#!/usr/bin/env python3
"""Measures the time and memory of mpianalyze query, each beside its peer in the same run."""
import argparse
import json
import tempfile
from pathlib import Path
from typing import Callable

from analysis import MEBIBYTE, MPIANALYZE, Command, interleaved, report, ring_trace

BY_NAME = "SELECT name, count(*), sum(time) FROM calls GROUP BY name"
GROUPINGS = {
    "GROUP BY name": BY_NAME,
    "GROUP BY rank, path": "SELECT rank, path, count(*), sum(time) FROM calls GROUP BY rank, path",
    "GROUP BY an expression": "SELECT CAST(begin * 10 AS INTEGER), count(*), sum(time) FROM calls GROUP BY 1",
}
LIMIT_IN_MEBIBYTES = 256


def speed(directory: Path, repeats: int) -> None:
    for ranks in (2, 16):
        trace = ring_trace(directory, ranks, 10)
        whole = json.loads(report(trace))
        calls = sum(call["count"] for call in whole["calls"].values())
        print(f"ring, {ranks} ranks, {whole['events']:,} events, {calls:,} calls")
        middle = whole["critical_path"]["begin"] + whole["critical_path"]["length"] / 2
        window = f"SELECT * FROM calls WHERE rank = 1 AND begin BETWEEN {middle} AND {middle + whole['duration'] / 100}"
        queries: list[Command] = [[MPIANALYZE, "query", trace, sql] for sql in (window, *GROUPINGS.values())]
        peer, default, windowed, *grouped = interleaved(
            [["otf2-print", "--silent", trace], [MPIANALYZE, trace], *queries], repeats)
        print(f"  otf2-print --silent  {peer}\n  the default report  {default}")
        for name, cost in zip(GROUPINGS, grouped):
            print(f"  {name}  {cost}: ratio {cost.seconds / peer.seconds:.2f} to otf2-print")
        print(f"  one rank's 1% window  {windowed}: ratio {windowed.seconds / default.seconds:.2f} to the report")


def memory(directory: Path, _repeats: int) -> None:
    trace = ring_trace(directory, 2, 100)
    queries = {
        "GROUP BY name": BY_NAME,
        "a sort of all calls": "SELECT name, time FROM calls ORDER BY time DESC LIMIT -1 OFFSET 1e9",
        "all messages": "SELECT count(*), sum(bytes) FROM messages",
    }
    print(f"ring, 2 ranks, 100 M events, --memory {LIMIT_IN_MEBIBYTES}M")
    for name, sql in queries.items():
        [cost] = interleaved([[MPIANALYZE, "query", trace, sql, "--memory", f"{LIMIT_IN_MEBIBYTES}M"]], 1)
        print(f"  {name}  {cost}: ratio {cost.peak_bytes / MEBIBYTE / LIMIT_IN_MEBIBYTES:.2f} to the limit")


def main() -> None:
    cases: dict[str, Callable[[Path, int], None]] = {"speed": speed, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=cases, help="default: all")
    parser.add_argument("--traces", type=Path, help="keep the traces (2 GB) here; analysis.py uses the same")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        directory = options.traces or Path(temporary)
        directory.mkdir(parents=True, exist_ok=True)
        for name in [options.case] if options.case else cases:
            cases[name](directory, options.repeats)


if __name__ == "__main__":
    main()
