#!/usr/bin/python3
"""A rank that does nothing but system calls, recorded with --kernel syscalls. Needs root.

The recorder's background thread reads the ring, merges and writes, so its CPU time gives the merge's rate. Each rank
is bound to one CPU, which that thread has to share with the storm.
"""
import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
CALLS_PER_ROUND = 50000  # as in tests/programs/stalled.c

# perf would also record the waiting rank's polls.
ONLY_RANK_1 = '[ "$OMPI_COMM_WORLD_RANK" = 1 ] || exec "$@"; '


def storm(build: Path, rounds: int, wrapper: list[str]) -> tuple[float, float]:
    """The seconds that the storm took, and the CPU seconds of the rank's other threads."""
    mpirun = shutil.which("mpirun.openmpi") or "mpirun"
    command = ["timeout", "60", mpirun, "-n", "2", "--allow-run-as-root", "--bind-to", "hwthread",
               "--use-hwthread-cpus", *wrapper, str(build / "programs/openmpi/stalled"), "syscalls", str(rounds)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    _, _, stalled, others = max(output.splitlines()).split()
    return float(stalled), float(others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()
    build, calls = arguments.build, arguments.rounds * CALLS_PER_ROUND

    plain, _ = storm(build, arguments.rounds, [])
    with tempfile.TemporaryDirectory() as directory:
        recorder = [str(build / "bin/mpirecord"), "-o", f"{directory}/run", "--kernel", "default,syscalls"]
        recorded, merging = storm(build, arguments.rounds, recorder)
        report = json.loads(subprocess.check_output([build / "bin/mpianalyze", f"{directory}/run", "--json", "-"]))
        peer = f"exec perf record -q -e raw_syscalls:sys_enter,raw_syscalls:sys_exit -o {directory}/perf.$$ \"$@\""
        with_perf = storm(build, arguments.rounds, ["sh", "-c", ONLY_RANK_1 + peer, "sh"])[0]
    found = report["kernel"]["syscalls"]["count"]
    lost = sum(anomaly["count"] for anomaly in report["anomalies"] if anomaly["severity"] == "loss")
    print(f"unrecorded  {plain / calls * 1e9:6.0f} ns per call")
    print(f"perf record {with_perf / calls * 1e9:6.0f} ns per call")
    print(f"recorded    {recorded / calls * 1e9:6.0f} ns per call, {calls / recorded / 1e6:.2f} M calls a second")
    print(f"in trace    {found:,} system calls, of which the storm made {calls:,}; {lost:,} records lost")
    print(f"merge       {2 * min(found, calls) / merging / 1e6:.1f} M kernel records per CPU second")


if __name__ == "__main__":
    main()
