"""Reads a trace through otf2-print, so that the recorder is checked by other code than our analyzer."""
import re
from collections import Counter, namedtuple
from pathlib import Path

from harness import need_program, run

EVENT = re.compile(r"([A-Z_0-9]+) +(\d+) +(\d+) *(.*)")


class Event(namedtuple("Event", "kind location time text")):
    @property
    def rank(self):
        return self.location & 0xFFFFFFFF

    @property
    def region(self):
        return re.match(r'Region: "(.*?)" <\d+>', self.text)[1]

    def number(self, label):
        """A field such as "Tag: 5", or an attribute such as CALL_COUNT."""
        return int(re.search(rf'\b{label}(?:: |" <\d+>; \w+; )(\d+)', self.text)[1])

    def peer(self):
        """The world rank of the other side of a message."""
        return int(re.search(r'(?:Receiver|Sender): \d+ \("[^"]*" <(\d+)>', self.text)[1])


class PrintedTrace:
    """Making one checks that otf2-print has no warning and that every location is well nested."""

    def __init__(self, directory="run"):
        need_program("otf2-print")
        self.anchor = Path(directory) / "trace.otf2"
        printed = run("otf2-print", "-Werror", self.anchor)
        assert printed.stderr == ""
        self.events = []
        for line in printed.stdout.splitlines():
            if match := EVENT.fullmatch(line):
                self.events.append(Event(match[1], int(match[2]), int(match[3]), match[4]))
            elif "ADDITIONAL ATTRIBUTES" in line:
                self.events[-1] = self.events[-1]._replace(text=self.events[-1].text + " " + line.strip())
        stacks = {}
        for event in self.of("ENTER", "LEAVE"):
            stack = stacks.setdefault(event.location, [])
            if event.kind == "ENTER":
                stack.append(event.region)
            else:
                assert stack.pop() == event.region
        assert not any(stacks.values())

    def of(self, *kinds, rank=None):
        return [event for event in self.events if event.kind in kinds and rank in (None, event.rank)]

    def entered(self, rank=None):
        return Counter(event.region for event in self.of("ENTER", rank=rank))

    def properties(self, name):
        """The values of a rank property, as (rank, value)."""
        pattern = rf'"[^"]* (\d+)" <\d+>, Name: "MPIRECORD::{name}" <\d+>, Type: STRING, Value: "(.*)" <'
        definitions = run("otf2-print", "-G", self.anchor).stdout
        return sorted((int(rank), value) for rank, value in re.findall(pattern, definitions))

    def check_requests(self):
        """Every request that is started has an id of its own and exactly one end."""
        def ids(*kinds):
            return sorted((event.rank, event.number("Request")) for event in self.of(*kinds))
        started = ids("MPI_ISEND", "MPI_IRECV_REQUEST", "NON_BLOCKING_COLLECTIVE_REQUEST")
        assert len(set(started)) == len(started)
        assert started == ids("MPI_ISEND_COMPLETE", "MPI_IRECV", "MPI_REQUEST_CANCELLED",
                              "NON_BLOCKING_COLLECTIVE_COMPLETE")


def recorder_lines(process):
    return [line for line in process.stderr.splitlines() if line.startswith("mpirecord: ")]
