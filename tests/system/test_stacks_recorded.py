"""The call stacks that the recorder writes, as OTF2's own readers see them."""
import functools
import platform
import re
import shutil
import sys
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from harness import BUILD, MPIANALYZE, SOURCE, analyze, compiler, launcher, need, need_program, program, record, run
from printed_trace import PrintedTrace, recorder_lines
from users import OWNER, as_user, public_prefix

OFTEN = ["--sample-period", "1ms"]
TRUNCATED = "[truncated]"
RECORDER = "(recorder)"
CODE_ADDRESS = re.compile(r"(.*)\+0x(\w+)#\w*")

# `frames` are names, outermost first. A sample's end with the sampled function.
Stack = namedtuple("Stack", "frames event")


@functools.cache
def functions_of(binary):
    symbols = re.findall(r"^(\w+) (\w+) [tT] (\w+)", run("nm", "--print-size", binary).stdout, re.M)
    return [(range(int(start, 16), int(start, 16) + int(size, 16)), name) for start, size, name in symbols]


class Stacks:
    """Code in the `named` modules is named by its function, and other code by its module, in angle brackets."""

    def __init__(self, named=None, directory="run"):
        self.named = named or {}
        self.trace = PrintedTrace(directory)
        text = run("otf2-print", "-G", self.trace.anchor).stdout
        contexts = re.findall(r'^CALLING_CONTEXT +(\d+) +Region: "(.*?)".*Parent: (?:UNDEFINED|.*<(\d+)>)$', text, re.M)
        self.addresses = dict(re.findall(r'<(\d+)>, Name: "CODE_ADDRESS" <\d+>, Type: STRING, Value: "(.*)"', text))
        self.chains = {"": ()}
        for number, region, parent in contexts:
            name = self.name(self.addresses[number]) if number in self.addresses else region
            self.chains[number] = (*self.chains[parent], name)
        self.calls = [Stack(self.chains[self.context(event)], event) for event in self.trace.of("ENTER")
                      if event.region.startswith("MPI_")]
        self.samples = [
            Stack((*self.chains[self.context(event)], self.name(re.search('Value: "(.*?)"', event.text)[1])), event)
            for event in self.trace.of("PARAMETER_STRING") if '"kernel:sample"' in event.text]

    @staticmethod
    def context(event):
        found = re.search(r'"CALL_STACK" <\d+>; CALLING_CONTEXT; .*?<(\d+)>', event.text)
        return found[1] if found else ""

    def name(self, code_address):
        path, address = CODE_ADDRESS.fullmatch(code_address).groups()
        module = Path(path).name
        functions = functions_of(self.named[module]) if module in self.named else []
        return next((name for extent, name in functions if int(address, 16) in extent), f"<{module}>")

    def barriers(self):
        return Counter(own_part(call) for call in self.calls if call.event.region == "MPI_Barrier")

    def sampled_in(self, function):
        return Counter(own_part(sample) for sample in self.samples if sample.frames[-1] == function)

    def share_complete(self):
        """Of the program's samples."""
        stacks = [frames for frames, _ in self.samples if frames[0] != RECORDER]
        return sum(len(frames) > 1 and frames[0] != TRUNCATED for frames in stacks) / len(stacks)


def own_part(stack):
    return " ".join(name for name in stack.frames if name[0] != "<" and name not in ("_start", "run_case"))


def record_cases(mpi, *cases, flags=OFTEN, **options):
    """From a stripped copy of the program."""
    run("strip", "-o", "app", program(mpi, "stacks"))
    record(mpi, 1, "./app", *cases, flags=flags, **options)
    return Stacks({"app": program(mpi, "stacks")})


def assert_stacks(stacks, expected):
    """`expected` has the number of calls of `work` through each chain of callers."""
    assert stacks.barriers() == {f"{callers} work".strip(): count for callers, count in expected.items()}
    assert set(stacks.sampled_in("compute")) == {f"{callers} work compute".strip() for callers in expected}


def test_callers_of_one_wrapper_are_told_apart(mpi):
    stacks = record_cases(mpi, "wrapped")
    assert_stacks(stacks, {"main wrapped left short_work": 4, "main wrapped right short_work": 8})
    for frames, event in stacks.calls:
        assert frames[0] == "_start" and not any("mpirecord" in name for name in frames)
        assert f'STRING; "{stacks.addresses[stacks.context(event)]}"' in event.text, "the innermost is the call site"
    with pytest.importorskip("otf2").reader.open("run/trace.otf2") as trace:
        attribute = next(each for each in trace.definitions.attributes if each.name == "CALL_STACK")
        contexts = [event.attributes[attribute] for _, event in trace.events if attribute in (event.attributes or {})]
        assert len(contexts) == len(stacks.calls) + len(stacks.samples)
        assert contexts[0].region.name == "app" and contexts[0].parent.region.name.startswith("libc")


@pytest.mark.parametrize("case, expected", [
    ("varying", {f"main varying {share}_share outer_array inner_array short_work": 4 for share in ("small", "large")}),
    ("realigned", {"main realigned aligned_array short_work": 8}),
    ("signalled", {"main signalled handler": 2}),
    ("threads", {"thread_start": 4}),
    ("coroutines", {"short_work": 8})])
def test_awkward_frames(case, expected):
    assert_stacks(record_cases("openmpi", case), expected)


@pytest.mark.parametrize("case, expected", [
    ("large", {"main large large_frame": 1, "main large left large_frame": 1}),
    ("on_signal_stack", {"main on_signal_stack handler": 2})])
def test_stacks_are_completed_past_the_kernels_copy(case, expected):
    stacks = record_cases("openmpi", case)
    assert stacks.barriers() == {f"{callers} work": count for callers, count in expected.items()}
    # The last samples of a call may be read when the thread has gone on.
    sampled = stacks.sampled_in("compute")
    assert all(sampled[f"{callers} work compute"] > 0.5 * sampled.total() / len(expected) for callers in expected)


def test_stubs_and_the_vdso():
    stacks = record_cases("openmpi", "clocks")
    in_vdso = [own_part(sample) for sample in stacks.samples if "vdso" in sample.frames[-1]]
    assert in_vdso.count("main clocks") > 10 and stacks.share_complete() > 0.98


def test_code_without_a_true_unwind_table():
    need(platform.machine() == "x86_64", "the program's assembly is for x86-64")
    stacks = record_cases("openmpi", "assembly", "generated", "false_table", flags=["--sample-period", "2ms"])
    assert_stacks(stacks, {"main assembly without_table short_work": 8, "main generated short_work": 8,
                           "main false_table with_false_table short_work": 8})
    # The search for a return address may give up, but it may not find a wrong one.
    in_kernel = Counter(frames[-3:] for frames, _ in stacks.samples if frames[-1] == "blas_kernel")
    right, cut = ("assembly", "blas_driver", "blas_kernel"), (TRUNCATED, "blas_kernel")
    assert set(in_kernel) <= {right, cut} and in_kernel[right] > 5 * in_kernel[cut]


def test_deep_recursion_keeps_its_innermost_frames():
    stacks = record_cases("openmpi", "deep")
    assert stacks.barriers() == {"main deep" + " descend" * 101 + " work": 1, TRUNCATED + " descend" * 511 + " work": 1}
    assert set(stacks.sampled_in("compute")) == {"main deep" + " descend" * 101 + " work compute",
                                                 TRUNCATED + " descend" * 510 + " work compute"}


def test_a_recursive_search_does_not_fill_the_tables():
    stacks = record_cases("openmpi", "search", "wrapped", flags=[])
    barriers = stacks.barriers()
    assert len(stacks.chains) < 20000 and "recursive calls" in stacks.trace.properties("WARNING")[0][1]
    assert sum(count for chain, count in barriers.items() if chain.startswith("main search branch")) == 2**13
    assert barriers["main wrapped right short_work work"] == 8


def test_new_stacks_get_only_their_site_once_unwinding_takes_too_long():
    stacks = record_cases("openmpi", "deep_search", flags=["--stacks", "calls"])
    calls = [call for call in stacks.calls if call.event.region == "MPI_Barrier"]
    assert own_part(calls[0]).startswith("main deep_search search_below")
    assert own_part(calls[-1]) == "main deep_search work", "later stacks are whole again"
    cut = [event for frames, event in calls if frames == (TRUNCATED, "branch")]
    assert cut and f'STRING; "{stacks.addresses[stacks.context(cut[0])]}"' in cut[0].text
    [count] = re.findall(r"so (\d+) or more of a rank's MPI calls", str(stacks.trace.properties("WARNING")))
    assert int(count) / 2 < len(cut) < 10 * int(count)


def test_polls_count_for_their_own_stack():
    stacks = record_cases("openmpi", "polls")
    leaves = [event for event in stacks.trace.of("LEAVE") if event.region == "MPI_Iprobe"]
    enters = [call for call in stacks.calls if call.event.region == "MPI_Iprobe"]
    counts, times = Counter(), Counter()
    for enter, leave in zip(enters, leaves):
        counts[own_part(enter)] += leave.number("CALL_COUNT")
        times[own_part(enter)] += leave.number("CALL_TIME")
    assert counts == {"main polls left poll_often": 50000, "main polls right poll_often": 100000}
    assert all(times.values()) and len(enters) < 1000


def test_killed_job_keeps_its_stacks():
    shutil.copy(program("openmpi", "stacks"), "app")
    record("openmpi", 1, "./app", "killed", flags=OFTEN, status=None)
    run(MPIANALYZE, "run", status=None)
    stacks = Stacks({"app": program("openmpi", "stacks")})
    assert stacks.barriers() == {"main killed work": 1, "main killed left short_work work": 1}
    assert stacks.sampled_in("compute")["main killed work compute"] > 5


@pytest.mark.parametrize("where, calls, samples", [("calls", True, False), ("samples", False, True),
                                                   ("none", False, False), ("Calls, samples", True, True)])
def test_option(where, calls, samples):
    stacks = record_cases("mpich", "wrapped", flags=[*OFTEN, "--stacks", where])
    assert {len(call.frames) > 0 for call in stacks.calls} == {calls}
    assert {len(sample.frames) > 1 for sample in stacks.samples} == {samples}


def test_option_that_is_not_understood():
    job = record("mpich", 1, program("mpich", "stacks"), flags=["--stacks", "deep"])
    assert any("--stacks" in line and "samples, calls" in line for line in recorder_lines(job))
    assert all(call.frames for call in Stacks().calls)


@pytest.mark.parametrize("binding", [0, 2])
def test_fortran_stacks_start_at_the_programs_call(mpi, binding):
    run(compiler(mpi, "mpif90"), "-O2", f"-DBINDING={binding}", SOURCE / "tests/programs/bindings.F90", "-o", "app")
    record(mpi, 2, "./app")
    stacks = Stacks({"app": Path("app").resolve()})
    assert len(stacks.calls) > 20
    for frames, event in stacks.calls:
        assert frames[0] == "_start" and frames[-1] in ("MAIN__", "main")
        assert f'STRING; "{stacks.addresses[stacks.context(event)]}"' in event.text


def test_libraries_that_take_each_others_place():
    source = SOURCE / "tests/programs/reloaded.c"
    for stage in ("first", "second"):
        run(compiler("openmpi"), "-O1", "-shared", "-fPIC", f"-DSTAGE={stage}", "-DSECONDS=0.05", source,
            "-o", f"{stage}.so")
    run(compiler("openmpi"), source, "-ldl", "-o", "app")
    record("openmpi", 2, "./app", "first", "second", flags=OFTEN)
    stacks = Stacks({name: Path(name).resolve() for name in ("app", "first.so", "second.so")})
    assert stacks.barriers() == {"main first": 2, "main second": 2}
    assert [set(stacks.sampled_in(stage)) for stage in ("first", "second")] == [{"main first"}, {"main second"}]


def test_ordinary_user_who_may_lock_little_memory():
    with public_prefix("programs/mpich/stacks") as prefix:
        app, output = prefix / "programs/mpich/stacks", prefix / "work/run"
        words = [word.replace(str(BUILD), str(prefix)) for word in launcher("mpich", 1)]
        run("prlimit", "--memlock=65536", *as_user(OWNER), *words, prefix / "bin/mpirecord", "-o", output, app,
            "wrapped", "realigned", cwd=prefix / "work")
        stacks = Stacks({"stacks": program("mpich", "stacks")}, output)
        assert stacks.trace.properties("KERNEL") == [(0, "sched,faults,samples")]
    assert stacks.sampled_in("compute").total() > 10 and set(stacks.sampled_in("compute")) <= {
        "main wrapped left short_work work compute", "main wrapped right short_work work compute",
        "main realigned aligned_array short_work work compute"}


NUMPY = """
from mpi4py import MPI
import numpy, time
a = numpy.random.rand(200, 200)
while time.process_time() < 0.8:
    a @ a, numpy.linalg.solve(a, a), numpy.sort(a), numpy.fft.fft(a), numpy.exp(a).sum()
"""


@pytest.mark.parametrize("application", ["lammps", "xdlu", "numpy"])
def test_samples_of_real_applications_reach_the_start(application):
    if application == "lammps":
        need_program("lmp")
        command = ["lmp", "-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none"]
    elif application == "xdlu":
        command = list(Path("/usr/lib").glob("*/scalapack/openmpi-tests/xdlu"))
        need(command, "scalapack-mpi-test is not installed")
        shutil.copy(command[0].with_name("LU.dat"), ".")
    else:
        need(run(sys.executable, "-c", "import numpy", status=None).returncode == 0, "python3-numpy is not installed")
        command = [sys.executable, "-c", NUMPY]
    flags = ["--kernel", "samples", "--exclude", "all", "--sample-period", "500us"]
    record("openmpi", 4 if application == "xdlu" else 1, *command, flags=flags)
    stacks = Stacks()
    assert len(stacks.samples) > 100 and stacks.share_complete() >= 0.99
    assert sum(frames[0] == RECORDER for frames, _ in stacks.samples) < len(stacks.samples) / 10
    assert analyze()["complete"]
