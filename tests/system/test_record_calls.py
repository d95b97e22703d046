"""Each kind of MPI call gets the right OTF2 records, on both MPI libraries."""
import re
from collections import Counter

import pytest

from harness import LIBRARY, SOURCE, analyze, compiler, launch, need_program, program, record, run
from other_mpis import OTHER_MPIS
from printed_trace import PrintedTrace

NO_KERNEL = ["--kernel", "none"]
ONLY_MPI = [*NO_KERNEL, "--io", "off"]


def recorded(mpi, ranks, name, *arguments, flags=NO_KERNEL):
    record(mpi, ranks, program(mpi, name), *arguments, flags=flags)
    trace = PrintedTrace()
    trace.check_requests()
    return trace


def assert_messages(count, size):
    messages = analyze()["messages"]
    assert (messages["matched"], messages["bytes"]) == (count, size)
    assert messages["unmatched_sends"] == messages["unmatched_receives"] == 0


@pytest.mark.parametrize("case, count", [("completions", 560), ("persistent", 10), ("cancelled_and_freed", 2),
                                         ("probes", 4), ("blocking", 6), ("errors", 6)])
def test_every_message_is_matched(mpi, case, count):
    recorded(mpi, 2, "messages", case)
    assert_messages(count, 4 * count)


def test_persistent_sends_that_mpi_gives_new_handles(mpi):
    recorded(mpi, 2, "messages", "restarted_bsend")
    assert_messages(16, 16 << 18)


def test_sends_that_share_a_handle_complete_in_their_own_waits(mpi):
    trace = recorded(mpi, 2, "messages", "reverse_waits")
    started = [event.number("Request") for event in trace.of("MPI_ISEND")]
    assert len(started) == 100
    assert [event.number("Request") for event in trace.of("MPI_ISEND_COMPLETE")] == started[::-1]


def test_large_counts_partitions_and_persistent_collectives():
    trace = recorded("mpich", 2, "messages", "mpi4")
    assert_messages(6, 2 * 12 + 2 * 4 + 2 * 32)
    assert [event.number("Sent") for event in trace.of("NON_BLOCKING_COLLECTIVE_COMPLETE")] == [64] * 4


def test_failed_polls_fold_into_few_regions_with_exact_counts(mpi):
    trace = recorded(mpi, 2, "messages", "polling")
    counts = Counter()
    for leave in trace.of("LEAVE"):
        if "CALL_COUNT" in leave.text:
            counts[leave.region] += leave.number("CALL_COUNT")
    assert counts == {"MPI_Test": 200_000, "MPI_Iprobe": 200_000}
    assert len(trace.events) < 40_000  # a run ends whenever the rank loses its core between two polls
    assert analyze()["calls"]["MPI_Iprobe"]["count"] == 200_000


def test_peers_are_the_right_world_ranks(mpi):
    trace = recorded(mpi, 4, "groups", "communicators")
    expected = [(1, 3, 2), (2, 3, 2), (3, 0, 2), (3, 1, 3), (4, 0, 3), (5, 1, 3), (6, 2, 0)]
    expected += [(7, rank, rank) for rank in range(4)] + [(8, 0, 1)]
    assert sorted((event.number("Tag"), event.rank, event.peer()) for event in trace.of("MPI_SEND")) == expected
    assert sorted((event.number("Tag"), event.peer(), event.rank) for event in trace.of("MPI_RECV")) == expected
    assert_messages(12, 48)


def test_collectives_count_bytes_from_significant_arguments_only(mpi):
    trace = recorded(mpi, 4, "groups", "collectives")
    volumes = {}
    for event in sorted(trace.of("MPI_COLLECTIVE_END", "NON_BLOCKING_COLLECTIVE_COMPLETE"), key=lambda e: e.rank):
        operation = re.match(r"Operation: (\w+)", event.text)[1]
        volumes.setdefault(operation, []).append((event.number("Sent"), event.number("Received")))
    assert volumes == {
        "ALLGATHER": [(12, 12)] * 4,
        "GATHERV": [(4, 0), (8, 24), (4, 0), (8, 0)],
        "SCATTER": [(24, 0), (0, 8), (0, 8), (0, 8)],
        "BCAST": [(0, 12), (0, 12), (48, 12), (0, 12)],
        "REDUCE": [(8, 0), (8, 0), (8, 0), (8, 32)],
        "SCAN": [(16, 4), (12, 8), (8, 12), (4, 16)],
        "REDUCE_SCATTER": [(24, 16), (24, 32), (24, 16), (24, 32)],
        "CREATE_HANDLE": [(0, 0)] * 4,
        "ALLTOALL": [(24, 24)] * 4,
        "ALLREDUCE": [(32, 32)] * 4,
    }


def test_one_sided_communication(mpi):
    trace = recorded(mpi, 4, "groups", "windows")
    kinds = Counter(event.kind for event in trace.events if event.rank == 1 and event.kind.startswith("RMA"))
    assert kinds == {"RMA_WIN_CREATE": 1, "RMA_WIN_DESTROY": 1, "RMA_COLLECTIVE_BEGIN": 4, "RMA_COLLECTIVE_END": 4,
                     "RMA_PUT": 2, "RMA_GET": 1, "RMA_ATOMIC": 1, "RMA_GROUP_SYNC": 4, "RMA_REQUEST_LOCK": 1,
                     "RMA_ACQUIRE_LOCK": 1, "RMA_RELEASE_LOCK": 1, "RMA_OP_COMPLETE_BLOCKING": 3,
                     "RMA_OP_COMPLETE_NON_BLOCKING": 1}
    assert [(put.number("Remote"), put.number("Bytes")) for put in trace.of("RMA_PUT", rank=1)] == [(2, 4), (0, 4)]
    assert len({event.text for event in trace.of("RMA_WIN_CREATE")}) == 1
    assert analyze()["complete"]


def test_file_io_without_the_calls_that_it_makes_inside(mpi):
    trace = recorded(mpi, 4, "groups", "files", flags=ONLY_MPI)
    assert [event.number("Bytes Result") for event in trace.of("IO_OPERATION_COMPLETE", rank=2)] == [8, 0, 32, 8, 16]
    assert ["COLLECTIVE" in event.text for event in trace.of("IO_OPERATION_BEGIN", rank=2)] == [
        True, True, False, False, True]
    assert len(trace.of("IO_CREATE_HANDLE")) == len(trace.of("IO_DESTROY_HANDLE")) == 4
    assert len(trace.of("MPI_COLLECTIVE_END")) == 4
    assert analyze()["complete"]


def test_reads_past_the_end_of_a_file_count_what_was_read():
    """Open MPI 4.1 never completes such a nonblocking read, or with ROMIO tells the program that it read everything."""
    assert record("mpich", 1, program("mpich", "groups"), "short_reads", flags=ONLY_MPI).stdout == "24 24\n"
    assert [event.number("Bytes Result") for event in PrintedTrace().of("IO_OPERATION_COMPLETE")] == [24] * 4


def test_functions_sections_and_pauses(mpi):
    trace = recorded(mpi, 2, "regions")
    assert trace.entered(rank=1) == {
        "main": 1, "early": 20_000, "open_section": 1, 'solve <a> "b"': 2, "jumps": 1, "never_returns": 1,
        "recurse": 199, "MPI_Init": 1, "MPI_Barrier": 2, "MPI_Pcontrol": 1, "MPI_Finalize": 1}
    assert [event.text for event in trace.of("MEASUREMENT_ON_OFF", rank=1)] == ["Mode: OFF", "Mode: ON"]
    assert "200 deep" in trace.properties("WARNING")[0][1]


def test_filters_by_name_wildcard_and_class(mpi):
    flags = [*NO_KERNEL, "--exclude", "Collective, rec*,", "EARLY,mpi_pcontrol", "--include=wtime"]
    entered = recorded(mpi, 2, "regions", flags=flags).entered(rank=0)
    assert set(entered) == {"main", "open_section", 'solve <a> "b"', "jumps", "never_returns", "MPI_Init", "MPI_Wtime",
                            "MPI_Finalize"}


@pytest.mark.parametrize("binding", [0, 1, 2], ids=["mpif.h", "mpi", "mpi_f08"])
def test_fortran_calls_are_recorded_once_at_their_own_lines(mpi, binding):
    need_program("gfortran")
    fortran = OTHER_MPIS[mpi].fortran if mpi in OTHER_MPIS else compiler(mpi, "mpifort")
    source = SOURCE / "tests/programs/bindings.F90"
    run(fortran, "-g", "-w", "-fallow-argument-mismatch", f"-DBINDING={binding}", source, "-o", "program",
        *(OTHER_MPIS[mpi].flags(fortran=True) if mpi in OTHER_MPIS else []))
    assert record(mpi, 2, "./program", flags=NO_KERNEL).stdout == launch(mpi, 2, "./program").stdout == "12 41\n"
    trace = PrintedTrace()
    assert trace.entered(rank=0) == {"MPI_Init": 1, "MPI_Allreduce": 6, "MPI_Type_create_hindexed": 1,
                                     "MPI_Type_commit": 1, "MPI_Recv": 1, "MPI_Type_free": 1, "MPI_Finalize": 1}
    assert_messages(1, 4)
    sites = [re.search(r"/program\+(0x\w+)#", event.text)[1] for event in trace.of("ENTER", rank=0)
             if event.region == "MPI_Allreduce"]
    lines = [int(line) for line in re.findall(r":(\d+)", run("addr2line", "-e", "program", *sites).stdout)]
    assert lines == [n for n, line in enumerate(source.read_text().splitlines(), 1) if line.endswith("site")] * 3


def exported(library):
    rows = [line.split() for line in run("nm", "-D", "--defined-only", library).stdout.splitlines()]
    return {name for _, kind, name in rows if kind in "TW"}


def test_every_function_of_the_library_is_exported(mpi):
    library = re.search(r"=> (\S*/libmpi(?:ch)?\.so\S*)", run("ldd", program(mpi, "die")).stdout)[1]
    theirs = {name for name in exported(library) if re.fullmatch(r"P?MPI_[A-Z]\w*[a-z]\w*", name)}
    assert len(theirs) > 700
    assert theirs - exported(LIBRARY) == set()


def test_nothing_else_is_exported_and_only_the_c_library_is_needed():
    assert {name for name in exported(LIBRARY) if not re.match("P?MPI_", name)} == {
        "mpirecord_section_begin", "mpirecord_section_end", "__cyg_profile_func_enter", "__cyg_profile_func_exit",
        "mpirecord_trigger", "ompt_start_tool", "__gmon_start__", "dladdr"}
    needed = re.findall(r"NEEDED.*\[(.+?)\.so", run("readelf", "-d", LIBRARY).stdout)
    assert {name for name in needed if not name.startswith("ld-linux")} in ({"libc"}, {"libc", "libdl"})
