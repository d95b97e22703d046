"""mpianalyze and its files: no output replaces an input, and few descriptors are enough."""
import json
import os
import resource
import shutil
from pathlib import Path

import pytest

from harness import MPIANALYZE, analyze, need_program, program, record, run, settled_names

WRITERS = [["run", "--json"], ["run", "--html"], ["run", "--hdf5"], ["export", "run", "--perfetto"],
           ["predict", "run", "--json"], ["compare", "run", "run", "--json"], ["watch", "run", "--once", "--json"]]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    directory = tmp_path_factory.mktemp("job")
    shutil.copy(program("mpich", "planted"), directory / "app")
    (directory / "app.c").write_text("int main;\n")
    record("mpich", 2, directory / "app", "late_sender", output=directory / "run")
    settled_names(directory / "run")
    analyze(directory / "run")  # it would add any names that are lacking
    os.link(directory / "run/trace/1.evt", directory / "hard")
    os.symlink("run/trace.def", directory / "soft")
    return directory


@pytest.fixture
def job(recorded, monkeypatch):
    """Runs the test beside a recording, all of whose files it must leave as they are."""
    def contents():
        return {path: path.read_bytes() for path in recorded.rglob("*") if path.is_file()}

    monkeypatch.chdir(recorded)
    before = contents()
    yield
    assert contents() == before


def redirected(redirections, *words, **options):
    return run("sh", "-c", f'exec "$@" {redirections}', "sh", MPIANALYZE, *words, **options)


@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_no_output_replaces_an_input(job, command):
    for path, reason in [("run/trace.otf2", "part of the trace"), ("run/trace/0.evt", "part of the trace"),
                         ("hard", "part of the trace"), ("soft", "part of the trace"), ("app", "program"),
                         ("app.c", "source file"), ("/dev/fd/5", "not open")]:
        assert reason in run(MPIANALYZE, *command, path, status=1).stderr, path
    assert "standard output is closed" in redirected(">&-", *command, "/dev/stdout", status=1).stderr
    redirected("<&- >&- 2>&-", *command, "/dev/stderr", status=1)


def test_standard_output_is_an_output_too(job):
    assert "part of the trace" in redirected(">>run/trace.def", "run", status=1).stderr
    assert "cannot write" in redirected(">&-", "run", status=1).stderr


def test_pipes_and_earlier_results_can_be_written(job, tmp_path):
    assert json.loads(run(MPIANALYZE, "export", "run", "--perfetto", "/dev/stdout").stdout)["traceEvents"]
    (tmp_path / "old.json").write_text("old")
    redirected("<&- 2>&-", "run", "--json", tmp_path / "old.json")
    assert json.loads((tmp_path / "old.json").read_text())["ranks"] == 2


def test_more_libraries_than_descriptors_all_keep_their_names():
    need_program("mpicc.mpich")
    Path("step.c").write_text("#include <mpi.h>\nvoid step(void) { MPI_Barrier(MPI_COMM_WORLD); }\n")
    run("mpicc.mpich", "-g", "-shared", "-fPIC", "step.c", "-o", "step.so")
    libraries = [shutil.copy("step.so", f"./step{number}.so") for number in range(300)]
    record("mpich", 1, program("mpich", "libraries"), *libraries)
    run(MPIANALYZE, "run", "--json", "run.json", "--html", "run.html", "--hdf5", "run.h5",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    report = json.loads(Path("run.json").read_text())
    assert report == analyze()
    assert [name for name in report["critical_path"]["per_callsite"] if "MPI_Barrier" in name] == [
        "MPI_Barrier at step.c:2 in step"]
