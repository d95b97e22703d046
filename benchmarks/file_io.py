#!/usr/bin/env python3
"""How much of dbench's throughput, with 2 clients, is lost to mpirecord --processes.

The runs live side by side and take turns of 50 ms, while the others are stopped. dbench's own figure would count the
stops, so a run's progress is the bytes that its clients have read. Two unrecorded runs show the noise.
"""
import argparse
import os
import signal
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

TURN = 0.05
CLIENTS = 2


def is_dbench(process: int) -> bool:
    return Path(f"/proc/{process}/comm").read_text() == "dbench\n"


def clients_below(process: int) -> list[int]:
    children = [int(word) for word in Path(f"/proc/{process}/task/{process}/children").read_text().split()]
    if is_dbench(process):
        return list(filter(is_dbench, children))
    return [client for child in children for client in clients_below(child)]


class Run:
    def __init__(self, before: list[str], folder: Path) -> None:
        folder.mkdir()
        self.process = subprocess.Popen([*before, "dbench", "-t", "3600", "-D", ".", str(CLIENTS)], cwd=folder,
                                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
        self.clients: list[int] = []
        self.turns: list[tuple[int, float]] = []

    def warm_up(self) -> None:
        deadline = time.monotonic() + 30
        while len(self.clients) != CLIENTS or self.progress() < 100e6:
            assert self.process.poll() is None and time.monotonic() < deadline, "dbench did not start"
            time.sleep(TURN)
            with suppress(FileNotFoundError):
                self.clients = clients_below(self.process.pid)
        self.send(signal.SIGSTOP)

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def progress(self) -> int:
        return sum(int(Path(f"/proc/{client}/io").read_text().split()[1]) for client in self.clients)

    def take_turn(self) -> None:
        before, start = self.progress(), time.perf_counter()
        self.send(signal.SIGCONT)
        time.sleep(TURN)
        self.send(signal.SIGSTOP)
        seconds = time.perf_counter() - start
        self.turns.append((self.progress() - before, seconds))

    def rate(self, part: slice) -> float:
        return sum(read for read, _ in self.turns[part]) / sum(seconds for _, seconds in self.turns[part])

    def end(self) -> None:
        self.send(signal.SIGKILL)
        self.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--seconds", type=float, default=45, help="for all runs together")
    parser.add_argument("--directory", type=Path, help="for dbench's files and the recordings")
    arguments = parser.parse_args()
    record = [f"{arguments.build.resolve()}/bin/mpirecord", "-o", "run", "--processes"]
    variants: dict[str, list[str]] = {
        "unrecorded": [], "unrecorded again": [], "--processes --io off": [*record, "--io", "off"],
        "--processes": record, "--processes --kernel all": [*record, "--kernel", "all"]}
    with ExitStack() as end:
        scratch = end.enter_context(tempfile.TemporaryDirectory(dir=arguments.directory, ignore_cleanup_errors=True))
        runs = {}
        for index, (name, before) in enumerate(variants.items()):
            runs[name] = Run(before, Path(scratch) / str(index))
            end.callback(runs[name].end)
            runs[name].warm_up()
        rounds = max(5, int(arguments.seconds / TURN / len(runs)))
        order = list(runs.values())
        for round_ in range(rounds):
            for run in order if round_ % 2 else reversed(order):
                run.take_turn()
        fifths = [slice(rounds * at // 5, rounds * (at + 1) // 5) for at in range(5)]
        plain = order[:2]
        for name, run in runs.items():
            ratios = [run.rate(part) / statistics.mean(one.rate(part) for one in plain) for part in fifths]
            print(f"{name}: {statistics.median(ratios):.3f} of the unrecorded throughput "
                  f"({min(ratios):.3f} to {max(ratios):.3f}); {run.rate(slice(None)) / 1e6:.0f} MB/s read")


if __name__ == "__main__":
    main()
