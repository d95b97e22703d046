"""Runs the product as ordinary users. They are ids without privileges, and need no account."""
import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, need, need_root

OWNER, STRANGER = 1, 2


def as_user(user):
    """The words that run a command as that user; none if we are an ordinary user already."""
    return ["setpriv", "--reuid", user, "--regid", user, "--clear-groups"] if os.geteuid() == 0 else []


def need_daemon():
    need_root("start mpirecordd")
    need((BUILD / "sbin/mpirecordd").exists(), "mpirecordd was not built")


@contextlib.contextmanager
def public_prefix(*programs):
    """A moved copy of the built tree that every user can read, with `programs` in it. Its `work` is writable."""
    with tempfile.TemporaryDirectory() as directory:
        prefix = Path(directory)
        prefix.chmod(0o755)
        for part in ["bin/mpirecord", "lib", "sbin", "share/mpianalyze", "programs/mpich_aid.so", *programs]:
            source, target = BUILD / part, prefix / part
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.exists():
                (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
        subprocess.run(["chmod", "-R", "a+rX", prefix], check=True)
        (prefix / "work").mkdir()
        (prefix / "work").chmod(0o1777)
        yield prefix


@contextlib.contextmanager
def background(*command, **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        process.terminate()  # timeout(1) passes this on to its job, which SIGKILL would leave behind
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        process.wait()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


@contextlib.contextmanager
def daemon(prefix, *options):
    """A running mpirecordd; its `socket` is the path that it listens at."""
    socket = Path(tempfile.mkdtemp(dir=prefix)) / "socket"
    socket.parent.chmod(0o755)
    with background(prefix / "sbin/mpirecordd", "--config", "/dev/null", "--socket", socket, *options) as process:
        wait_until(lambda: "NoNewPrivs:\t1" in Path(f"/proc/{process.pid}/status").read_text())
        process.socket = socket
        yield process


def busy_process(cpu, user):
    return background(*as_user(user), "taskset", "-c", cpu, "sha256sum", "/dev/zero")
