"""What the program sees of MPI's functions, and where its code is, however libraries are loaded."""
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import LIBRARY, MPIRECORD, SOURCE, analyze, compiler, launch, need_program, program, record, run
from printed_trace import PrintedTrace

PROGRAMS = SOURCE / "tests/programs"


def library_of(mpi):
    return re.search(r"=> (\S*/libmpi(?:ch)?\.so\S*)", run("ldd", program(mpi, "die")).stdout)[1]


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_linked_program_finds_the_same_functions(mpi, binding):
    run("cc", PROGRAMS / "lookups.c", f"-Wl,--no-as-needed,-z,{binding}", library_of(mpi), "-ldl", "-o", "app")
    plain = run("./app").stdout
    assert "MPI_Init: weak 1 default 1" in plain and "weak 0 default 0" in plain
    assert run(MPIRECORD, "./app").stdout == plain


@pytest.mark.parametrize("scope", ["local", "global"])
def test_library_that_is_used_through_its_handle(mpi, scope):
    run("cc", PROGRAMS / "lookups.c", "-ldl", "-o", "app")
    command = "./app", library_of(mpi), scope
    plain = run(*command).stdout
    assert "start MPI_Init: weak 0 default 0" in plain
    assert run(MPIRECORD, "-o", "run", *command).stdout == plain
    report = analyze()
    assert report["complete"] and report["calls"]["MPI_Barrier"]["count"] == 10


@pytest.mark.parametrize("flags", [["-no-pie", "-fno-pic"], ["-fno-plt"], ["-pg"], ["-Wl,--hash-style=sysv"]])
def test_ways_of_linking(mpi, flags):
    run(compiler(mpi), PROGRAMS / "die.c", *flags, "-o", "app")
    record(mpi, 2, "./app", "ok")
    assert analyze()["calls"]["MPI_Allreduce"]["count"] == 4000


@pytest.mark.parametrize("order", ["{tool}:{ours}", "{ours}:{tool}"])
def test_another_tool_keeps_its_turn(order):
    run(compiler("openmpi"), "-shared", "-fPIC", PROGRAMS / "other_tool.c", "-o", "tool.so")
    preload = order.format(tool=Path("tool.so").resolve(), ours=LIBRARY)
    job = launch("openmpi", 1, "env", f"LD_PRELOAD={preload}", "MPIRECORD_OUTPUT=run", "LD_BIND_NOW=1",
                 program("openmpi", "die"), "ok")
    assert job.stdout.endswith("tool saw 1\n") and analyze()["calls"]["MPI_Barrier"]["count"] == 1


@pytest.mark.parametrize("flags", [[], ["-finstrument-functions"]], ids=["plain", "instrumented"])
def test_addresses_belong_to_the_library_that_held_them_at_the_time(mpi, flags):
    for stage, seconds in (("mesh", 0.05), ("solve", 0.15)):
        run(compiler(mpi), "-g", "-O1", "-shared", "-fPIC", *flags, f"-DSTAGE={stage}", f"-DSECONDS={seconds}",
            PROGRAMS / "reloaded.c", "-o", f"{stage}.so")
    run(compiler(mpi), PROGRAMS / "reloaded.c", "-ldl", "-o", "app")
    first, second = record(mpi, 2, "./app", "mesh", "solve", flags=["--sample-period", "1ms"]).stdout.split()
    assert int(first, 16) >> 12 == int(second, 16) >> 12
    trace = PrintedTrace()
    places = [(event.kind, name) for event in trace.of("ENTER", "PARAMETER_STRING", rank=1)
              for name in re.findall(r"/(\w+)\.so\+", event.text)
              if name in ("mesh", "solve") and "fault" not in event.text]
    assert [name for kind, name in places if kind == "ENTER"] == ["mesh", "solve"]
    samples = Counter(name for kind, name in places if kind != "ENTER")
    assert 25 < samples["mesh"] < 75 < samples["solve"]
    assert not flags or trace.entered(rank=1)["mesh"] == trace.entered(rank=1)["solve"] == 1


@pytest.mark.parametrize("cxx, arguments", [("clang++", []), ("clang++", ["jump"]), ("g++", ["jump"])])
def test_functions_that_were_unwound_are_left(cxx, arguments):
    need_program(cxx)
    run(compiler("openmpi", "mpicxx"), "-DOMPI_SKIP_MPICXX", "-O2", "-finstrument-functions", PROGRAMS / "unwound.cpp",
        "-o", "app", env={"OMPI_CXX": cxx})
    record("openmpi", 1, "./app", *arguments)
    assert PrintedTrace().entered()["check()"] == 250
    regions = analyze()["critical_path"]["per_region"]
    assert regions["solve"] > 0.64 and regions["check"] + regions["parse"] < 0.2


def test_functions_that_were_unwound_by_a_runtime_inside_the_program_are_left_at_the_next_event():
    need_program("clang++")
    run(compiler("openmpi", "mpicxx"), "-DOMPI_SKIP_MPICXX", "-O2", "-finstrument-functions", "-static-libstdc++",
        PROGRAMS / "unwound.cpp", "-o", "app", env={"OMPI_CXX": "clang++"})
    record("openmpi", 1, "./app", flags=["--kernel", "none"])
    regions = analyze()["critical_path"]["per_region"]
    assert regions["solve"] > 0.64 and regions.get("check", 0) + regions.get("parse", 0) < 0.2


@pytest.mark.parametrize("case", ["coroutine", "list_modules", "fork_with_lock"])
def test_instrumented_code_in_awkward_places(case):
    run(compiler("mpich"), "-finstrument-functions", PROGRAMS / "awkward.c", "-pthread", "-o", "app")
    record("mpich", 1, "./app", case, flags=["--sample-period", "100us"], timeout=60)
    left = [event.region for event in PrintedTrace().of("LEAVE") if event.location == 0]
    assert left.index("MPI_Barrier") < left.index("main")


def test_function_that_gets_hot_after_many_addresses_were_sampled():
    run(compiler("mpich"), "-g", PROGRAMS / "late_hot_function.c", "-o", "app")
    record("mpich", 1, "./app", flags=["--sample-period", "50us"])
    assert run("otf2-print", "-G", "run/trace.otf2").stdout.count("/app+0x") > 16384
    functions = analyze()["critical_path"]["per_function"]
    assert functions["solve"] > 0.15 and functions.get("[?]", 0) < 0.02
