"""The one table of MPI calls: each function's class, its OTF2 role, and the handler that records it.

In a handler, $N is the Nth argument, and $-N the Nth from the end. A function's large-count form (NAME_c) is treated
as the function itself. One that is not listed is a plain region, so a newer mpi.h needs no change here.
"""
import re
from typing import Iterator, NamedTuple, Optional


class Treatment(NamedTuple):
    call_class: str
    role: str = "FUNCTION"
    handler: Optional[str] = None
    # When the handler runs: a condition on the wrapper's Call.
    when: str = "call.tracked()"


def lifecycle(handler: str, call_class: str = "other", when: str = "call.outermost()") -> Treatment:
    return Treatment(call_class, "FUNCTION", handler, when)


def point_to_point(handler: Optional[str], call_class: str = "p2p") -> Treatment:
    return Treatment(call_class, "POINT2POINT", handler)


def creation(origin: str) -> Treatment:
    return Treatment("communicator", "COLL_OTHER", f"create_communicator({origin}, $-1)")


def one_sided(handler: Optional[str], role: str = "RMA", call_class: str = "rma") -> Treatment:
    return Treatment(call_class, role, handler)


# Operation: role, and the fields of a Collective after its operation.
COLLECTIVES = {
    "Barrier": ("BARRIER", "$1"),
    "Bcast": ("COLL_ONE2ALL", "$5, nullptr, {$2, $3}, {$2, $3}, $4"),
    "Gather": ("COLL_ALL2ONE", "$8, $1, {$2, $3}, {$5, $6}, $7"),
    "Gatherv": ("COLL_ALL2ONE", "$9, $1, {$2, $3}, {$5, $7}, $8"),
    "Scatter": ("COLL_ONE2ALL", "$8, $4, {$2, $3}, {$5, $6}, $7"),
    "Scatterv": ("COLL_ONE2ALL", "$9, $5, {$2, $4}, {$6, $7}, $8"),
    "Allgather": ("COLL_ALL2ALL", "$7, $1, {$2, $3}, {$5, $6}"),
    "Allgatherv": ("COLL_ALL2ALL", "$8, $1, {$2, $3}, {$5, $7}"),
    "Alltoall": ("COLL_ALL2ALL", "$7, $1, {$2, $3}, {$5, $6}"),
    "Alltoallv": ("COLL_ALL2ALL", "$9, $1, {$2, $4}, {$6, $8}"),
    "Alltoallw": ("COLL_ALL2ALL", "$9, $1, {$2, $4}, {$6, $8}"),
    "Reduce": ("COLL_ALL2ONE", "$7, $1, {$3, $4}, {$3, $4}, $6"),
    "Allreduce": ("COLL_ALL2ALL", "$6, $1, {$3, $4}, {$3, $4}"),
    "Reduce_scatter": ("COLL_ALL2ALL", "$6, $1, {}, {$3, $4}"),
    "Reduce_scatter_block": ("COLL_ALL2ALL", "$6, $1, {}, {$3, $4}"),
    "Scan": ("COLL_OTHER", "$6, $1, {$3, $4}"),
    "Exscan": ("COLL_OTHER", "$6, $1, {$3, $4}"),
}


def collectives() -> Iterator[tuple[str, Treatment]]:
    for operation, (role, fields) in COLLECTIVES.items():
        described = f"OTF2_COLLECTIVE_OP_{operation.upper()}, {fields}"
        forms = [(operation, role, described)]
        if operation.startswith(("Allgather", "Alltoall")):
            forms.append((f"Neighbor_{operation.lower()}", "COLL_OTHER", described + ", MPI_UNDEFINED, true"))
        for name, its_role, collective in forms:
            yield name, Treatment("collective", its_role, f"run_collective({{{collective}}})")
            yield f"I{name.lower()}", Treatment("collective", its_role, f"start_collective({{{collective}}}, $-1)")
            yield f"{name}_init", Treatment("collective", its_role,
                                            f"make_persistent_collective({{{collective}}}, $-1)")


def file_transfers() -> Iterator[tuple[str, Treatment]]:
    for verb in ("read", "write"):
        for form in ("", "_at", "_shared", "_all", "_at_all", "_ordered"):
            collective = "true" if form.endswith(("_all", "_ordered")) else "false"
            buffer = "{$4, $5}" if form.startswith("_at") else "{$3, $4}"
            transfer = f"{{$1, OTF2_IO_OPERATION_MODE_{verb.upper()}, {collective}, {buffer}}}"
            yield f"File_{verb}{form}", Treatment("io", "FILE_IO", f"transfer({transfer}, $-1)")
            yield f"File_i{verb}{form}", Treatment("io", "FILE_IO", f"start_transfer({transfer}, $-1)")
            yield f"File_{verb}{form}_begin", Treatment("io", "FILE_IO", f"start_transfer({transfer}, nullptr)")
            yield f"File_{verb}{form}_end", Treatment("io", "FILE_IO", "end_split_transfer($1, $-1)")


NOTHING = "{0, MPI_DATATYPE_NULL}"
FETCHED = "{$11 == MPI_NO_OP ? 0 : $2, $3}, {$5, $6}"

# A regular expression for the name without "MPI_"; the first that matches counts.
TABLE: list[tuple[str, Treatment]] = [
    ("Init|Init_thread", lifecycle("initialize()")),
    ("Finalize", lifecycle("finalize()", when="true")),
    ("Abort", lifecycle("abort_job()", when="true")),
    ("Pcontrol", lifecycle("control($1)")),
    (".*_create_errhandler|Errhandler_create", lifecycle("create_error_handler()")),
    ("T_init_thread", lifecycle("initialize_tools($1, $2)", "local", "true")),
    ("T_finalize", lifecycle("finalize_tools()", "local", "true")),
    ("Session_init", lifecycle("initialize_session()")),
    ("Session_finalize", lifecycle("finalize_session()")),
    ("Comm_create_from_group", lifecycle("create_from_group($1, $2, $5)", "communicator")),

    ("(S|Bs|Rs|Ss)end", point_to_point("blocking_send({$2, $3}, {$4, $5, $6})")),
    ("I(|b|r|s)send", point_to_point("start_send({$2, $3}, {$4, $5, $6}, $7)")),
    ("(S|Bs|Rs|Ss)end_init", point_to_point("make_persistent(Direction::out, 0, {$2, $3}, {$4, $5, $6}, $7)")),
    ("Recv", point_to_point("blocking_receive({$4, $5, $6}, $7)")),
    ("Irecv", point_to_point("start_receive({$4, $5, $6}, $7)")),
    ("Recv_init", point_to_point("make_persistent(Direction::in, 0, {$2, $3}, {$4, $5, $6}, $7)")),
    ("Psend_init", point_to_point("make_persistent(Direction::out, $2, {$3, $4}, {$5, $6, $7}, $9)")),
    ("Precv_init", point_to_point("make_persistent(Direction::in, $2, {$3, $4}, {$5, $6, $7}, $9)")),
    ("Pready.*", point_to_point(None)),
    ("Sendrecv", point_to_point("send_receive({$2, $3}, {$4, $5, $11}, {$9, $10, $11}, $12)")),
    ("Sendrecv_replace", point_to_point("send_receive({$2, $3}, {$4, $5, $8}, {$6, $7, $8}, $9)")),
    ("Isendrecv", point_to_point("start_send_receive({$2, $3}, {$4, $5, $11}, {$7, $8}, {$9, $10, $11}, $12)")),
    ("Isendrecv_replace", point_to_point("start_send_receive({$2, $3}, {$4, $5, $8}, {$2, $3}, {$6, $7, $8}, $9)")),
    ("Probe", point_to_point("probe({$1, $2, $3}, nullptr, nullptr, $4)")),
    ("Mprobe", point_to_point("probe({$1, $2, $3}, nullptr, $4, $5)")),
    ("Iprobe", point_to_point("probe({$1, $2, $3}, $4, nullptr, $5)", "poll")),
    ("Improbe", point_to_point("probe({$1, $2, $3}, $4, $5, $6)", "poll")),
    ("Mrecv", point_to_point("receive_probed($4, $5)")),
    ("Imrecv", point_to_point("start_receive_probed($4, $5)")),

    ("Start", Treatment("p2p", handler="start(1, $1)")),
    ("Startall", Treatment("p2p", handler="start($1, $2)")),
    ("Cancel", Treatment("p2p", handler="cancel($1)")),
    ("Request_free", Treatment("p2p", handler="free_request($1)")),
    ("Wait", Treatment("p2p", handler="complete_one($1, nullptr, $2)")),
    ("Waitall", Treatment("p2p", handler="complete_all($1, $2, nullptr, $3)")),
    ("Waitany", Treatment("p2p", handler="complete_any($1, $2, $3, nullptr, $4)")),
    ("Waitsome", Treatment("p2p", handler="complete_some(true, $1, $2, $3, $4, $5)")),
    ("Test", Treatment("poll", handler="complete_one($1, $2, $3)")),
    ("Testall", Treatment("poll", handler="complete_all($1, $2, $3, $4)")),
    ("Testany", Treatment("poll", handler="complete_any($1, $2, $3, $4, $5)")),
    ("Testsome", Treatment("poll", handler="complete_some(false, $1, $2, $3, $4, $5)")),
    ("Request_get_status(|_all|_any)", Treatment("poll", handler="poll($-2)")),
    ("Parrived", Treatment("poll", handler="poll($3)")),

    *collectives(),

    ("Comm_dup.*", creation("{.parent = $1, .is_copy = true}")),
    ("Comm_(create|split|split_type)|Cart_(create|sub)|Graph_create|Dist_graph_create.*|Intercomm_merge",
     creation("{$1}")),
    ("Comm_create_group", creation("{$1, false, tag_of($3)}")),
    ("Intercomm_create_from_groups", creation("{MPI_COMM_NULL, false, tag_of($5)}")),
    ("Intercomm_create|Comm_(accept|connect|join)", creation("{}")),
    ("Comm_spawn.*", Treatment("communicator", "COLL_OTHER", "create_communicator({}, $-2)")),
    ("Comm_idup.*", Treatment("communicator", "COLL_OTHER", "start_duplicate($1, $-2, $-1)")),
    ("Comm_free", Treatment("communicator", "COLL_OTHER", "free_communicator($1)", "true")),
    ("Comm_disconnect", Treatment("communicator", "COLL_OTHER", "disconnect($1)", "true")),

    ("Win_create|Win_create_dynamic", one_sided("create_window($-2, $-1)", "COLL_OTHER")),
    ("Win_allocate.*", one_sided("create_window($-3, $-1)", "COLL_OTHER")),
    ("Win_free", one_sided("free_window($1)", "COLL_OTHER")),
    ("Put", one_sided(f"access_window({{Access::put, $8, $4, {{$2, $3}}, {NOTHING}}}, nullptr)")),
    ("Rput", one_sided(f"access_window({{Access::put, $8, $4, {{$2, $3}}, {NOTHING}}}, $9)")),
    ("Get", one_sided(f"access_window({{Access::get, $8, $4, {NOTHING}, {{$2, $3}}}}, nullptr)")),
    ("Rget", one_sided(f"access_window({{Access::get, $8, $4, {NOTHING}, {{$2, $3}}}}, $9)")),
    ("Accumulate", one_sided(f"access_window({{Access::accumulate, $9, $4, {{$2, $3}}, {NOTHING}}}, nullptr)")),
    ("Raccumulate", one_sided(f"access_window({{Access::accumulate, $9, $4, {{$2, $3}}, {NOTHING}}}, $10)")),
    ("Get_accumulate", one_sided(f"access_window({{Access::fetch_and_accumulate, $12, $7, {FETCHED}}}, nullptr)")),
    ("Rget_accumulate", one_sided(f"access_window({{Access::fetch_and_accumulate, $12, $7, {FETCHED}}}, $13)")),
    ("Fetch_and_op", one_sided("access_window({Access::fetch_and_accumulate, $7, $4, {1, $3}, {1, $3}}, nullptr)")),
    ("Compare_and_swap", one_sided("access_window({Access::compare_and_swap, $7, $5, {2, $4}, {1, $4}}, nullptr)")),
    ("Win_fence", one_sided("fence($2)", "COLL_OTHER")),
    ("Win_post", one_sided("open_epoch(Epoch::exposure, $1, $3)")),
    ("Win_start", one_sided("open_epoch(Epoch::access, $1, $3)")),
    ("Win_complete", one_sided("close_epoch(Epoch::access, $1, nullptr)")),
    ("Win_wait", one_sided("close_epoch(Epoch::exposure, $1, nullptr)")),
    ("Win_test", one_sided("close_epoch(Epoch::exposure, $1, $2)", call_class="poll")),
    ("Win_lock", one_sided("lock_window($1, $2, $4)")),
    ("Win_lock_all", one_sided("lock_window(MPI_LOCK_SHARED, all_targets, $2)")),
    ("Win_unlock", one_sided("unlock_window($1, $2)")),
    ("Win_unlock_all", one_sided("unlock_window(all_targets, $1)")),
    ("Win_flush(|_local)", one_sided("flush_window($1, $2)")),
    ("Win_flush(|_local)_all", one_sided("flush_window(all_targets, $1)")),
    ("Win_sync", one_sided("sync_window($1)")),

    ("File_open", Treatment("io", "FILE_IO_METADATA", "open_file($1, $2, $3, $5)")),
    ("File_close", Treatment("io", "FILE_IO_METADATA", "close_file($1)")),
    ("File_sync", Treatment("io", "FILE_IO", "sync_file($1)")),
    *file_transfers(),

    ("File_(get_size|set_size|get_position_shared)", Treatment("io", "FILE_IO_METADATA")),
    (r"Wtime|Wtick|Initialized|Finalized|Query_thread|Is_thread_main|Test_cancelled|Address|Aint_.*|T_.*|Abi_.*"
     r"|.*_(c2f|f2c|c2f08|f082c|f082f|f2f08|toint|fromint)|Get_.*|.*_get|.*_get_.*|Status_.*|Error_.*|Info_.*"
     r"|.*_(rank|size|size_x|compare|test_inter|neighbors|neighbors_count)|Cart_(coords|shift)|Topo_test"
     r"|Group_translate_ranks|Type_(extent|lb|ub)|Op_commutative|Win_shared_query", Treatment("local")),
    ("File_.*", Treatment("io", "FILE_IO_METADATA")),
    ("Win_.*", Treatment("rma")),
    ("Type_.*|Pack.*|Unpack.*", Treatment("datatype")),
    ("(Comm|Group|Cart|Graph)_.*", Treatment("communicator")),
]


def treatment_of(name: str) -> Treatment:
    base = name.removeprefix("MPI_").removesuffix("_c")
    return next((treatment for pattern, treatment in TABLE if re.fullmatch(pattern, base)), Treatment("other"))


def is_frequent(name: str) -> bool:
    """Whether programs call it so often that its wrapper is worth a copy of the whole hot path."""
    return re.fullmatch("MPI_(Send|Recv|Isend|Irecv|Sendrecv|Wait|Waitall|Test)", name) is not None


def pace_of(name: str) -> str:
    """The function's value of the C++ enumeration Pace."""
    if treatment_of(name).call_class == "poll":
        return "polls"
    waits = re.fullmatch("MPI_(Recv|Probe|Mprobe|Wait.*|Barrier|Allreduce|Allgatherv?|Alltoall[vw]?)(_c)?", name)
    return "waits" if waits else "ordinary"
