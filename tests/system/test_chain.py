"""mpianalyze chain on jobs that were really killed and continued."""
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import MPIANALYZE, MPIRECORD, SOURCE, launcher, need_program, program, record, report_text, run, unwrapped


def chain(*arguments):
    return json.loads(run(MPIANALYZE, "chain", *arguments, "--json", "-").stdout)


def names(paths):
    return sorted(Path(path).name for path in paths)


def segment(output, style, first, last):
    Path("input").write_text("x")
    record("openmpi", 2, program("openmpi", "restarted"), style, first, last, output=output, status=None)


@pytest.mark.parametrize("style, files", [("ranks", ["state-6.0", "state-6.1"]), ("alternating", ["even"]),
                                          ("renamed", ["state"]), ("mpi-io", ["state-6"])])
def test_checkpoints_of_every_style_are_told_from_other_files(style, files):
    segment("first", style, 0, 8)
    segment("second", style, 6, 14)
    report = chain("second", "first")
    first, second = report["segments"]
    assert (first["trace"], first["ending"], second["ending"]) == ("first", "killed", "finalized")
    assert names(report["checkpoints"]["files"]) == files
    assert (len(first["checkpoints"]), len(second["checkpoints"]), report["checkpoints"]["count"]) == (2, 2, 4)
    assert 0.08 <= report["lost"] == pytest.approx(first["duration"] - first["checkpoints"][1]["end"])
    assert 0 < report["restart"] < second["checkpoints"][0]["begin"] - 0.12
    text = run(MPIANALYZE, "chain", "first", "second", "--mtbf", "365d").stdout
    assert "take under 0.1% of" in unwrapped(text)


def test_a_copied_checkpoint_is_a_guess():
    segment("first", "alternating", 0, 5)
    Path("elsewhere").mkdir()
    for name in ("odd", "mesh"):
        shutil.copy(name, "elsewhere")
    os.chdir("elsewhere")
    segment("second", "alternating", 3, 5)
    text = report_text("chain", "../first", "second")
    assert re.search(r"resumes from \S+/odd, which .* That is a guess: it reads \S+/elsewhere/odd", text)
    assert "the same run" in run(MPIANALYZE, "chain", "second", "./second", status=1).stderr
    assert "--mtbf takes" in run(MPIANALYZE, "chain", "../first", "second", "--mtbf", "0", status=2).stderr


def test_lammps_killed_and_continued():
    """The lost work lies between LAMMPS's own clock at its last line, and the time of the kill."""
    need_program("lmp")
    lammps = ["lmp", "-in", SOURCE / "share/examples/cases/in.restarted"]
    words = [*launcher("openmpi", 2), MPIRECORD, "-o", "first", "sh", "-c", 'echo pid $$; exec "$@"', "sh", *lammps]
    ranks = []
    with subprocess.Popen(["timeout", "120", *map(str, words)], stdout=subprocess.PIPE, text=True) as job:
        for line in job.stdout:
            ranks += map(int, re.findall(r"^pid (\d+)", line))
            if re.match(r" *280 ", line):
                break
        for pid in ranks:
            os.kill(pid, signal.SIGKILL)
        killed = time.time()
        job.communicate()
    steps = dict(re.findall(r"^ *(\d+) +([\d.e-]+) *$", Path("log.lammps").read_text(), re.MULTILINE))
    last = max(map(int, steps))
    saved = (last - 1) // 100 * 100
    record("openmpi", 2, *lammps, "-var", "resume", saved, "-var", "last", saved + 110, output="second")

    report = chain("first", "second", "--mtbf", "1d")
    assert names(report["checkpoints"]["files"]) == [f"restart.{saved}"]
    assert f"restart.{saved}" in run(MPIANALYZE, "chain", "first", "second").stdout
    assert names(report["segments"][1]["checkpoints"][0]["files"]) == [f"restart.{saved + 100}"]
    done_again = float(steps[str(last)]) - float(steps[str(saved)])
    assert 0.9 * done_again < report["lost"] < 1.1 * (killed - os.path.getmtime(f"restart.{saved}"))
    cost = report["checkpoints"]["time"] / report["checkpoints"]["count"]
    assert report["advised_interval"] == pytest.approx((2 * cost * 86400) ** 0.5, rel=0.01)
