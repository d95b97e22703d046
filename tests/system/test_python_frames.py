"""Python's frames in call stacks. scripts/test-python-versions names other interpreters in MPIANALYZE_PYTHONS."""
import json
import os
import re
import sys
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from harness import SOURCE, compiler, program, record, run
from printed_trace import PrintedTrace, recorder_lines

SCRIPT = SOURCE / "tests/programs/python_frames.py"
OTHERS = os.environ.get("MPIANALYZE_PYTHONS", "").split()
PYTHONS = [python for python in OTHERS or [sys.executable] if not python.endswith("t")]
FREE_THREADED = [python for python in OTHERS if python.endswith("t")]

every_version = pytest.mark.parametrize("python", PYTHONS, ids=lambda python: Path(python).name)

# A native frame has the name of its module, and no line.
Frame = namedtuple("Frame", "name file line first_line")


class Stacks:
    """Those of a trace, each with its outermost frame first."""

    def __init__(self):
        self.trace = PrintedTrace()
        definitions = run("otf2-print", "-G", self.trace.anchor).stdout
        region = r'^REGION +(\d+) +Name: "(.*?)" <.*File: (?:"(.*)" <\d+>|\w+), Begin: (\d+)'
        regions = {id: rest for id, *rest in re.findall(region, definitions, re.M)}
        self.contexts = {}
        context = (r'^CALLING_CONTEXT +(\d+) +Region: .*?<(\d+)>, Source code location: (?:".*:(\d+)" <\d+>|\w+), '
                   r'Parent: (?:.*<(\d+)>|\w+)$')
        for id, region, line, parent in re.findall(context, definitions, re.M):
            name, file, first_line = regions[region]
            self.contexts[id] = [*self.contexts.get(parent, []), Frame(name, file, int(line or 0), int(first_line))]

    def of(self, event):
        return self.contexts[re.search(r'CALLING_CONTEXT; .*? <(\d+)>\)', event.text)[1]]

    def calls(self, function):
        return [self.of(event) for event in self.trace.of("ENTER") if event.region == function]

    def samples(self, first_thread=True):
        """A sampled address that has no context of its own becomes the last frame."""
        for event in self.trace.of("PARAMETER_STRING"):
            if '"kernel:sample"' in event.text and (event.location >> 32 == 0) == first_thread:
                module = re.search(r'Value: ".*?([^/]*)\+0x', event.text)[1]
                yield self.of(event) + ([] if "STACK_HAS_LEAF" in event.text else [Frame(module, "", 0, 0)])


def in_python(stack):
    return [frame for frame in stack if frame.line]


def names(stack):
    return [frame.name for frame in stack]


def record_script(python, what, flags=()):
    library = re.search(r"=> (\S*libmpich\.so\S*)", run("ldd", program("mpich", "embeds_python")).stdout)[1]
    return record("mpich", 1, python, "-X", "utf8", SCRIPT, library, what, flags=flags)


def config(python, name):
    return run(python, "-c", f"import sysconfig; print(sysconfig.get_config_var('{name}'))").stdout.strip()


@every_version
def test_layout_is_that_of_the_headers(python):
    printer = SOURCE / "tests/programs/python_layout.c.in"
    run("cc", "-w", "-I", config(python, "INCLUDEPY"), "-x", "c", printer, "-o", "layout")
    row, table = run("./layout").stdout, (SOURCE / "pmpi/python/layouts.cpp").read_text()
    assert re.sub(r"[\s,]", "", row) in re.sub(r"[\s,]", "", table)


@every_version
def test_calls_have_the_stacks_that_python_sees(python):
    record_script(python, "calls")
    stacks = Stacks().calls("MPI_Barrier")
    seen = [[Frame(*frame) for frame in stack] for stack in json.loads(Path("seen.json").read_text())]
    assert len(seen) > 300 and [in_python(stack)[:-1] for stack in stacks] == seen
    assert {in_python(stack)[-1].name for stack in stacks} == {"barrier"}
    for stack in stacks:
        assert not [frame for frame in stack[1:] if re.match(r"(lib)?python3|\[truncated", frame.name)]
        assert stack[-1].name.startswith("libffi")
    [sorting] = [names(stack) for stack in stacks if "sort_with" in names(stack)]
    assert "libc.so.6" in sorting[sorting.index("sort_with"):sorting.index("barrier")]


@every_version
def test_samples_have_their_line_and_the_native_frames_below_it(python):
    record_script(python, "samples", flags=["--sample-period", "1ms"])
    stacks = Stacks()
    samples = list(stacks.samples())
    during_script = [index for index, stack in enumerate(samples) if in_python(stack)]
    samples = samples[during_script[0]:during_script[-1]]
    assert sum(names(in_python(stack))[:1] == ["<module>"] for stack in samples) >= 0.99 * len(samples) > 200

    def below(function):
        return [stack[names(stack).index(function):] for stack in samples if function in names(stack)]
    source = SCRIPT.read_text().splitlines()
    assert len(below("interpret")) > 20 and len(below("fill")) > 20
    assert "libc.memset" in source[Counter(stack[0].line for stack in below("fill")).most_common(1)[0][0] - 1]

    def in_memset(stack):
        return len(stack) > 2 and stack[-2].name.startswith("libffi") and stack[-1].name == "libc.so.6"
    callers = Counter(in_python(stack)[-1].name for stack in samples if in_memset(stack))
    assert callers["fill"] > max(10, 0.8 * callers.total())
    assert any("libc.so.6" in names(stack[:names(stack).index("compare")])
               for stack in below("sort_with") if "compare" in names(stack))

    of_thread = [names(in_python(stack)) for stack in stacks.samples(first_thread=False)]
    assert sum("interpret" in stack and stack[0].endswith("_bootstrap") for stack in of_thread) > 20


def test_numpy_and_mpi4py():
    Path("solve.py").write_text("""import time, numpy as np
from mpi4py import MPI
def advance(x):
    np.sin(x, out=x)
    x[:] = np.random.standard_normal(x.size)
x = np.ones(50000)
end = time.thread_time() + 0.4
while time.thread_time() < end:
    advance(x)
MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, x)
""")
    record("openmpi", 1, sys.executable, "solve.py", flags=["--sample-period", "1ms"])
    stacks = Stacks()
    assert [in_python(stack) for stack in stacks.calls("MPI_Allreduce")] == [
        [Frame("<module>", str(Path("solve.py").resolve()), 10, 1)]]
    samples = [stack for stack in stacks.samples() if any("mtrand" in name for name in names(stack))]
    lines = Counter(tuple((frame.name, frame.line) for frame in in_python(stack)[:2]) for stack in samples)
    assert lines[("<module>", 9), ("advance", 5)] > max(20, 0.9 * len(samples))


def test_reading_frames_is_not_a_preemption():
    """Each sample stops the rank for some microseconds. Other work on the machine takes the CPU for longer."""
    record_script(sys.executable, "samples", flags=["--sample-period", "1ms"])
    events = [event for event in PrintedTrace().events if event.location == 0]
    samples = [index for index, event in enumerate(events[:-2]) if '"kernel:sample"' in event.text]
    pauses = [index for index in samples if '"kernel:preempted"' in events[index + 1].text
              and events[index + 2].time - events[index].time < 100_000]
    assert len(samples) > 200 and len(pauses) < len(samples) / 10


def test_python_that_a_program_loads_late():
    code = """import ctypes, time
def work():
    end = time.thread_time() + 0.5
    while time.thread_time() < end: sum(range(10000))
    ctypes.CDLL(None).MPI_Barrier(0x44000000)
work()"""
    record("mpich", 1, program("mpich", "embeds_python"), config(sys.executable, "INSTSONAME"), code)
    stacks = Stacks()
    inside, *after = stacks.calls("MPI_Barrier")
    assert in_python(inside) == [Frame("<module>", "<string>", 6, 1), Frame("work", "<string>", 5, 2)]
    assert names(inside)[names(inside).index("<module>") - 1] == "embeds_python"
    assert [(stack[-1].name, in_python(stack)) for stack in after] == 2 * [("embeds_python", [])]
    assert sum(stack[-1][:3] == ("work", "<string>", 4) for stack in stacks.samples()) > 20


if FREE_THREADED:
    @pytest.mark.parametrize("python", FREE_THREADED, ids=lambda python: Path(python).name)
    def test_free_threaded_build_keeps_native_frames(python):
        [warning] = [line for line in recorder_lines(record_script(python, "calls")) if "Python" in line]
        assert "free-threaded" in warning
        stacks = Stacks().calls("MPI_Barrier")
        assert len(stacks) > 300 and not any(map(in_python, stacks))


def test_a_program_that_only_links_python_is_not_stopped_at_its_samples():
    Path("linked.c").write_text("""#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
    char command[64];
    MPI_Init(0, 0);
    usleep(600000);
    snprintf(command, sizeof command, "cat /proc/%d/task/*/comm", getpid());
    return system(command) + MPI_Finalize();
}""")
    library = "-lpython{}.{}".format(*sys.version_info)
    run(compiler("openmpi"), "linked.c", "-o", "linked", "-Wl,--no-as-needed", library)
    threads = record("openmpi", 1, "./linked").stdout.split()
    assert "mpirecord" in threads and "mpirecord-look" not in threads
