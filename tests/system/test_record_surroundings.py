"""The recorder leaves the job as it was, wherever it is loaded and whatever goes wrong for it."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, LIBRARY, MPIRECORD, SOURCE, analyze, launch, launcher, need_root, program, record, run
from printed_trace import PrintedTrace, recorder_lines


def assert_whole(directory="run", barriers=6, messages=0):
    report = analyze(directory)
    assert report["complete"]
    assert report["calls"]["MPI_Barrier"]["count"] == barriers
    assert [report["messages"][key] for key in ("matched", "unmatched_sends", "unmatched_receives")] == [messages, 0, 0]
    assert sorted(path.name for path in Path(directory).iterdir()) == ["trace", "trace.def", "trace.otf2"]


@pytest.mark.parametrize("case, messages, locations", [
    ("finalize_at_exit", 0, 2), ("finalize_in_destructor", 0, 2), ("message_in_finalize", 1, 2),
    ("init_on_thread", 0, 2), ("thread_before_init", 0, 4), ("short_threads", 2000, 4),
    ("concurrent_threads", 4000, 10), ("children", 0, 2), ("finalize_in_error_handler", 0, 2),
    ("freed_then_disconnected", 1, 2), ("cancelled_thread", 0, 4), ("location_of_an_ended_thread", 0, 4)])
def test_unusual_lifetimes(mpi, case, messages, locations):
    record(mpi, 2, program(mpi, "lifetimes"), case)
    assert_whole(messages=messages)
    trace = PrintedTrace()
    trace.check_requests()
    assert len({event.location for event in trace.events}) == locations


def test_pause_that_another_thread_ends():
    record("mpich", 2, program("mpich", "lifetimes"), "resumed_by_another_thread")
    assert_whole()
    assert [(event.location, event.text) for event in PrintedTrace().of("MEASUREMENT_ON_OFF", rank=0)] == [
        (0, "Mode: OFF"), (0, "Mode: ON")]


@pytest.mark.parametrize("case", ["session_only", "session_outlives_world", "session_of_one_rank"])
def test_sessions(case):
    record("mpich", 2, program("mpich", "lifetimes"), case)
    assert_whole()


def test_signal_handlers_and_masks_are_unchanged(mpi):
    command = program(mpi, "lifetimes"), "signals"
    assert record(mpi, 2, *command).stdout == launch(mpi, 2, *command).stdout != ""


def test_preloaded_into_the_launcher_and_shells(mpi):
    words = launcher(mpi, 2) if mpi == "openmpi" else launcher(mpi, 2)[:3]
    job = run("bash", "-c", '"$@" | cat', "bash", *words, "sh", "-c", f"{program(mpi, 'lifetimes')} children; true",
              env={"LD_PRELOAD": str(LIBRARY), "MPIRECORD_OUTPUT": "my run"})
    assert job.stderr == f"mpirecord: trace written. Read it with: mpianalyze '{Path.cwd()}/my run/trace.otf2'\n"
    assert_whole("my run")
    assert [path.name for path in Path().iterdir()] == ["my run"]


@pytest.mark.parametrize("as_needed", ["--as-needed", "--no-as-needed"])
def test_relinked(mpi, as_needed):
    run(shutil.which(f"mpicc.{mpi}") or "mpicc", SOURCE / "tests/programs/die.c", f"-Wl,{as_needed}",
        f"-L{LIBRARY.parent}", "-lmpirecord", f"-Wl,-rpath,{LIBRARY.parent}", "-o", "app")
    launch(mpi, 2, "./app", "ok")
    [directory] = Path().glob("mpirecord-app-2*")
    assert_whole(directory, barriers=2)


def test_nothing_is_overwritten():
    for _ in range(3):
        record("mpich", 1, program("mpich", "die"), "ok", output="deep/run/")
    for name in ("run", "run.1", "run.2"):
        assert_whole(f"deep/{name}", barriers=1)


@pytest.mark.parametrize("command, status", [(["true"], 0), (["sh", "-c", "exit 9"], 9)])
def test_program_without_mpi_gets_one_line(command, status):
    job = run(MPIRECORD, "-o", "run", *command, status=status)
    assert job.stderr.count("\n") == 1 and "no trace" in job.stderr and "MPI_Init" in job.stderr
    assert not Path("run").exists()


def test_wrapper_script_is_not_taken_for_a_program_without_mpi(mpi):
    job = record(mpi, 2, "bash", "-c", f"{program(mpi, 'die')} ok; echo after")
    assert len(recorder_lines(job)) == 1
    assert_whole(barriers=2)


def test_unknown_mpi_is_left_alone():
    job = run(MPIRECORD, "-o", "run", BUILD / "programs/other_mpi_user", status=7)
    assert job.stdout == "0 123456789\n" * 2
    assert job.stderr.count("\n") == 1 and "no back end" in job.stderr and "libother_mpi.so" in job.stderr
    assert not Path("run").exists()


def test_wrong_usage_gets_one_line():
    for arguments, status, words in ((["--kernle", "all", "true"], 2, "--kernel"), (["-o"], 2, "needs DIR"),
                                     ([], 2, "no program"), (["./absent"], 127, "no such file")):
        job = run(MPIRECORD, *arguments, status=status)
        assert job.stderr.count("\n") == 1 and words in job.stderr


def test_misspelt_settings_are_named_with_the_nearest_and_the_job_is_recorded(mpi):
    job = record(mpi, 2, program(mpi, "die"), "ok", env={"MPIRECORD_OUPUT": "x"},
                 flags=["--KERNEL", "Sched, fault", "--sample_period", "200 MS", "--exclude", "MPI_Alreduce",
                        "--papi", "PAPI_NO_SUCH"])
    lines = recorder_lines(job)
    assert len(lines) == 5
    for wrong, right in (("MPIRECORD_OUPUT", "MPIRECORD_OUTPUT"), ("fault", "faults"),
                         ("mpi_alreduce", "MPI_Allreduce"), ("PAPI_NO_SUCH", "papi_")):
        assert any(wrong in line and right in line for line in lines), lines
    assert_whole(barriers=2)
    assert PrintedTrace().properties("SAMPLE_PERIOD")[0][1] == "200000000"
    with pytest.importorskip("otf2").reader.open("run/trace.otf2") as trace:
        [warnings] = [item.value for item in trace.definitions.location_group_properties
                      if item.name == "MPIRECORD::WARNING" and item.location_group.name == "MPI Rank 1"]
    assert "MPIRECORD_OUPUT" in warnings and "PAPI_NO_SUCH" in warnings


def test_directory_that_cannot_be_made(mpi):
    job = record(mpi, 2, program(mpi, "counted"), "100", output="/proc/absent/run")
    assert job.stdout == "done\n"
    [line] = recorder_lines(job)
    assert "no trace" in line and "/proc/absent/run" in line


def test_directory_that_is_removed_while_the_job_runs():
    script = '"$@" & until [ -s count.0 ]; do sleep 0.01; done; rm -r run; touch stop; wait $!'
    job = run("sh", "-c", script, "sh", MPIRECORD, "-o", "run", program("mpich", "counted"), 10**12)
    assert job.stdout == "done\n" and "was removed" in job.stderr


@pytest.mark.parametrize("words, status", [
    ([BUILD / "programs/mpich/die", "ok"], 0), ([BUILD / "programs/other_mpi_user"], 7),
    (["--kernal", "all", "true"], 2)], ids=["recorded", "unknown MPI", "wrong usage"])
def test_closed_stderr_raises_no_signal(words, status):
    program("mpich", "die")
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(["timeout", "60", MPIRECORD, "-o", "run", *words], stderr=writer).returncode == status
    os.close(writer)


def on_small_disk(options, script, *arguments):
    """Runs a shell script in a mount namespace that has a tmpfs at ./disk."""
    need_root("mount a file system")
    Path("disk").mkdir()
    return run("unshare", "--mount", "sh", "-ec", f"mount -t tmpfs -o {options} tmpfs disk; {script}", "sh", *arguments)


def test_read_only_directory(mpi):
    job = on_small_disk("ro", '"$@"', *launcher(mpi, 2), MPIRECORD, "-o", "disk", program(mpi, "counted"), "100")
    assert job.stdout == "done\n"
    [line] = recorder_lines(job)
    assert "Read-only" in line


@pytest.mark.parametrize("size", ["3m", "600k"])
def test_full_disk_keeps_what_was_written(mpi, size):
    job = on_small_disk(f"size={size}", f'"$@"; {BUILD}/bin/mpianalyze disk --json report.json >text; cp -r disk run',
                        *launcher(mpi, 2), MPIRECORD, "-o", "disk", "--max-size", "off", program(mpi, "counted"),
                        "100000")
    assert job.stdout == "done\n"
    warning, closing = recorder_lines(job)
    assert "No space left" in warning and "mpianalyze" in closing
    report = analyze()
    assert not report["complete"] and '"complete": false' in Path("report.json").read_text()
    assert any("No space left" in anomaly["message"] for anomaly in report["anomalies"])
    assert size == "600k" or report["calls"]["MPI_Sendrecv_replace"]["count"] > 1000
    PrintedTrace()


def test_job_that_starts_on_a_full_disk_is_not_said_to_be_killed(mpi):
    on_small_disk("size=64k", '"$@"; cp -r disk/run run', *launcher(mpi, 2), MPIRECORD, "-o", "disk/run",
                  "--max-size", "off", program(mpi, "die"), "ok")
    # One rank may fill the disk before the other has written anything.
    wrote = {int(log.stem) for log in Path("run/trace.journal").glob("*.defs") if log.stat().st_size > 0}
    endings = {rank: group["how"] for group in analyze()["endings"] for rank in group["ranks"]}
    assert wrote and endings == {rank: "unknown" if rank in wrote else "missing" for rank in (0, 1)}
    assert "killed" not in run(BUILD / "bin/mpianalyze", "run").stdout


@pytest.mark.parametrize("file", ["/1.0.events", "/trace/1.def", "/trace.def", "/trace.otf2"])
def test_journals_stay_if_a_file_fails_to_close(file):
    job = launch("openmpi", 2, "env", f"LD_PRELOAD={BUILD}/programs/failing_close.so", f"FAILING_FILE={file}",
                 MPIRECORD, "-o", "run", program("openmpi", "counted"), "100")
    assert job.stdout == "done\n" and "quota" in job.stderr.lower() and "trace written" not in job.stderr
    assert os.listdir("run/trace.journal") and not Path("run/trace.otf2").exists()
    assert analyze()["messages"]["matched"] == 200


def test_file_size_limit_raises_no_signal():
    job = run("prlimit", "--fsize=8000000", MPIRECORD, "-o", "run", program("mpich", "counted"), "400000",
              env={"UCX_TLS": "self"})
    assert job.stdout == "done\n" and "File too large" in job.stderr
    assert analyze()["calls"]["MPI_Sendrecv_replace"]["count"] > 100_000
