"""Probes for ordinary users, and what a daemon that the test starts refuses them."""
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from daemon_client import GRANTED, REFUSED, SOURCE
from harness import BUILD, analyze, launcher, run
from users import OWNER, STRANGER, as_user, background, daemon, need_daemon, public_prefix, wait_until

PROGRAM = "programs/openmpi/probed"


@pytest.fixture(scope="module")
def prefix():
    need_daemon()
    with public_prefix(PROGRAM, "bin/mpianalyze") as path:
        shutil.copy(Path(__file__).with_name("daemon_client.py"), path)
        (path / "daemon_client.py").chmod(0o644)
        yield path


@pytest.fixture(scope="module")
def served(prefix):
    with daemon(prefix, "--user", OWNER) as process:
        yield process


@pytest.fixture(scope="module")
def tick():
    """The function's offset in the file. Its first instruction is several bytes long."""
    listing = run("objdump", "-F", "--disassemble=tick", BUILD / PROGRAM).stdout
    return int(re.search(r"<tick> \(File Offset: (\w+)\):", listing)[1], 16)


@pytest.fixture
def work(prefix, tmp_path):
    path = prefix / "work" / tmp_path.name
    path.mkdir()
    os.chown(path, OWNER, OWNER)
    return path


def job(prefix, work, socket, *words):
    return [*as_user(OWNER), "env", f"HOME={work}", "timeout", 100, *launcher("openmpi", 2), prefix / "bin/mpirecord",
            "-o", "run", "--daemon", socket, *words]


def ask(process, request, user=OWNER):
    script = (f"import ctypes, json\nfrom daemon_client import *\nfirst = Connection({str(process.socket)!r})\n"
              f"program = os.open({PROGRAM!r}, os.O_RDONLY)\nprint(json.dumps({request}))")
    return json.loads(run(*as_user(user), sys.executable, "-B", "-c", script, cwd=process.socket.parents[1]).stdout)


def test_a_user_probes_through_the_daemon(prefix, served, work):
    run(*job(prefix, work, served.socket, "--probe", "tick@counters", prefix / PROGRAM, "threads", 100), cwd=work)
    probe = analyze(work / "run")["probes"]["tick"]
    assert probe["count"] == 1200 and probe["time"] > 0 and probe["counters"]["perf::TASK-CLOCK"] > 0
    check = run(*as_user(OWNER), prefix / "bin/mpirecord", "--daemon", served.socket, "--check").stdout
    assert re.search(r"probes +yes", check)


def test_without_a_daemon_the_job_is_recorded_and_told_why(prefix, work):
    result = run(*job(prefix, work, work / "none", "--probe", "tick", prefix / PROGRAM), cwd=work)
    assert result.stderr.count("cannot probe 'tick': no mpirecordd answers") == 1
    report = analyze(work / "run")
    assert report["probes"] == {} and report["calls"]["MPI_Barrier"]["count"] == 100
    check = run(*as_user(OWNER), prefix / "bin/mpirecord", "--daemon", work / "none", "--check").stdout
    assert re.search(r"probes +no .*\n.*ask the administrator", check)


def test_only_the_owner_can_probe_a_job_and_other_processes_are_untouched(prefix, served, work):
    def probe(user, *words, status=0):
        return run(*as_user(user), prefix / "bin/mpianalyze", "probe", "run", *words, status=status, cwd=work)

    words = job(prefix, work, served.socket, prefix / PROGRAM, "staged", 100)
    with background(*words, cwd=work, stdout=subprocess.PIPE, text=True, umask=0) as process:
        wait_until((work / "ready.0").exists)
        for user in (STRANGER, 0):
            assert "only the owner" in probe(user, "add", "tick", status=1).stderr
        requests = work / "run/trace.journal/probe.requests"
        assert run(*as_user(STRANGER), "tee", "-a", requests, status=1).stderr.endswith("Permission denied\n")
        assert probe(OWNER, "add", "tick").stdout == "ranks 0-1: added tick (time)\n"
        for stage in range(3):
            Path(f"go.{stage}").touch()
        bystander = run(*launcher("openmpi", 1), prefix / PROGRAM, "code").stdout
        assert bystander == run(*launcher("openmpi", 1), BUILD / PROGRAM, "code").stdout != ""

        # The ranks take nothing from a file that others could have written.
        requests.chmod(0o666)
        assert "did not answer" in probe(OWNER, "remove", "tick", "--timeout", "1s", status=1).stderr
        for stage in range(3):
            (work / f"go.{stage}").touch()
        assert process.stdout.read().count("trapped") == 6 and process.wait() == 0
    assert analyze(work / "run")["probes"]["tick"]["count"] == 1400


def test_the_start_of_an_instruction_is_granted(served, tick):
    assert ask(served, f"first.place(program, {tick})") == [[SOURCE, ""], [GRANTED, ""]]


@pytest.mark.parametrize("request_, reason", [
    ("first.place(program, {tick} + 1)", "not the start of an instruction"),
    ("first.place(program, {tick}, {tick} + 2)", "not the start of an instruction"),
    ("first.place(program, 64)", "not the start of an instruction"),
    ("first.place(program, 1 << 62)", "not the start of an instruction"),
    ("first.place(os.open('daemon_client.py', os.O_RDONLY), 1)", "not the start of an instruction"),
    ("first.place(os.open('programs/openmpi/probed', os.O_PATH), {tick})", "open for reading"),
    ("first.place(os.open('.', os.O_RDONLY), {tick})", "open for reading"),
    ("first.place(os.pipe()[0], {tick})", "open for reading"),
    ("first.place(None, {tick})", "open for reading"),
    ("first.place(program, 'programs/openmpi/probed')", "malformed"),
    ("first.place(program)", "malformed"),
    ("first.place(program, *[{tick}] * 129)", "malformed"),
    ("first.place(program, {tick}, thread=-1)", "malformed"),
    ("first.place(program, {tick}, thread=os.getppid())", "not one of the caller's own"),
    ("ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) or first.place(program, {tick})", "not dumpable"),  # PR_SET_DUMPABLE
])
def test_a_bad_request_is_refused(served, tick, request_, reason):
    answer = ask(served, request_.format(tick=tick))
    assert [kind for kind, _ in answer] == [REFUSED] and reason in answer[0][1], answer


def test_another_user_and_another_users_process_are_refused(served, tick):
    assert "serves another user" in ask(served, f"first.place(program, {tick})", STRANGER)[0][1]
    with background(*as_user(STRANGER), "sleep", 60) as other:
        assert "not one of the caller's own" in ask(served, f"first.place(program, {tick}, thread={other.pid})")[0][1]


def test_the_process_for_probes_is_not_root_and_can_be_left_out(prefix, served, tick):
    def children(process):
        return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()

    ask(served, f"first.place(program, {tick})")
    status = Path(f"/proc/{children(served)[0]}/status").read_text()
    assert "Uid:\t65534\t65534\t65534\t65534" in status and "NoNewPrivs:\t1" in status
    assert f"CapPrm:\t{1 << 38 | 1 << 21:016x}" in status  # CAP_PERFMON and CAP_SYS_ADMIN
    for options in (["--probes", "no"], ["--allow", "irq"]):
        with daemon(prefix, *options) as process:
            assert "does not allow probes" in ask(process, f"first.place(program, {tick})")[0][1]
            assert children(process) == []
    with daemon(prefix, "--probes", "yes", "--allow", "irq") as process:
        assert ask(process, f"first.place(program, {tick})")[-1][0] == GRANTED
