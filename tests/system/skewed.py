"""Writes foreign traces whose clocks are wrong in a known way, and reads traces back with libotf2."""
import math
import random
import re

import otf2
from otf2.enums import CollectiveOp, GroupType, LocationType, Paradigm, RegionRole

from harness import run

START = 10**12
LATENCY = 2000


def clock(offset=0, ppm=0, wander=0, period=1e9):
    """Nanoseconds on a clock, as a function of the true ones."""
    return lambda time: START + offset + round(time * (1 + ppm * 1e-6) + wander * math.sin(2 * math.pi * time / period))


class Run:
    """A run in true time. Each rank is at `now[rank]`, and each call takes as long as it has to."""

    def __init__(self, clocks, nodes=None):
        self.clocks = clocks
        self.nodes = nodes or range(len(clocks))
        self.now = [0] * len(clocks)
        self.calls = [[] for _ in clocks]
        self.random = random.Random(1)

    def delay(self):
        return LATENCY + round(self.random.expovariate(1 / 500))

    def work(self, rank, nanoseconds):
        self.now[rank] += nanoseconds

    def call(self, rank, name, end, *details):
        self.calls[rank].append((name, self.now[rank], end, details))
        self.now[rank] = end + 50

    def message(self, sender, receiver, delay=None, lose_send=False):
        sent = self.now[sender]
        if not lose_send:
            self.call(sender, "MPI_Send", sent + 100, receiver)
        self.call(receiver, "MPI_Recv", max(self.now[receiver] + 100, sent + (delay or self.delay())), sender)

    def ping_pongs(self, rounds, pause=1_000_000):
        for _ in range(rounds):
            for rank in range(1, len(self.now)):
                self.now[0] = self.now[rank] = max(self.now[0], self.now[rank])
                self.message(0, rank)
                self.message(rank, 0)
            self.work(0, pause)

    def barrier(self, delay=None):
        last = max(self.now)
        for rank in range(len(self.now)):
            self.call(rank, "MPI_Barrier", last + (delay or self.delay()), CollectiveOp.BARRIER, 0)

    def write(self, directory, sensor_on=None):
        with otf2.writer.open(directory, timer_resolution=10**9) as trace:
            define = trace.definitions
            machine = define.system_tree_node("machine")
            nodes = {node: define.system_tree_node(f"n{node}", parent=machine) for node in set(self.nodes)}
            groups = [define.location_group(f"rank {rank}", system_tree_parent=nodes[node])
                      for rank, node in enumerate(self.nodes)]
            locations = [define.location("main", group=group) for group in groups]
            define.group("", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=locations)
            world = define.comm("MPI_COMM_WORLD", group=define.group(
                "world", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=range(len(locations))))
            for location, read, calls in zip(locations, self.clocks, self.calls):
                events = trace.event_writer_from_location(location)
                for name, begin, end, details in calls:
                    region = define.region(name, source_file="MPI", paradigm=Paradigm.MPI,
                                           region_role=RegionRole.FUNCTION)
                    events.enter(read(begin), region)
                    if name == "MPI_Send":
                        events.mpi_send(read(begin), details[0], world, 0, 8)
                    elif name == "MPI_Recv":
                        events.mpi_recv(read(end), details[0], world, 0, 8)
                    else:
                        events.mpi_collective_begin(read(begin))
                        events.mpi_collective_end(read(end), details[0], world, 2**32 - 1, details[1], details[1])
                    events.leave(read(end), region)
            if sensor_on is not None:
                group = define.location_group("sensors", system_tree_parent=nodes[self.nodes[sensor_on]])
                sensor = define.location("power", type=LocationType.METRIC, group=group)
                trace.event_writer_from_location(sensor).metric(self.clocks[sensor_on](0), define.metric("watts"), 7.0)
        return directory


def messages(anchor):
    """(sent, received) of each blocking message, at the times that any other tool would see."""
    sends, receives = {}, {}
    with otf2.reader.open(str(anchor)) as trace:
        ranks = {location: rank for rank, location in enumerate(trace.definitions.locations)}
        for location, event in trace.events:
            if isinstance(event, otf2.events.MpiSend):
                sends.setdefault((ranks[location], event.receiver), []).append(event.time)
            elif isinstance(event, otf2.events.MpiRecv):
                receives.setdefault((event.sender, ranks[location]), []).append(event.time)
    return [pair for channel in sends for pair in zip(sends[channel], receives[channel])]


def events(anchor, strict=True):
    """For each location, what otf2-print says of its events, less their times."""
    found = {}
    for line in run("otf2-print", *["-Werror"] * strict, anchor).stdout.splitlines():
        if match := re.match(r"([A-Z_]+) +(\d+) +\d+ (.*)", line):
            location = match[2]
            found.setdefault(location, []).append(match[1] + re.sub(r"Stop Time: \d+", "", match[3]))
        elif line.startswith(" ") and found:
            found[location].append(line.strip())
    return found
