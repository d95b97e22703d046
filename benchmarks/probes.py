#!/usr/bin/python3
"""What a probe costs a program that hits it 4,000 times a second on each of two ranks. Needs root or mpirecordd.

The jobs take turns of a quarter of a second, in which the recorder's own thread also does its work on the rank's CPU.
Exits with 1 if counting costs over 2%, timing over 3.5%, or a count is not exact.
"""
import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Optional

from lockstep import Launch, in_lockstep

SOURCE = Path(__file__).resolve().parents[1]
RANKS = 2
RATE = 4000
CALLS_PER_STEP = 1000  # as in hits.c
TARGETS = {"count": 0.02, "time": 0.035}
MPIRUN = [shutil.which("mpirun.openmpi") or "mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--function", choices=["work", "indirect", "bare"], default="work",
                        help="the kernel has to single-step the return of indirect, and both ends of bare")
    arguments = parser.parse_args()
    build, function = arguments.build.resolve(), arguments.function
    program = str(build / "programs/openmpi/hits")
    rounds = subprocess.check_output([*MPIRUN, "-n", "1", program], text=True).strip()

    with tempfile.TemporaryDirectory() as directory:
        def job(action: Optional[str]) -> Launch:
            recorder = [] if action is None else [str(build / "bin/mpirecord"), "-o", f"{directory}/run-{action}"]
            probe = ["--probe", f"{function}@{action}"] if action else []
            # The kernel would go through the other jobs' probes of the same file at every hit.
            copy = shutil.copy(program, f"{directory}/hits-{action}")
            return lambda wrapper, lines: [*MPIRUN, "-n", str(RANKS), *wrapper, *recorder, *probe, copy, rounds,
                                           str(arguments.steps + 1), str(lines)]

        actions = ["count", "time", "counters"]
        unrecorded, recorded, *probed = ([line.seconds for line in lines[1:]]
                                         for lines in in_lockstep([job(action) for action in [None, "", *actions]]))
        reports = [json.loads(subprocess.check_output([build / "bin/mpianalyze", f"{directory}/run-{action}", "--json",
                                                       "-"])) for action in actions]

    def slowdown(steps: list[float], base: list[float]) -> float:
        return statistics.median(step / other for step, other in zip(steps, base)) - 1

    step = statistics.median(recorded)
    print(f"{CALLS_PER_STEP / step:,.0f} calls of {function} a second; recording alone costs "
          f"{slowdown(recorded, unrecorded):.2%}")
    print("action    per call  at 4,000/s  with recording  target  counted")
    calls, missed = RANKS * CALLS_PER_STEP * (arguments.steps + 1), False
    for action, steps, report in zip(actions, probed, reports):
        per_call = slowdown(steps, recorded) * step / CALLS_PER_STEP
        cost, count = per_call * RATE, report["probes"].get(function, {}).get("count", 0)
        target = f"{TARGETS[action]:.1%}" if action in TARGETS else "-"
        print(f"{action:<9} {per_call * 1e6:5.1f} us {cost:11.2%} {slowdown(steps, unrecorded):15.2%}"
              f" {target:>7}  {count:,} of {calls:,}")
        missed |= count != calls or cost > TARGETS.get(action, 1)
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
