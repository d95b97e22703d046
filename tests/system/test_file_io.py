"""File I/O is recorded as the kernel sees it, changes nothing in the program, and is explained in the report."""
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import (MPIANALYZE, MPIRECORD, SOURCE, analyze, compiler, first_screen, launch, need, need_program,
                     program, record, run)

TICKETS = SOURCE / "share/examples/cases"
TRANSFERS = "read,pread64,readv,preadv,preadv2,write,pwrite64,writev,pwritev,pwritev2"
STRACE = ["strace", "--seccomp-bpf", "-ff", "-y", "-s0", "-o", "seen", "-e", f"trace={TRANSFERS}"]


def files_here(report=None):
    here = f"{Path.cwd()}/"
    return {one["path"].removeprefix(here): one for one in (report or analyze())["io"]["files"]
            if one["path"].startswith(here)}


def moved(files):
    return {name: (one["bytes_read"], one["bytes_written"]) for name, one in files.items()
            if one["bytes_read"] or one["bytes_written"]}


def assert_same_bytes_as_strace(*expected):
    """For the files below the working directory, apart from the recording."""
    read, written = Counter(), Counter()
    call = re.compile(rf"^(\w+)\(\d+<{re.escape(str(Path.cwd()))}/(?!run/|\.)(.*?)>.* = ([1-9]\d*)$", re.M)
    for log in Path().glob("seen.*"):
        for function, name, size in call.findall(log.read_text()):
            (read if "read" in function else written)[name] += int(size)
    seen = {name: (read[name], written[name]) for name in read | written}
    assert seen.keys() >= set(expected)
    assert moved(files_here()) == seen


def record_case(case, mpi="openmpi", ranks=1, **options):
    record(mpi, ranks, program(mpi, "files"), case, **options)
    return analyze()


def file_findings(report):
    return [one for one in report["findings"] if one["kind"] == "file_io"]


def test_every_form_of_call_counts_for_its_file(mpi):
    files = files_here(record_case("forms", mpi))
    assert moved(files) == {"plain": (750, 609), "copy": (0, 470), "folder/text": (200000, 200000),
                            "folder/wide": (0, 7)}
    assert (files["plain"]["opens"], files["plain"]["reads"], files["plain"]["writes"]) == (1, 6, 7)
    assert files["folder/text"]["writes"] < 100  # for 100,000 calls of fprintf
    assert "renamed" in files
    assert run("otf2-print", "-Werror", "--silent", "run/trace.otf2").stderr == ""


def test_io_off_records_none():
    assert record_case("forms", flags=["--io", "off"])["io"]["files"] == []
    assert "no file I/O" in run(MPIANALYZE, "predict", "run", "--without-io").stderr


def test_errors_and_errno_stay():
    files = files_here(record_case("errors"))
    assert moved(files) == {"plain": (0, 3)}
    assert (files["missing"]["opens"], files["missing"]["lookups"]) == (0, 1)


def test_a_signal_handler_may_write_whatever_it_interrupts():
    assert moved(files_here(record_case("handlers"))) == {name: (0, os.path.getsize(name))
                                                          for name in ("main", "handler")}


def test_a_call_may_be_cancelled_or_left_by_longjmp():
    report = record_case("interruptions")
    assert moved(files_here(report)) == {"after": (0, 11)}
    assert report["complete"] and report["calls"]["MPI_Barrier"]["count"] == 2
    assert "stray_leaves" not in [one["kind"] for one in report["anomalies"]]


def test_a_handler_may_jump_out_of_the_recorder():
    report = record_case("jumps")
    assert moved(files_here(report)) == {"after": (0, 11)}
    assert report["complete"] and report["calls"]["MPI_Barrier"]["count"] == 2


def test_the_programs_own_functions_pointers_and_allocator_stay_its_own():
    run("cc", "-shared", "-fPIC", SOURCE / "tests/programs/namesakes.c", "-o", "namesakes.so")
    record("openmpi", 1, "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD ./namesakes.so" exec "$0" namesakes',
           program("openmpi", "files"))
    assert moved(files_here()) == {"halved": (0, 5), "figures": (0, os.path.getsize("figures"))}


def test_children_leave_the_parents_records_alone():
    assert moved(files_here(record_case("children"))) == {"parent": (0, 30)}
    assert os.path.getsize("other") == 3000


def test_paths_past_the_limit_are_summed_by_folder():
    report = record_case("many_paths")
    assert report["io"]["lookups"] == 40000 and report["io"]["file_count"] < 33000
    assert files_here(report)["*"]["lookups"] > 7000
    assert any("summed by folder" in one["message"] for one in report["anomalies"])


def test_calls_before_mpi_init_are_summed(mpi):
    report = record_case("early", mpi)
    assert [(one["writes"], one["bytes_written"]) for one in files_here(report).values()] == [(6, 57)]
    assert report["io"]["before_init"]["bytes_written"] == 50


@pytest.mark.parametrize("case, words", [
    ("one_rank", "Rank 0 writes 400 MiB to result, in 400 requests of 1.00 MiB"),
    ("small_requests", "in 80,000 requests of 24 B"),
    ("opens", "result.0 and result.1 10,000 times each, to write 24 B"),
    ("lookups", "for result 40,000 times each, with stat"),
    ("syncs", "fsync on result.0 and result.1 200 times each"),
    ("same_file", "64.0 MiB of result each"),
    ("conversion", "formatting numbers")])
def test_a_finding_names_the_file_the_request_and_the_caller(case, words):
    with open("result" if case == "same_file" else "unused", "w") as file:
        file.truncate(64 << 20)
    report = record_case(case, ranks=2)
    need(report["stacks"]["samples"] or case != "conversion", "needs CPU samples")
    top = file_findings(report)[0]
    assert top["variant"] == case and words in top["message"]
    assert top["path"].startswith(f"{Path.cwd()}/result")
    assert case in [frame["function"] for frame in top["stack"]] and "files.c:" in top["where"]
    assert not report["healthy"] and "slow_io" not in [one["kind"] for one in report["findings"]]


def test_ranks_that_read_their_own_parts_do_not_read_the_same_file():
    with open("result", "w") as file:
        file.truncate(64 << 20)
    report = record_case("own_part", ranks=2)
    assert moved(files_here(report)) == {"result": (64 << 20, 0)}
    assert "same_file" not in [one.get("variant") for one in report["findings"]]


def test_mpi_io_counts_once_and_as_file_io(mpi):
    report = record_case("mpi_io", mpi, 2)
    assert moved(files_here(report)) == {"result": (48, 480000)}
    assert report["time"]["file_io"] > report["calls"]["MPI_File_write_at"]["time"] * 0.99
    top = file_findings(report)[0]
    assert top["path"] == f"{Path.cwd()}/result" and "requests of 24 B" in top["message"]
    assert "MPI_File_write_at at files.c" in top["where"] and "_all" in top["advice"]

    prediction = json.loads(run(MPIANALYZE, "predict", "run", "--without-io", "--json", "-").stdout)
    assert prediction["saved_work"] == pytest.approx(report["time"]["file_io"], rel=0.05)
    assert prediction["predicted"] < prediction["measured"]
    shared = launch("openmpi", 2, MPIANALYZE, "run", "--json", "-", "--distributed")
    assert json.loads(shared.stdout) == report


def test_lammps_with_a_dump():
    need_program("lmp")
    Path("in.dump").write_text((TICKETS / "in.dump").read_text().replace("run 250", "run 25"))
    record("openmpi", 2, *STRACE, "lmp", "-in", "in.dump")
    assert_same_bytes_as_strace("traj.lammpstrj", "log.lammps", "in.dump")
    need(analyze()["stacks"]["samples"], "needs CPU samples")
    # In so short a run, one sample beside Dump::write gives the hot spot its caller's name. The finding has the call's.
    hot_spots, findings = first_screen().split("Most worth fixing")
    assert re.search(r"(Dump|Output)::write.*formatting numbers.* writes [\d.]+ MiB to traj.lammpstrj", hot_spots)
    assert re.search(r"Writing a file, [^:]*: LAMMPS_NS::Dump::write .* MiB to traj.lammpstrj", findings)


def test_fortran(mpi):
    run(compiler(mpi, "mpifort"), "-O1", "-g", SOURCE / "tests/programs/files.f90", "-o", "files")
    record(mpi, 2, *STRACE, "./files")
    assert_same_bytes_as_strace("text.0", "binary.1", "direct.0")


def test_h5py():
    need(run(sys.executable, "-c", "import mpi4py, h5py", status=None).returncode == 0, "needs mpi4py and h5py")
    record("openmpi", 1, *STRACE, sys.executable, "-c", """
open("before", "w").write("MPI has not been loaded")
import h5py, numpy
from mpi4py import MPI
with h5py.File("data.h5", "w") as file:
    file.create_dataset("x", data=numpy.ones((300, 300)), chunks=(50, 50))
with h5py.File("data.h5") as file:
    assert file["x"][:100].sum() == 30000
""")
    assert_same_bytes_as_strace("data.h5", "before")


def test_dbench():
    need_program("dbench")
    # dbench repeats its script until the time is up, and is held to a slow pace for strace's sake.
    run(*STRACE, MPIRECORD, "--processes", "-o", "run", "dbench", "-t", "1", "-R", "10", "-D", ".", "2")
    assert_same_bytes_as_strace("clients/client0/filler.000", "clients/client1/filler.000")


def test_python_that_opens_a_file_for_each_line():
    need(run(sys.executable, "-c", "import mpi4py, numpy", status=None).returncode == 0, "needs mpi4py and NumPy")
    record("openmpi", 2, sys.executable, TICKETS / "tracks.py")
    assert re.search(r"log_tracer \(tracks.py:9\) Ranks 0-1 open tracks.0.csv and tracks.1.csv 20,000 times each, "
                     "to write 17 B", first_screen())


def file_finding(report):
    return next(finding for finding in report["findings"] if finding["kind"] == "file_io")


def test_a_gain_is_not_shared_with_processes_that_have_come_and_gone():
    writer = "dd if=/dev/zero of=out bs=1 count=300000 status=none"
    run(MPIRECORD, "--processes", "-o", "run", "sh", "-c", f"for n in 1 2 3 4 5 6 7 8; do /bin/true; done; {writer}; :")
    report = analyze()
    finding = file_finding(report)
    assert finding["variant"] == "small_requests"
    assert 0.4 * files_here(report)["out"]["time"] < finding["gain"] < report["critical_path"]["length"]


def test_sleep_beside_formatting_is_not_the_files_cost():
    Path("nap.c").write_text(r"""
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
    MPI_Init(NULL, NULL);
    FILE* file = fopen("out", "w");
    for (int line = 0; line < 1000000; ++line) fprintf(file, "%g\n", line * 0.37);
    usleep(1000000);
    fclose(file);
    return MPI_Finalize();
}""")
    run(compiler("openmpi", "mpicc"), "-g", "nap.c", "-o", "nap")
    record("openmpi", 1, "./nap")
    report = analyze()
    need(report["stacks"]["samples"], "needs CPU samples")
    assert 0.02 < file_finding(report)["gain"] < report["critical_path"]["length"] - 0.9


def test_pythons_imports_are_not_taken_for_its_data():
    Path("script.py").write_text("import pandas")
    run(MPIRECORD, "--processes", "-o", "run", sys.executable, "script.py")
    findings = file_findings(analyze())
    [imports] = [finding for finding in findings if finding["variant"] == "imports"]
    assert re.search(r"makes [\d,]{5,} calls on files", imports["message"]) and "script.py:1" in imports["where"]
    assert not [finding for finding in findings if ".pyc" in finding["message"]]


def test_a_compressor_is_told_to_compress_faster():
    need_program("xz")
    Path("input").write_bytes(os.urandom(1 << 20).hex().encode())
    run(MPIRECORD, "--processes", "-o", "run", "sh", "-c", "cat input | xz -6 >output")
    advice = file_finding(analyze())["advice"]
    assert "lower level of compression" in advice and "MPI-IO" not in advice


def test_hdf5s_work_is_for_its_own_file_and_not_for_the_imports():
    need(run(sys.executable, "-c", "import mpi4py, h5py", status=None).returncode == 0, "needs mpi4py and h5py")
    Path("rows.py").write_text("""
from mpi4py import MPI
import h5py, numpy
with h5py.File("rows.h5", "w") as file:
    rows = file.create_dataset("x", (1000, 400), chunks=(1000, 400), compression="gzip")
    for row in range(60):
        rows[row] = numpy.random.rand(400)
""")
    record("openmpi", 1, sys.executable, "rows.py")
    finding = file_finding(analyze())
    assert finding["path"].endswith("/rows.h5") and "HDF5's own work" in finding["message"]
    assert "whole chunks" in finding["advice"]


def test_the_records_of_score_p():
    """Its regions have no call sites, those of POSIX nest in MPI-IO's, and a failed call has an undefined size."""
    otf2 = pytest.importorskip("otf2")
    Role, Mode, Paradigm = otf2.RegionRole, otf2.IoOperationMode, otf2.Paradigm
    with otf2.writer.open("run", timer_resolution=1000) as trace:
        define = trace.definitions
        node = define.system_tree_node("node")
        events = trace.event_writer("thread", group=define.location_group("rank", system_tree_parent=node))

        def handle(paradigm, path, parent=None):
            kind = define.io_paradigm(paradigm, paradigm, otf2.IoParadigmClass.SERIAL, otf2.IoParadigmFlag.NONE)
            return define.io_handle("", define.io_regular_file(path, node) if path else None, kind,
                                    otf2.IoHandleFlag.NONE, None, parent)

        def call(name, file, mode, size, begin, end, inside=lambda: None):
            region = define.region(name, region_role=Role.FILE_IO,
                                   paradigm=Paradigm.MPI if name.startswith("MPI") else Paradigm.NONE)
            events.enter(begin, region)
            events.io_operation_begin(begin, file, mode, otf2.IoOperationFlag.NONE, 4096, 1)
            inside()
            events.io_operation_complete(end, file, size, 1)
            events.leave(end, region)

        text, shared = handle("ISOC", "/data/text"), handle("MPI-IO", "/data/shared")
        main = define.region("dump", paradigm=Paradigm.COMPILER)
        events.enter(0, main)
        call("fwrite", text, Mode.WRITE, 4000, 100, 700)
        call("fflush", text, Mode.FLUSH, 2**64 - 1, 700, 710)
        call("fread", text, Mode.READ, 2**64 - 1, 710, 720)
        call("write", handle("POSIX", None), Mode.WRITE, 5, 720, 730)
        call("MPI_File_write", shared, Mode.WRITE, 4096, 800, 900,
             lambda: call("pwrite", handle("POSIX", "/data/shared", shared), Mode.WRITE, 4096, 810, 890))
        events.leave(1000, main)
    report = analyze()
    assert [(one["path"], one["bytes_written"], one["bytes_read"], one["syncs"], round(one["time"], 6))
            for one in report["io"]["files"]] == [("/data/text", 4000, 0, 0, 0.62), ("/data/shared", 4096, 0, 0, 0.1)]
    assert report["time"]["file_io"] == pytest.approx(0.73)
    assert (report["findings"][0]["path"], report["findings"][0]["where"]) == ("/data/text", "fwrite in dump")
