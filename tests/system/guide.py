"""Runs the commands of a page of the guide. With MPIANALYZE_UPDATE_DOCS=1, the page gets their output."""
import os
import re
import shlex
import shutil
from pathlib import Path

from harness import BUILD, SOURCE, launcher, run

COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
EVIDENCE = re.compile(r"\n\n(Where the time went|Time on the critical path|What changed|Programs,).*", re.DOTALL)


def follow(name, *phrases):
    """Each phrase is a pattern that both the page and the real output have."""
    page = SOURCE / "docs/guide" / name
    shutil.copytree(SOURCE / "share/examples/cases", ".", dirs_exist_ok=True)
    Path("bin").mkdir()
    mpirun, _, _, *options = launcher("openmpi", 1)
    Path("bin/mpirun").write_text(f'#!/bin/sh\nexec {shlex.join([mpirun, *options])} "$@"\n')
    Path("bin/mpirun").chmod(0o755)
    commands = [command for command, _ in COMMAND.findall(page.read_text())]
    script = "".join(f"{{ {command}; }} >output.{number}\n" for number, command in enumerate(commands))
    run("bash", "-ec", script, env={"PATH": f"{Path.cwd()}/bin:{BUILD}/bin:/usr/bin:/bin"}, timeout=300)
    outputs = [EVIDENCE.sub("\n...\n", Path(f"output.{number}").read_text()) for number in range(len(commands))]
    if "MPIANALYZE_UPDATE_DOCS" in os.environ:
        fresh = iter(outputs)
        page.write_text(COMMAND.sub(lambda match: f"$ {match[1]}\n{next(fresh)}", page.read_text()))
    shown = [output for _, output in COMMAND.findall(page.read_text())]
    for text in outputs, shown:
        words = " ".join(" ".join(text).split())
        assert [phrase for phrase in phrases if not re.search(phrase, words)] == [], words
