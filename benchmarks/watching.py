#!/usr/bin/env python3
"""What one refresh of mpianalyze watch costs for a large job, beside reading the same files with cat.

The statuses are copies of one from a real rank. It takes the CPU time of several refreshes in plain lines.
"""
import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

REFRESHES = 8


def checksum(data: bytes) -> int:
    total = len(data) + 1
    for at in range(0, len(data), 8):
        total = (total ^ int.from_bytes(data[at:at + 8], "little")) * 0x9e3779b97f4a7c15 % 2**64
        total ^= total >> 32
    return total


def real_status(build: Path, scratch: Path) -> bytes:
    command = [f"{build}/bin/mpirecord", "-o", f"{scratch}/real", f"{build}/programs/mpich/bench", "ring", "100000000"]
    with subprocess.Popen(command) as rank:
        time.sleep(1.5)
        rank.kill()
    return (scratch / "real/trace.journal/0.status").read_bytes().split(b"\nend ")[0]


def usage_of(process: "subprocess.Popen[bytes]") -> tuple[float, float]:
    """Seconds of CPU time, and the peak in MiB."""
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(build: Path, directory: Path, status: bytes, ranks: int) -> None:
    journals = directory / "trace.journal"
    journals.mkdir(parents=True)
    for rank in range(ranks):
        text = re.sub(rb"\nrank .*\nsequence .*", b"\nrank %d %d\nsequence 1 %d" % (rank, ranks, 10**12), status)
        (journals / f"{rank}.status").write_bytes(text + b"\nend %d\n" % checksum(text))
    cat = ["cat", *os.listdir(journals)]
    peer = min(usage_of(subprocess.Popen(cat, cwd=journals, stdout=subprocess.DEVNULL))[0] for _ in range(3))
    watch = subprocess.Popen([build / "bin/mpianalyze", "watch", directory], stdout=subprocess.DEVNULL)
    time.sleep(0.75 * REFRESHES - 0.1)
    watch.terminate()
    cpu, peak = usage_of(watch)
    print(f"{ranks} ranks: {cpu / REFRESHES * 1e3:.0f} ms a refresh and {peak:.0f} MiB; "
          f"cat {peer * 1e3:.0f} ms: {cpu / REFRESHES / peer:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    build = parser.parse_args().build.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        status = real_status(build, Path(scratch))
        for ranks in 4096, 16384:
            measure(build, Path(scratch) / str(ranks), status, ranks)


if __name__ == "__main__":
    main()
