"""Writes a trace whose every time is known: three ranks pass a message along, and rank 1 stalls once."""
from pathlib import Path

import otf2
from otf2.enums import GroupType, InterruptGeneratorMode, MetricMode, Paradigm

MS = 1_000_000
ROUNDS = 4
SOURCE = "void step() {}\nvoid stall() {}\nint main() {}\n"


def write_relay(directory, stall_ms=100, stall_name="stall", source="relay.c", nodes=("left", "left", "right"),
                sampled=False):
    """MPI_Init ends at 1 ms. Each step takes 5 ms and counts 10,000 operations, and each message takes 1 us.

    A stall that is `sampled` is no region, and only samples show it.
    """
    with otf2.writer.open(str(directory), timer_resolution=10**9) as trace:
        define = trace.definitions
        machine = define.system_tree_node("machine")
        hosts = {name: define.system_tree_node(name, parent=machine) for name in nodes}
        threads = [define.location("main", group=define.location_group(f"rank {rank}", system_tree_parent=hosts[node]))
                   for rank, node in enumerate(nodes)]
        define.group("", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=threads)
        world = define.comm("MPI_COMM_WORLD", group=define.group(
            "world", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=range(len(threads))))
        operations = define.metric("operations", unit="op", metric_mode=MetricMode.ACCUMULATED_START)
        step, stall, main = (define.region(name, source_file=str(Path(source).absolute()), begin_line_number=line)
                             for line, name in enumerate(("step", stall_name, "main"), 1))
        init, send, receive, finalize = (define.region(f"MPI_{name}", source_file="MPI", paradigm=Paradigm.MPI)
                                         for name in ("Init", "Send", "Recv", "Finalize"))
        if sampled:
            timer = define.interrupt_generator("timer", InterruptGeneratorMode.TIME, exponent=-3, period=1)
            context = None
            for region in (main, stall):
                place = define.source_code_location(region.source_file, region.begin_line_number)
                context = define.calling_context(region, place, context)
        sent = []
        for rank, thread in enumerate(threads):
            events = trace.event_writer_from_location(thread)
            events.enter(0, main)
            events.enter(0, init)
            events.leave(now := MS, init)
            arrivals, sent = [time + 1000 for time in sent], []
            for turn in range(ROUNDS):
                if rank > 0:
                    events.enter(now, receive)
                    events.mpi_recv(now := max(now + 1000, arrivals[turn]), rank - 1, world, turn, 256)
                    events.leave(now, receive)
                events.metric(now, operations, 10_000.0 * turn)
                events.enter(now, step)
                events.metric(now := now + 5 * MS, operations, 10_000.0 * (turn + 1))
                events.leave(now, step)
                if (rank, turn) == (1, 2) and sampled:
                    for _ in range(stall_ms):
                        events.calling_context_sample((now := now + MS) - MS // 2, context, 2, timer)
                elif (rank, turn) == (1, 2):
                    events.enter(now, stall)
                    events.leave(now := now + stall_ms * MS, stall)
                if rank < len(threads) - 1:
                    sent.append(now)
                    events.enter(now, send)
                    events.mpi_send(now, rank + 1, world, turn, 256)
                    events.leave(now := now + 500, send)
            events.enter(now, finalize)
            events.leave(now := (stall_ms + 17 + 5 * len(threads)) * MS, finalize)
            events.leave(now, main)
    return directory
