"""A recording keeps its names, whatever becomes of the program, and never shows those of another build."""
import contextlib
import fcntl
import functools
import http.server
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness import (LIBRARY, MPIANALYZE, MPIRECORD, TESTBED, analyze, compiler, launch, launcher, need, need_program,
                     need_root, record, run, settled_names)
from printed_trace import recorder_lines
from users import background

PROGRAM = """#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
void exchange(void);
int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    exchange();
    if (argc > 1) fclose(fopen("waiting", "w"));
    while (argc > 1 && access("go", F_OK) != 0) usleep(1000);
    return MPI_Finalize();
}
"""
EXCHANGE = """#include <mpi.h>
void exchange(void) {
    MPI_Bcast(0, 0, MPI_INT, 0, MPI_COMM_WORLD);
}
"""
NAMED = {"MPI_Barrier at app.c:7 in main", "MPI_Bcast at exchange.c:3 in exchange"}
NO_BUILD_ID = "-Wl,--build-id=none"


def build(*flags, mpi="mpich", edited=False):
    """An edited build has the same code at the same addresses, on other lines."""
    Path("app.c").write_text("/* edited */\n" * edited + PROGRAM)
    Path("exchange.c").write_text("/* edited */\n" * edited + EXCHANGE)
    run(compiler(mpi), "-g", "-shared", "-fPIC", "exchange.c", "-o", "libexchange.so", *flags)
    run(compiler(mpi), "-g", "app.c", "-o", "app", *flags, "-L.", "-lexchange", f"-Wl,-rpath,{os.getcwd()}")


def delete():
    for name in ("app", "libexchange.so", "app.c", "exchange.c"):
        os.remove(name)


def page(trace="run", *flags, **options):
    text = run(MPIANALYZE, trace, "--html", "-", *flags, **options).stdout
    return json.loads(re.search(r'id="data-0">(.*?)</script>', text, re.S)[1])


def sites(trace="run", **options):
    """The places of the program's two calls."""
    described = (re.match(r"MPI_(Barrier|Bcast) at \S+( in \w+)?", path["description"])
                 for path in page(trace, **options)["paths"])
    return {match[0] for match in described if match}


def source(name, *flags):
    [file] = [file for file in page("run", *flags)["files"] if file["path"].endswith("/" + name)]
    return file


def complaints(trace="run", **options):
    return {anomaly["kind"] for anomaly in analyze(trace, **options)["anomalies"] if "module" in anomaly["kind"]}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def keepers():
    """Those of this test's recording."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"mpirecord-keeper\0{os.getcwd()}/run\0".encode() in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


@contextlib.contextmanager
def paused_job(*launch_words):
    """A job that has made its calls, and whose keeper holds its two binaries. It ends with the block."""
    with background(*launch_words, MPIRECORD, "-o", "run", "./app", "pause", stdin=subprocess.DEVNULL) as job:
        wait_until(lambda: Path("waiting").exists() and len(list(Path().glob("run/trace.journal/held/*"))) >= 2)
        yield job
        Path("go").touch()
        job.wait(60)


def test_the_report_is_the_same_once_the_program_is_gone(mpi):
    build(mpi=mpi)
    record(mpi, 2, "./app")
    shutil.copy("app", "spare"), shutil.copy("libexchange.so", "spare.so")
    delete()
    shutil.copytree("run", "copy")
    assert sites("copy") == NAMED and not complaints("copy")
    assert not Path("copy/trace/held").exists()

    shutil.copy("spare", "app"), shutil.copy("spare.so", "libexchange.so")
    shutil.copytree("copy", "unkept", ignore=shutil.ignore_patterns("names"))
    assert analyze("unkept") == analyze("copy")


def test_a_machine_without_the_libraries_gives_the_same_report():
    need_root("hide directories")
    build()
    record("mpich", 2, "./app")
    settled_names()
    shutil.copytree("run", "copy")
    expected = analyze()
    delete()
    hidden = [os.path.realpath(path) for path in re.findall(r"/\S+/libmpich\.so\S*", run("ldconfig", "-p").stdout)]
    assert hidden
    script = "".join(f"mount --bind /dev/null {path}; " for path in set(hidden))
    script += "[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug; mount --bind -o ro copy copy; "
    assert json.loads(run("unshare", "--mount", "sh", "-ec", f"{script} {MPIANALYZE} copy --json -").stdout) == expected


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
def test_a_rebuild_changes_nothing_or_is_told(flags):
    build(*flags)
    record("mpich", 1, "./app")
    record("mpich", 1, "./app", output="unkept", flags=["--names", "off"])
    assert sites("unkept") == NAMED
    build(*flags, edited=True)
    assert sites() == NAMED and not complaints()
    assert source("app.c")["text"] == PROGRAM and source("app.c")["problem"] == ""
    assert all(re.fullmatch(r"\w+ at \S+\+0x\w+", site) for site in sites("unkept"))
    assert complaints("unkept") == {"rebuilt_module"}


def test_preloaded_and_relinked_programs_and_an_exported_copy():
    build()
    run("env", f"LD_PRELOAD={LIBRARY}", "./app", env={"MPIRECORD_OUTPUT": "preloaded"})
    build("-Wl,--no-as-needed", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    launch("mpich", 2, "./app", env={"MPIRECORD_OUTPUT": "relinked"})
    delete()
    run(MPIANALYZE, "export", "relinked", "--otf2", "exported")
    assert sites("preloaded") == sites("relinked") == sites("exported") == NAMED


def test_one_keeper_follows_a_job_that_is_rebuilt_while_it_runs():
    build()
    with paused_job(*launcher("mpich", 2)):
        assert len(keepers()) == 1
        shutil.rmtree("run/trace.journal/held")  # as on another file system
        build(edited=True)
    assert sites() == NAMED
    assert source("app.c")["text"] in (PROGRAM, None)


def test_names_are_kept_while_the_job_runs():
    build()
    with paused_job() as job:
        wait_until(lambda: all(text.encode() in Path("run/trace.journal/names").read_bytes()
                               for text in (PROGRAM, EXCHANGE)))
        os.kill(*keepers(), signal.SIGKILL)
        job.kill()
    shutil.rmtree("run/trace.journal/held")
    delete()
    assert sites() == NAMED


def test_the_analyzer_finishes_for_a_keeper_that_was_killed():
    build()
    with paused_job():
        os.kill(*keepers(), signal.SIGKILL)
    delete()
    with settled_names().open("ab") as names:
        names.write(b"\x7fa record that was cut short")
    assert sites() == NAMED and not Path("run/trace/held").exists()
    assert sites() == NAMED


def test_a_stuck_keeper_holds_up_neither_the_job_nor_the_removal_of_the_trace():
    build()
    with paused_job() as job:
        [keeper] = keepers()
        os.kill(keeper, signal.SIGSTOP)
    shutil.rmtree("run")
    os.kill(keeper, signal.SIGCONT)
    wait_until(lambda: not keepers())
    assert job.returncode == 0 and not Path("run").exists()


def test_the_analyzer_waits_for_a_keeper_that_is_at_work():
    build()
    with paused_job():
        [keeper] = keepers()
        with open("run/trace.journal/names") as names:
            def is_locked():
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(names, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    return fcntl.flock(names, fcntl.LOCK_UN)
                return True
            wait_until(is_locked)
        os.kill(keeper, signal.SIGSTOP)
    delete()
    shutil.rmtree("run/trace/held")
    threading.Timer(0.5, os.kill, [keeper, signal.SIGCONT]).start()
    assert sites() == NAMED


@pytest.mark.parametrize("keeper_too", [False, True])
def test_a_killed_job_is_recovered_with_its_names(keeper_too):
    build()
    with paused_job() as job:
        if keeper_too:
            os.kill(*keepers(), signal.SIGKILL)
        else:
            shutil.rmtree("run/trace.journal/held")
        job.kill()
    delete()
    assert sites() == NAMED


def test_the_keeper_of_a_large_job_that_is_killed_reads_only_some_logs():
    build()
    with paused_job() as job:
        os.kill(*keepers(), signal.SIGKILL)
        job.kill()
    [log] = Path("run/trace.journal").glob("*.defs")
    os.mkfifo(log.with_name(log.name.replace("0", "999")))  # whoever opens it waits for ever
    ours, theirs = socket.socketpair()
    ours.close()
    with theirs:
        subprocess.run(["sh", "-c", 'exec "$@" 3<&0', "sh", LIBRARY.parent / "mpirecord/mpirecord-keeper",
                        os.path.abspath("run"), "1000", str(job.pid), LIBRARY.parents[1], "own"],
                       stdin=theirs, check=True, timeout=60)
    assert EXCHANGE.encode() in Path("run/trace.journal/names").read_bytes()


def test_a_rank_that_would_adopt_the_keeper_warns():
    build()
    script = "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1); os.execv(sys.argv[1], sys.argv[1:])"
    job = run("/usr/bin/python3", "-c", script, MPIRECORD, "-o", "run", "./app")  # 36 is PR_SET_CHILD_SUBREAPER
    assert any("Names are not kept" in line and "subreaper" in line for line in recorder_lines(job))
    assert sites() == NAMED
    delete()
    assert sites() == NAMED


def test_names_are_whole_when_srun_returns():
    need_root("start Slurm")
    need_program("slurmd")
    build()
    step = shlex.join(["srun", "--mpi=pmi2", "-n", "1", str(MPIRECORD), "-o", "run", "./app"])
    run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /run && exec "$@"', "sh", TESTBED / "one-node-slurm",
        "--", "sh", "-ec", f"{step}; rm app libexchange.so; cp -r run copy", timeout=240)
    assert sites("copy") == NAMED


def test_damaged_names_are_never_believed():
    build()
    record("mpich", 1, "./app")
    assert sites() == NAMED
    names = settled_names()
    names.write_bytes(names.read_bytes().replace(b"\0exchange\0", b"\0exchanfe\0"))
    delete()
    assert "exchanfe" not in str(sites()) and complaints() == {"missing_module"}


def test_source_that_is_not_the_built_one_is_told():
    build()
    Path("exchange.c").write_text("/* edited */\n" + EXCHANGE)
    os.utime("libexchange.so", (1, 1))
    record("mpich", 1, "./app")
    assert "after the program was built" in source("exchange.c")["problem"]

    shutil.rmtree("run")
    record("mpich", 1, "./app", flags=["--names", "lines"])
    assert source("app.c")["text"] == PROGRAM and b"MPI_Finalize();" not in settled_names().read_bytes()
    os.mkdir("old")
    shutil.copy("app.c", "old")
    Path("app.c").write_text("/* edited */\n" + PROGRAM)
    assert source("app.c")["text"] is None and "has changed since the run" in source("app.c")["problem"]
    assert source("app.c", "--source-map", f"{os.getcwd()}=old")["text"] == PROGRAM


def split_debug_files(place):
    """Strips both binaries. `place` makes the path of a debug file from a build id."""
    for name in ("app", "libexchange.so"):
        debug = Path(place(re.search(r"Build ID: (\w+)", run("readelf", "-n", name).stdout)[1]))
        debug.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", name, debug)
        run("strip", name)


def test_debug_files_are_found_by_build_id():
    need_root("mount a directory of debug files")
    build()
    split_debug_files(lambda id: f"debug/.build-id/{id[:2]}/{id[2:]}.debug")
    need(Path("/usr/lib/debug").is_dir(), "libc6-dbg is not installed")
    run("unshare", "--mount", "sh", "-ec", f"""mount --bind debug /usr/lib/debug
        {MPIRECORD} -o run ./app; {MPIRECORD} -o unkept --names off ./app
        rm app libexchange.so; {MPIANALYZE} unkept --html page.html; {MPIANALYZE} run""")
    assert all(site in Path("page.html").read_text() for site in NAMED)
    assert sites() == NAMED


def test_debuginfod_is_asked_only_where_it_is_set_up():
    build()
    split_debug_files(lambda id: f"served/buildid/{id}/debuginfo")
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory="served")) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        set_up = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
                  "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache")}
        record("mpich", 1, "./app", env=set_up)
        settled_names()
        assert sites().isdisjoint(NAMED) and not asked
        assert sites(env=set_up) == NAMED
        delete()
        shutil.rmtree("cache")
        assert sites(env=set_up) == NAMED
        server.shutdown()


def test_a_python_script_is_kept_as_it_ran():
    script = "from mpi4py import MPI\n\ndef meet():\n    MPI.COMM_WORLD.Barrier()\n\nmeet()\n"
    Path("script.py").write_text(script)
    record("openmpi", 1, "/usr/bin/python3", "script.py")
    assert source("script.py")["text"] == script
    Path("script.py").write_text("# edited\n" + script)
    assert source("script.py")["text"] == script
