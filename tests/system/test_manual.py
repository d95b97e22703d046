"""The docs, and the manual pages and the shell completion of an installed tree."""
import os
import pty
import re
import select
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, need_program, run
from options_page import MARK, PAGE, reference

COMMANDS = ["mpianalyze", "mpirecord", "mpirecordd"]
PAGES = [SOURCE / "README.md", *SOURCE.glob("docs/**/*.md")]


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


def test_the_reference_of_options_is_current(prefix):
    introduction, mark, _ = PAGE.read_text().partition(MARK)
    assert mark
    wanted = introduction + mark + reference(prefix)
    if "MPIANALYZE_UPDATE_DOCS" in os.environ:
        PAGE.write_text(wanted)
    assert PAGE.read_text() == wanted, "Run this test with MPIANALYZE_UPDATE_DOCS=1."
    listed = set(re.findall(r"^\| `(?:-\w, )?(--[\w-]+)", wanted, re.MULTILINE))
    for name in COMMANDS:
        assert options_of(prefix, name) <= listed, name


def links_of(page):
    """Each local link's file and anchor."""
    links = [link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())]
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in links]


def test_links_in_the_docs_lead_somewhere():
    for page in PAGES:
        for target, anchor in links_of(page):
            assert target.exists(), f"{page}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page}: {target}#{anchor}"


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert set(others) - {target for target, _ in links_of(readme)} == set()


def test_each_row_of_a_table_has_the_columns_of_its_header():
    for page in PAGES:
        for table in re.findall(r"(?:^\|.*\n)+", page.read_text(), re.MULTILINE):
            widths = [(len(re.findall(r"(?<!\\)\|", row)), row) for row in table.splitlines()]
            assert [row for width, row in widths if width != widths[0][0]] == [], page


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
