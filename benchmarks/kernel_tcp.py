#!/usr/bin/python3
"""What recording adds to TCP communication time: NetPIPE between two nodes of fake-cluster. Needs root.

Each figure is the geometric mean, over message sizes from 1 B to 4 MiB, of the ratio to the unrecorded run. The
settings take turns, and each size's time is its best over the rounds, as NetPIPE's own is over its trials.
"""
import argparse
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
SETTINGS = ["default", "default,wakeups,irq,block", "all"]
UNRECORDED = "unrecorded"

# Smallest size, largest size and repeats. NetPIPE keeps the best of three trials, so a trial of small messages
# must be long enough to hold the recorder's flushes.
RANGES = [(1, 16384, 700), (24576, 4 << 20, 15)]

# Rank N runs on the Nth CPU, as on nodes of their own.
PINNED = ["sh", "-c", 'exec taskset -c "$OMPI_COMM_WORLD_RANK" "$@"', "sh"]


def netpipe(build: Path, setting: str) -> dict[int, float]:
    """Seconds per message, by size."""
    times = {}
    with tempfile.TemporaryDirectory() as directory:
        recorder = [str(build / "bin/mpirecord"), "-o", f"{directory}/run", "--kernel", setting]
        for smallest, largest, repeats in RANGES:
            command = [str(SOURCE / "tests/testbed/fake-cluster"), "--mpi", "openmpi", "--", *PINNED,
                       *([] if setting == UNRECORDED else recorder), "NPopenmpi", "-p", "0", "-l", str(smallest),
                       "-u", str(largest), "-n", str(repeats), "-o", f"{directory}/times"]
            result = subprocess.run(["timeout", "60", *command], capture_output=True, text=True)
            if result.returncode != 0 or "no kernel events" in result.stderr:
                raise SystemExit(result.stderr)
            for line in Path(directory, "times").read_text().splitlines():
                size, megabits, _ = line.split()  # the last column has too few digits
                times[int(size)] = 8 * int(size) / (float(megabits) * 2**20)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("settings", nargs="*", default=SETTINGS, help="values of --kernel")
    arguments = parser.parse_args()

    settings = [UNRECORDED, *arguments.settings]
    samples: dict[str, dict[int, list[float]]] = {setting: defaultdict(list) for setting in settings}
    for number in range(arguments.rounds):
        for setting in settings if number % 2 == 0 else reversed(settings):
            for size, time in netpipe(arguments.build.resolve(), setting).items():
                samples[setting][size].append(time)

    times = {setting: {size: min(values) for size, values in samples[setting].items()}
             for setting in settings}
    print(f"{'--kernel':28}{'all sizes':>10}{'to 1 KiB':>10}{'1 B':>10}")
    for setting in settings:
        ratios = {size: time / times[UNRECORDED][size] for size, time in times[setting].items()}
        overall = statistics.geometric_mean(ratios.values()) - 1
        small = statistics.geometric_mean(ratio for size, ratio in ratios.items() if size <= 1024) - 1
        print(f"{setting:28}{overall:+10.1%}{small:+10.1%}{times[setting][1] * 1e6:7.2f} µs")


if __name__ == "__main__":
    main()
