"""What Scalasca 2.5 needs of a trace beyond valid OTF2. It aborts, or finds no waits, if one of these is missing."""
import re

from harness import need_program, record, run
from printed_trace import PrintedTrace

REGION = re.compile(r'Name: "(.*?)" <\d+> \(Aka. "(.*?)" <\d+>\),.* Role: (\w+), Paradigm: "?(\w+).* File: "(.*?)"')


def test_trace_of_lammps():
    need_program("lmp")
    record("openmpi", 2, "/usr/bin/lmp", "-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none")
    trace = PrintedTrace()
    regions = REGION.findall(run("otf2-print", "-G", trace.anchor).stdout)

    assert {event.text.split('"')[1] for event in trace.of("PROGRAM_BEGIN")} == {"/usr/bin/lmp"}
    assert ("lmp", "/usr/bin/lmp", "ARTIFICIAL", "MEASUREMENT_SYSTEM") in [region[:4] for region in regions]
    assert {region[3:] for region in regions if region[0].startswith("MPI_")} == {("MPI", "MPI")}

    assert trace.of("COMM_CREATE") and trace.of("COMM_DESTROY")
    assert not any("_HANDLE" in event.text for event in trace.of("MPI_COLLECTIVE_END"))

    # An event that is not later than the end of a flush is moved into it.
    events = trace.of("BUFFER_FLUSH", "ENTER", rank=0)
    events = [event for event in events if event.kind != "ENTER" or event.region.startswith("MPI_")]
    pairs = [(flush, after) for flush, after in zip(events, events[1:]) if flush.kind == "BUFFER_FLUSH"]
    assert pairs and all(flush.time < flush.number("Stop Time") < after.time for flush, after in pairs)
