"""What clusters have: old kernels and C++ libraries, a hardened /proc and perf_event, and read-only software."""
import errno
import re
from pathlib import Path

import pytest

from harness import BUILD, MPIRECORD, analyze, compiler, launch, launcher, need_root, program, record, run
from users import OWNER, as_user, daemon, need_daemon, public_prefix

BUSY = "programs/openmpi/uneven"


@pytest.fixture(scope="module")
def prefix():
    need_root("mount")
    with public_prefix(BUSY, "programs/without_perf", "bin/mpianalyze") as path:
        yield path


def on_node(prefix, mounts, *command):
    """Runs a command as an ordinary user, after those shell commands in namespaces of its own."""
    return run("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", mounts + '; "$@"', "sh",
               *as_user(OWNER), "env", f"HOME={prefix}/work", *command, cwd=prefix / "work")


def job(prefix, name, *before):
    return [*launcher("openmpi", 2), *before, prefix / "bin/mpirecord", "-o", prefix / "work" / name]


def assert_is_whole(trace):
    report = analyze(trace)
    assert report["complete"] and report["kernel"]["classes"] == ["sched", "faults", "samples"]
    assert any(spot["function"] == "relax" for spot in report["hot_spots"])


@pytest.mark.parametrize("flags", [[], ["--processes"], ["--mode", "compact", "--scratch", "scratch"]], ids=str)
def test_without_the_system_calls_that_came_after_linux_4_18(flags):
    Path("scratch").mkdir()
    busy = [program("openmpi", "uneven"), 20]
    recorder = [MPIRECORD, "-o", "run", *flags]
    ranks = launcher("openmpi", 2)
    words = [*recorder, *ranks, *busy] if "--processes" in flags else [*ranks, *recorder, *busy]
    [said] = run(BUILD / "programs/without_perf", 0, *words).stderr.splitlines()
    assert "trace written" in said
    assert_is_whole("run")


def test_hidepid_takes_nothing_from_a_recording(prefix):
    hidden = "mount -t proc -o hidepid=2 proc /proc"
    assert "(hidepid)" in on_node(prefix, hidden, prefix / "bin/mpirecord", "--check").stdout
    on_node(prefix, hidden, *job(prefix, "hidden"), prefix / BUSY, 20)
    assert_is_whole(prefix / "work/hidden")


@pytest.mark.parametrize("level", [3, 4])
def test_where_users_are_forbidden_perf_event_a_daemon_lends_events(prefix, level):
    """Only the kernels of Debian and Ubuntu know these levels, so a filter refuses as they do."""
    need_daemon()
    (prefix / "level").write_text(f"{level}\n")
    strict = ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /proc/sys/kernel/perf_event_paranoid; exec "$@"',
              prefix / "level", *as_user(OWNER), "env", f"HOME={prefix}/work", prefix / "programs/without_perf",
              errno.EACCES]
    text = run(*strict, prefix / "bin/mpirecord", "--check", status=None).stdout
    assert f"perf_event_paranoid is {level}" in text and "lend = yes" in text and re.search(r"sched +no", text)
    with daemon(prefix, "--lend") as lender:
        text = run(*strict, prefix / "bin/mpirecord", "--check", "--daemon", lender.socket, status=None).stdout
        assert "mpirecordd lends" in text and re.search(r"samples +yes", text)
        run(*strict, *job(prefix, f"lent{level}"), "--daemon", lender.socket, prefix / BUSY, 20,
            cwd=prefix / "work")
    assert_is_whole(prefix / f"work/lent{level}")


def test_a_container_mounts_the_installation_read_only_in_another_place(prefix):
    mounts = f"mount --bind -o ro {prefix} /opt; mount -t tmpfs none {prefix}/lib; mount -t tmpfs none {prefix}/bin"
    on_node(prefix, mounts, *launcher("openmpi", 2), "/opt/bin/mpirecord", "-o", "mounted", f"/opt/{BUSY}",
            20)
    assert "relax" in on_node(prefix, mounts, "/opt/bin/mpianalyze", "mounted", "--html", "page.html").stdout


def test_no_part_of_the_recorder_needs_or_offers_a_cpp_library():
    parts = [BUILD / "lib/libmpirecord.so", *(BUILD / "lib/mpirecord").rglob("*.so")]
    assert len(parts) > 5
    for part in parts:
        assert "libstdc++" not in run("readelf", "-d", part).stdout, part
        symbols = run("nm", "-D", "-C", part).stdout
        assert not re.search(r"^\w* +[A-Zu] (std::|operator new|__cxa_throw|__gxx_personality)|@GLIBCXX", symbols, re.M)
        assert not re.search(r"@GCC_([5-9]|\d\d)\.", symbols), part


def test_a_communicating_function_that_the_build_does_not_know_makes_the_trace_incomplete():
    Path("extension.c").write_text("""#include <mpi.h>
#include <mpi-ext.h>
int main(void) {
    MPI_Request request;
    MPI_Init(0, 0);
    MPIX_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    return MPI_Wait(&request, MPI_STATUS_IGNORE) + MPI_Finalize();
}""")
    run(compiler("openmpi"), "extension.c", "-o", "extension")
    assert launch("openmpi", 2, "./extension").stderr == ""
    assert record("openmpi", 2, "./extension").stderr.count("incomplete. The program calls MPIX_Barrier_init") == 1
    report = analyze(status=None)
    assert not report["complete"] and any("MPIX_Barrier_init" in anomaly["message"] for anomaly in report["anomalies"])
