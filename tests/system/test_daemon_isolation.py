"""A watch gives nothing beyond its thread, and no client holds up another. Each test starts its own daemon."""
import errno
import json
import os
import re
import shutil
import signal
import socket
import struct
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from daemon_client import GRANTED, PLACE, PROBES, REFUSED, WATCH, Connection
from harness import BUILD, need, run
from users import OWNER, STRANGER, as_user, daemon, need_daemon, public_prefix, wait_until

PROGRAM = "programs/openmpi/probed"
LOST = 5  # the kind of a note

PRELUDE = f"""
import ctypes, errno, json, subprocess, sys, time
from daemon_client import *
path, program = sys.argv[1], {PROGRAM!r}

def clock():
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)

def doze():
    for _ in range(30):
        time.sleep(0.01)

def notes(connection):
    "The kind and time of each note that is left."
    found, answer = [], connection.ask(FINISH)
    assert answer[-1][0] == FINISH, answer
    for body in (text.encode("latin-1") for kind, text in answer if kind == NOTES):
        while body:
            end, _, _, kind, size = struct.unpack("qQQII", body[:32])
            found.append([kind, end])
            body = body[32 + size:]
    return found
"""


@pytest.fixture(scope="module")
def prefix():
    need_daemon()
    with public_prefix(PROGRAM) as path:
        shutil.copy(Path(__file__).with_name("daemon_client.py"), path)
        (path / "daemon_client.py").chmod(0o644)
        yield path


@pytest.fixture(scope="module")
def tick():
    """A function's offset in the program."""
    listing = run("objdump", "-F", "--disassemble=tick", BUILD / PROGRAM).stdout
    return int(re.search(r"<tick> \(File Offset: (\w+)\):", listing)[1], 16)


def in_namespaces(prefix, code, user=OWNER, proc_options="rw"):
    """Runs a daemon, and `code` as a user, with process ids and a /proc of their own. Returns the code's `answer`."""
    script = ('mount -t proc -o "$1" proc /proc && sbin/mpirecordd --config /dev/null --socket "$2" --detach && '
              'shift 2 && "$@"')
    path = prefix / "work/socket"
    client = [*as_user(user), sys.executable, "-B", "-c", f"{PRELUDE}\n{code}\nprint(json.dumps(answer))", path]
    return json.loads(run("unshare", "--pid", "--mount", "--fork", "--kill-child", "sh", "-c", script, "sh",
                          proc_options, path, *client, cwd=prefix).stdout)


REUSE = """
first = Connection(path)
def work():
    first.watch(classes)
    doze()
thread = threading.Thread(target=work)
thread.start()
thread.join()
def offer_id():
    with open("/proc/sys/kernel/ns_last_pid", "w") as last:
        last.write(str(thread.native_id - 1))

# The id is free a little later than the thread is joined.
while True:
    offer_id()
    child = os.fork() or os._exit(0)
    os.waitpid(child, 0)
    if child == thread.native_id:
        break
ended = clock()
offer_id()
"""


def test_a_watch_does_not_pass_to_the_next_process_with_that_id(prefix):
    code = f"""classes = 'wakeups'{REUSE}
heir = os.fork()
if heir == 0:
    os.setresuid({STRANGER}, {STRANGER}, {STRANGER})
    doze()
    os._exit(0)
os.waitpid(heir, 0)
assert heir == thread.native_id
answer = ended, notes(first)"""
    ended, notes = in_namespaces(prefix, code, user=0)
    assert len(notes) >= 25  # even those of the thread's last moments
    assert [time for _, time in notes if time > ended] == []


@pytest.mark.parametrize("classes", ["wakeups", "irq"])
def test_the_next_thread_with_that_id_can_be_watched(prefix, classes):
    code = f"""classes = {classes!r}{REUSE}
answer = []
heir = threading.Thread(target=lambda: answer.extend(Connection(path).watch(classes)))
heir.start()
heir.join()
assert heir.native_id == thread.native_id"""
    assert in_namespaces(prefix, code, user=0)[-1] == [GRANTED, classes]


def test_a_watch_ends_at_a_setuid_program(prefix):
    need(not os.statvfs(prefix).f_flag & os.ST_NOSUID, "the temporary directory is mounted with nosuid")
    os.chown(shutil.copy(shutil.which("sleep"), prefix / "sleep"), STRANGER, OWNER)
    (prefix / "sleep").chmod(0o4550)
    code = """
first = Connection(None)
started, starting = os.pipe()
child = os.fork()
if child == 0:
    first.socket.connect(path)
    first.watch('wakeups')
    doze()
    os.execv("./sleep", ["sleep", "0.5"])
os.close(starting)
os.read(started, 1)
while os.stat(f"/proc/{child}/status").st_uid == os.getuid():
    time.sleep(0.001)
changed = clock()
os.waitpid(child, 0)
answer = changed, notes(first)"""
    changed, notes = in_namespaces(prefix, code)
    assert notes and [time for kind, time in notes if kind != LOST and time > changed + 250e6] == []


@pytest.mark.parametrize("change", [f"os.setresuid({STRANGER}, {STRANGER}, {STRANGER})",
                                    f"os.setresgid({STRANGER}, {STRANGER}, {STRANGER})"])
def test_a_watch_ends_when_credentials_change_and_says_so(prefix, change):
    code = f"first = Connection(path)\nfirst.watch('wakeups')\n{change}\nanswer = clock(), doze() or notes(first)"
    changed, notes = in_namespaces(prefix, code, user=0)
    assert [kind for kind, time in notes if kind == LOST or time > changed] == [LOST]


@pytest.mark.parametrize("options", ["hidepid=2,gid=4321", "hidepid=1,gid=4321", "hidepid=2", "hidepid=ptraceable"])
def test_clients_are_served_under_hidepid(prefix, tick, options):
    code = (f"assert not os.access('/proc/1/status', os.R_OK)\nfile = os.open(program, os.O_RDONLY)\n"
            f"answer = Connection(path).watch('wakeups')[-1], Connection(path).place(file, {tick})[-1]")
    assert in_namespaces(prefix, code, proc_options=options) == [[GRANTED, "wakeups"], [GRANTED, ""]]


def test_no_descriptor_takes_a_filter_from_its_client(prefix, tick):
    code = f"""
events, probes = Connection(path), Connection(path)
events.watch('syscalls')
probes.place(os.open(program, os.O_RDONLY), {tick})
libc = ctypes.CDLL(None, use_errno=True)
set_filter = 0x40082406
answer = [libc.ioctl(descriptor, set_filter, b"common_pid != 0") and ctypes.get_errno()
          for descriptor in events.descriptors + probes.descriptors]"""
    # Some kernels let only the privileged set a filter, so root shows whether one is in place.
    assert in_namespaces(prefix, code, user=0) == [errno.EEXIST] * 3


def lingering_socket(stack):
    """A TCP socket whose last close waits for ten minutes, because its peer reads nothing."""
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    sender = socket.create_connection(listener.getsockname())
    stack.enter_context(listener.accept()[0])
    sender.setblocking(False)
    with suppress(BlockingIOError):
        while True:
            sender.send(bytes(1 << 16))
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
    return sender


def message(kind):
    return struct.pack("HH", 1, kind)


@pytest.mark.parametrize("options, before, carrier", [
    ([], [], message(WATCH)),
    ([], [], b""),
    ([], [message(77)], message(WATCH)),
    ([], [b""], message(WATCH)),
    ([], [message(PROBES), message(PLACE)], message(PLACE)),
    (["--probes", "no"], [message(PROBES)], message(PLACE)),
    (["--user", OWNER], [], message(WATCH)),
], ids=["request", "empty", "after a refusal", "after an empty one", "after probes", "no probes", "not admitted"])
def test_descriptors_that_are_slow_to_close_hold_nobody_up(prefix, options, before, carrier):
    with daemon(prefix, *options) as process, ExitStack() as stack:
        # While the daemon is stopped, the message becomes the only holder of the socket.
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: "State:\tT" in Path(f"/proc/{process.pid}/status").read_text())
        first = Connection(str(process.socket))
        for words in before:
            first.socket.send(words)
        with lingering_socket(stack) as slow:
            socket.send_fds(first.socket, [carrier], [slow.fileno()])
        process.send_signal(signal.SIGCONT)
        with suppress(ConnectionResetError):
            while first.socket.recv(1 << 16):
                pass
        assert Connection(str(process.socket)).watch("wakeups")[-1][0] == (REFUSED if OWNER in options else GRANTED)
        assert Connection(str(process.socket)).place(None, 1)[-1][0] == REFUSED
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 1)
