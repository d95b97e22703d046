#!/usr/bin/python3
"""What recording the waits outside MPI costs: tbench's throughput, and a mutex that is free or fought over.

tbench and its server are both recorded, with 2 clients. They run in a network namespace of their own, since the server
listens on every address. Recorded and unrecorded runs take turns, and the figure is the median ratio of such pairs.
"""
import argparse
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
JOB = """tbench_srv >/dev/null & server=$!
sleep 0.2; tbench -t {seconds} -c /usr/share/dbench/client.txt 2 127.0.0.1; kill $server"""


def output_of(command: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(["timeout", "120", *command], cwd=folder, capture_output=True, text=True,
                              stdin=subprocess.DEVNULL, check=True).stdout


def throughput(recorder: list[str], seconds: int) -> float:
    apart = ["unshare", "--net", "--map-current-user", "--keep-caps",
             "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    output = output_of([*apart, *recorder, "sh", "-c", JOB.format(seconds=seconds)])
    return float(re.findall(r"Throughput ([\d.]+) MB/sec", output)[0])


def lock_times(command: list[str]) -> list[float]:
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "-n", "1"]
    runs = [map(float, output_of([*launcher, *command]).split()) for _ in range(3)]
    return [statistics.median(times) for times in zip(*runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("flags", nargs="*", help="more options of mpirecord, after --")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    recorder = [str(build / "bin/mpirecord"), "-o", "run", *arguments.flags]

    ratios = []
    for number in range(arguments.rounds):
        order = -1 if number % 2 else 1
        plain, recorded = [throughput(words, arguments.seconds)
                           for words in [[], [*recorder, "--processes"]][::order]][::order]
        print(f"tbench: {plain:.1f} MB/s unrecorded, {recorded:.1f} MB/s recorded", flush=True)
        ratios.append(recorded / plain)
    print(f"tbench keeps {statistics.median(ratios):.1%} of its throughput ({min(ratios):.1%} to {max(ratios):.1%})")

    locks = str(build / "programs/openmpi/locks")
    for state, plain, recorded in zip(["free", "contended"], lock_times([locks]), lock_times([*recorder, locks])):
        print(f"A {state} mutex takes {plain:.1f} ns to lock and unlock, and {recorded:.1f} ns recorded: "
              f"{recorded / plain:.2f}")


if __name__ == "__main__":
    main()
