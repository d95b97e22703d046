"""The manual pages and the shell completion of an installed tree."""
import os
import pty
import re
import select
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, need_program, run

COMMANDS = ["mpianalyze", "mpirecord", "mpirecordd"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", path)
    return path


def environment(prefix):
    return {"PATH": f"{prefix}/bin:{prefix}/sbin:/usr/bin:/bin", "LC_ALL": "C", "TERM": "dumb"}


def options_of(prefix, name):
    text = run(name, "--help", env=environment(prefix)).stdout
    for command in re.findall(r"^  mpianalyze ([a-z]+) ", text, re.MULTILINE):
        text += run(name, command, "--help", env=environment(prefix)).stdout
    return set(re.findall(r"^  (?:-\w \[ )?(--[\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("name", COMMANDS)
def test_man_finds_the_page_and_it_explains_every_option(prefix, name):
    need_program("man")
    page = run("man", "--warnings", name, env={**environment(prefix), "MANWIDTH": "200"})
    assert page.stderr == ""
    options = options_of(prefix, name)
    assert len(options) > 10
    assert options <= set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", page.stdout, re.MULTILINE))


@pytest.mark.parametrize("name", ["mpianalyze", "mpirecord"])
def test_the_docs_name_every_option(prefix, name):
    docs = "".join(page.read_text() for page in SOURCE.glob("docs/*.md"))
    assert options_of(prefix, name) - {"--help", "--version", *re.findall(r"--[\w-]+", docs)} == set()


def test_links_in_the_docs_lead_somewhere():
    pages = [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]
    links = [(page, *link.partition("#")[::2]) for page in pages
             for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())]
    for page, file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), f"{page.name}: {file}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], page.name
    assert {page.name for page in pages[1:]} <= {Path(file).name for page, file, _ in links if page == pages[0]}


SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source {}"),
    "zsh": (["zsh", "-f", "-i"], "autoload compinit bashcompinit; compinit -D -u; bashcompinit; source {}"),
}
COMPLETED = {
    "mpianalyze pred": "mpianalyze predict",
    "mpianalyze rec": "mpianalyze recording",
    "mpianalyze recording --ht": "mpianalyze recording --html",
    "mpianalyze predict recording --spee": "mpianalyze predict recording --speedup",
    "mpianalyze recording --sync reg": "mpianalyze recording --sync regression",
    "mpirecord --kernel default,wak": "mpirecord --kernel default,wakeups",
    "mpirecord -o run --exclude dat": "mpirecord -o run --exclude datatype",
    "mpirecord --openmp sha256s": "mpirecord --openmp sha256sum",
    "mpirecord --openmp ./app --kern": "mpirecord --openmp ./app --kern",
    "mpirecordd --show": "mpirecordd --show-names",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_terminal(prefix, shell):
    need_program(shell)
    Path("recording").mkdir()
    command, setup = SHELLS[shell]
    keys = setup.format(shlex.quote(f"{prefix}/share/bash-completion/completions/mpianalyze")) + "; bindkey -e\n"
    # After the tab, Ctrl-A goes to the start, to turn the line into one that writes itself down.
    keys += "".join(f"{line}\t\x01echo >>lines \n" for line in COMPLETED) + "exit\n"
    ours, theirs = pty.openpty()
    words = ["timeout", "--foreground", "-s", "KILL", "60", "setsid", "--ctty", *command]
    env = {**environment(prefix), "HOME": os.getcwd()}
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
        os.read(ours, 1 << 16)  # the prompt
        os.write(ours, keys.encode())
        while process.poll() is None:
            if select.select([ours], [], [], 0.1)[0]:
                os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert [line.rstrip("/") for line in Path("lines").read_text().splitlines()] == list(COMPLETED.values())
