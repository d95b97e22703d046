#!/usr/bin/env python3
"""What --gpu adds to a launch on PoCL, and how well the gain of a faster kernel is predicted."""
import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SYNCED_LAUNCHES = 2000


def loop_time(ranks: int, *command: object) -> float:
    mpirun = [shutil.which("mpirun.openmpi") or "mpirun", "--allow-run-as-root", "-n", str(ranks)]
    job = subprocess.run(["timeout", "60", *mpirun, *map(str, command)], capture_output=True, text=True, check=True,
                         env={**os.environ, "POCL_MAX_PTHREAD_COUNT": "1"})
    return float(job.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    build = options.build.resolve()
    program = build / "programs/openmpi/opencl"
    plain, host_only, recorded, predicted, measured = [], [], [], [], []
    for _ in range(options.turns):
        with tempfile.TemporaryDirectory() as folder:
            record = [build / "bin/mpirecord", "--gpu", "-o"]
            plain.append(loop_time(1, program, "synced"))
            host_only.append(loop_time(1, build / "bin/mpirecord", "-o", f"{folder}/host", program, "synced"))
            recorded.append(loop_time(1, *record, f"{folder}/synced", program, "synced"))
            before = loop_time(2, *record, f"{folder}/slow", program, "slow")
            measured.append(before - loop_time(2, *record, f"{folder}/faster", program, "slow", 2))
            predict = [str(build / "bin/mpianalyze"), "predict", f"{folder}/slow", "--speedup", "heavy=2"]
            result = json.loads(subprocess.run([*predict, "--json", "-"], capture_output=True, check=True).stdout)
            predicted.append(result["measured"] - result["predicted"])
    bare, host, gpu = (statistics.median(times) / SYNCED_LAUNCHES * 1e6 for times in (plain, host_only, recorded))
    print(f"a launch and a sync: {bare:.1f} us alone, {host:.1f} us recorded, and {gpu:.1f} us with --gpu: "
          f"ratio {gpu / bare:.2f}")
    ratios = sorted(one / other for one, other in zip(predicted, measured))
    print(f"predicted over measured gain: {statistics.median(ratios):.3f}, from {ratios[0]:.3f} to {ratios[-1]:.3f}")


if __name__ == "__main__":
    main()
