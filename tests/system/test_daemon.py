"""Each refusal in mpirecordd's threat model, by a second user, on a daemon that the test starts."""
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from daemon_client import GRANTED, NOTES, REFUSED, SOURCE, WARNING
from harness import run
from users import OWNER, STRANGER, as_user, background, busy_process, daemon, need_daemon, public_prefix


@pytest.fixture(scope="module")
def prefix():
    need_daemon()
    with public_prefix() as path:
        shutil.copy(Path(__file__).with_name("daemon_client.py"), path)
        (path / "daemon_client.py").chmod(0o644)
        yield path


@pytest.fixture(scope="module")
def served(prefix):
    with daemon(prefix, "--user", OWNER, "--allow", "wakeups,irq,syscalls", "--max-threads", 4) as process:
        yield process


def client(process, code, user=OWNER, wrapper=()):
    """Runs `code` as a user, with `first` connected to the daemon, and returns its `answer`."""
    script = (f"import ctypes, json, subprocess, time\nfrom daemon_client import *\npath = {str(process.socket)!r}\n"
              f"first = Connection(path)\n{code}\nprint(json.dumps(answer))")
    words = [*wrapper, *as_user(user), sys.executable, "-B", "-c", script]
    return json.loads(run(*words, cwd=process.socket.parents[1]).stdout)


def assert_refused(answer, reason):
    assert [kind for kind, _ in answer] == [REFUSED] and reason in answer[0][1], answer


def test_the_owner_is_served(served):
    answer = client(served, "answer = first.watch('irq,wakeups')")
    assert answer[-1] == [GRANTED, "wakeups,irq"] and answer[0][0] == SOURCE


def test_a_thread_is_found_from_an_inner_pid_namespace(served):
    answer = client(served, "answer = first.watch('irq')", wrapper=["unshare", "--pid", "--fork"])
    assert answer[-1] == [GRANTED, "irq"]


def test_only_harmless_events_of_the_clients_own_threads_are_lent(prefix):
    with daemon(prefix, "--lend") as lender, background(*as_user(OWNER), "sleep", 60) as other:
        assert client(lender, "answer = first.borrow()") == [[SOURCE, ""]]
        assert_refused(client(lender, f"answer = first.borrow({other.pid})"), "not one of the caller's own")
        assert_refused(client(lender, "answer = first.borrow(2**32 + 1)"), "malformed")
        assert_refused(client(lender, "answer = first.ask(LEND, 'short')"), "malformed")
        assert_refused(client(lender, "answer = first.borrow(event=10)"), "does not lend")  # BPF output
        for fields in 1 << 5, 1 << 10, 1 << 18, 1 << 19:  # call chains, raw data, the kernel's registers, addresses
            assert_refused(client(lender, f"answer = first.borrow(fields={fields})"), "does not lend")


def test_another_user_is_refused(served):
    assert_refused(client(served, "answer = first.watch('irq')", STRANGER), "serves another user")


@pytest.mark.parametrize("victim", [OWNER, STRANGER, 0])
def test_a_thread_of_another_process_is_refused(served, victim):
    with background(*as_user(victim), "sleep", 60) as other:
        assert_refused(client(served, f"answer = first.watch('syscalls', {other.pid})"), "not one of the caller's own")


@pytest.mark.parametrize("request_, reason", [
    ("first.watch('irq', -1)", "malformed"),
    ("first.ask(WATCH, '0 irq')", "malformed"),
    ("first.ask(WATCH, '99999999999999999999 irq')", "malformed"),
    ("first.watch('../../../etc:passwd')", "unknown kernel class"),
    ("first.ask(WATCH, '1 irq', version=2)", "version 1"),
    ("first.ask(FINISH)", "out of turn"),
    ("first.borrow()", "lends no events"),
    ("first.ask(77)", "out of turn"),
    ("first.watch('irq') and first.watch('irq')", "out of turn"),
    ("first.watch('irq') and Connection(path).watch('irq')", "watched already"),
    ("ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) or first.watch('irq')", "not dumpable"),  # PR_SET_DUMPABLE
    ("(kept := [Connection(path) for _ in range(4)])[-1].watch('irq')", "limit of 4 threads"),
])
def test_a_bad_request_is_refused_and_the_daemon_goes_on(served, request_, reason):
    assert_refused(client(served, f"answer = {request_}"), reason)
    assert served.poll() is None


def test_only_allowed_classes_are_served(served):
    warning, granted = client(served, "answer = first.watch('wakeups,tcp,kmem:kmalloc')")
    assert granted == [GRANTED, "wakeups"]
    assert warning[0] == WARNING and "tcp,kmem:kmalloc: mpirecordd does not allow" in warning[1]


def test_a_caller_outside_the_job_is_refused_even_under_slurmstepds_title(prefix):
    with daemon(prefix, "--user", OWNER, "--job", 4242) as process:
        code = ("script = 'from daemon_client import *; import json, sys; "
                "print(json.dumps(Connection(sys.argv[1]).watch(\"irq\")))'\n"
                f"python = [{sys.executable!r}, '-c', script, path]\n"
                "words = ['slurmstepd: [4242.0]', '-c', '\"$@\"; exit', 'sh', *python]\n"
                "answer = json.loads(subprocess.check_output(words, executable='/bin/sh'))")
        assert_refused(client(process, code), "not in the job")


def test_no_descriptor_sees_other_processes(served):
    code = ("first.watch('wakeups,syscalls')\ncount = first.counts()\n"
            "subprocess.run(['dd', 'if=/dev/zero', 'of=/dev/null', 'bs=1', 'count=50000', 'status=none'])\n"
            "answer = [len(first.descriptors), count()]")
    descriptors, system_calls = client(served, code)
    assert descriptors == 2 and 0 < system_calls < 5000


def test_a_threads_own_sends_are_not_interrupts(served):
    code = ("first.watch('irq')\ncount = first.counts()\nudp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)\n"
            "udp.bind(('127.0.0.1', 0))\nfor _ in range(5000): udp.sendto(b'x', udp.getsockname())\nanswer = count()")
    assert 0 < client(served, code) < 5000


@pytest.mark.parametrize("options, neighbour, named", [([], OWNER, True), ([], STRANGER, False),
                                                       (["--show-names"], STRANGER, True)])
def test_other_users_names_are_hidden_unless_allowed(prefix, options, neighbour, named):
    cpu = max(os.sched_getaffinity(0))
    code = (f"os.sched_setaffinity(0, [{cpu}])\nfirst.watch('wakeups')\nend = time.process_time() + 0.1\n"
            "while time.process_time() < end: pass\nanswer = first.ask(FINISH)")
    with daemon(prefix, *options) as process, busy_process(cpu, neighbour) as busy:
        notes = "".join(text for kind, text in client(process, code) if kind == NOTES)
    assert (f"sha256sum (pid {busy.pid})" in notes) == named
    assert named or ("another user's process" in notes and f"pid {busy.pid})" not in notes)


def test_it_keeps_one_capability_and_is_not_root(served):
    lines = Path(f"/proc/{served.pid}/status").read_text().splitlines()
    status = {line.split(":")[0]: line.split()[1:] for line in lines}
    assert status["Uid"] == ["65534"] * 4
    assert int(status["CapPrm"][0], 16) == int(status["CapEff"][0], 16) == 1 << 38  # CAP_PERFMON


def test_one_daemon_per_socket_and_stop_leaves_nothing(prefix):
    with daemon(prefix) as process:
        program = [prefix / "sbin/mpirecordd", "--config", "/dev/null", "--socket", process.socket]
        assert "another daemon serves" in run(*program, "--detach", status=1).stderr
        run(*as_user(STRANGER), *program, "--stop", status=1)
        run(*program, "--stop")
        assert process.poll() == 0 and not list(process.socket.parent.iterdir())
        run(*program, "--stop")


def test_it_says_what_it_lacks(prefix):
    words = [*as_user(OWNER), prefix / "sbin/mpirecordd", "--config", "/dev/null", "--socket", prefix / "work/socket"]
    assert "needs CAP_PERFMON" in run(*words, status=1).stderr
    assert "the nearest is 'allow'" in run(*words, "--alow", "irq", status=2).stderr
