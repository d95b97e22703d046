#!/usr/bin/python3
"""What recording adds to TCP communication time: NetPIPE between two nodes of fake-cluster. Needs root.

Each figure is the geometric mean, over message sizes from 1 B to 4 MiB, of the ratio to an unrecorded run, with its
standard error over the rounds. Jobs in lockstep give the exact one. But the hooks of privileged classes also slow the
unrecorded job beside them a little, so those are measured apart as well.
"""
import argparse
import math
import statistics
from pathlib import Path

from lockstep import Launch, in_lockstep

SOURCE = Path(__file__).resolve().parents[1]
UNRECORDED = "unrecorded"
SETTINGS = [UNRECORDED, "default", "default,wakeups,irq,block", "all"]

# Smallest size, largest size and repeats. NetPIPE keeps the best of three trials, so a trial of small messages
# must be long enough to hold the recorder's flushes.
RANGES = [(1, 16384, 700), (24576, 4 << 20, 15)]


def netpipe(build: Path, setting: str, smallest: int, largest: int, repeats: int) -> Launch:
    def launch(wrapper: list[str], lines: Path) -> list[str]:
        recorder = [str(build / "bin/mpirecord"), "-o", str(lines.with_name("run")), "--kernel", setting]
        return [str(SOURCE / "tests/testbed/fake-cluster"), "--mpi", "openmpi", "--", *wrapper,
                *([] if setting == UNRECORDED else recorder), "NPopenmpi", "-p", "0", "-l", str(smallest),
                "-u", str(largest), "-n", str(repeats), "-o", str(lines)]
    return launch


def ratios(build: Path, setting: str, together: bool, recorded_first: bool) -> dict[int, float]:
    """The time of a message with this setting, over that without the recorder, by size."""
    result = {}
    for sizes in RANGES:
        order = -1 if recorded_first else 1
        launches = [netpipe(build, each, *sizes) for each in (UNRECORDED, setting)][::order]
        jobs = in_lockstep(launches) if together else [in_lockstep([launch])[0] for launch in launches]
        for plain, recorded in zip(*jobs[::order], strict=True):
            # The columns are size, bandwidth and time, and the last has too few digits.
            result[int(plain.text.split()[0])] = float(plain.text.split()[1]) / float(recorded.text.split()[1])
    return result


def summary(rounds: list[dict[int, float]], largest: int) -> str:
    means = [statistics.geometric_mean(ratio for size, ratio in each.items() if size <= largest) for each in rounds]
    return f"{statistics.geometric_mean(means) - 1:+8.1%} ±{statistics.stdev(means) / math.sqrt(len(means)):5.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("settings", nargs="*", default=SETTINGS, help=f"values of --kernel, or {UNRECORDED}")
    arguments = parser.parse_args()

    print(f"{'--kernel':38}{'all sizes':>15}{'to 1 KiB':>15}")
    for setting in arguments.settings:
        for together in [True] if setting in (UNRECORDED, "default") else [True, False]:
            rounds = [ratios(arguments.build.resolve(), setting, together, number % 2 == 1)
                      for number in range(max(arguments.rounds, 2))]
            print(f"{setting:28}{'lockstep' if together else 'apart':10}{summary(rounds, 4 << 20)}"
                  f"{summary(rounds, 1024)}", flush=True)


if __name__ == "__main__":
    main()
