"""The MPI calls that the shim wraps: the one table that its wrappers are generated from.

A row stands for its calls in every form that the user's mpi.h declares: nonblocking, persistent,
large-count and MPIX. Whatever a prototype tells is not repeated here: the first communicator,
window or file is the call's own, an MPI_Op is recorded, and a final MPI_Request * is a post.
"""

from __future__ import annotations

from .files import FILE_ROWS
from .one_sided import WINDOW_ROWS
from .row import Row


def _message(role: str, buffer: str = "buf, count, type", envelope: str = "peer, tag") -> str:
    return f"describe_message(call, {role}, {buffer}, {envelope});"


_WHOLE = "bcast", "gather", "allgather", "reduce", "allreduce"
_FLOWS = {
    **dict.fromkeys(("bcast", "scatter"), "from_root"),
    **dict.fromkeys(("gather", "reduce"), "to_root"),
    **dict.fromkeys(("allgather", "alltoall", "allreduce", "reduce_scatter"), "everyone"),
}


def _collective(names: str, parameters: str, function: str, *buffers: str) -> Row:
    root = "describe_root(call, root);" if parameters.endswith("root") else ""
    describe = f"{root} describe_{function}(call, {', '.join(buffers)});"
    varying = any(buffer.startswith(("VARYING", "TYPED")) for buffer in buffers)
    has_blocks = function not in ("bcast", "reduce", "allreduce", "exscan")
    row = Row("collective", names, parameters, describe, varying=varying, has_blocks=has_blocks)
    return row._replace(flow=_FLOWS.get(function, ""), is_whole=function in _WHOLE)


_ENVELOPE = "describe_envelope(call, RECV, peer, tag);"
_MATCHED = "message_matched(call, *message, status);"
_BOTH_ENVELOPES = (
    "describe_envelope(call, SEND, to, tag); describe_envelope(call, RECV, from, rtag);"
)
_DERIVED = "comm_derived(call, *created);"
_COMMITTED = "datatype_committed(call, *created);"

_OUT, _IN = "EQUAL(out, n, type)", "EQUAL(in, m, rtype)"
_OUT_V, _IN_V = "VARYING(out, n, at, type)", "VARYING(in, m, rat, rtype)"
_OUT_W, _IN_W = "TYPED(out, n, at, type)", "TYPED(in, m, rat, rtype)"
_RESULT = "EQUAL(in, n, type)"
_ALLREDUCE = _collective("Allreduce", "out in n type", "allreduce", "out", _RESULT)
_DUP = Row(
    "collective",
    "Comm_dup Comm_dup_with_info",
    after="comm_copied(call, *created);",
    makes="COMM",
    family="Comm_dup",
)

ROWS = (
    Row("init", "Init Init_thread", by_hand=True),
    Row("init", "Session_init", by_hand=True, makes="SESSION"),
    Row("finalize", "Finalize Session_finalize", by_hand=True),
    Row(
        "other",
        "Abort",
        "_ code",
        "ending_note_abort(call, code);",
        first="crash_if_handling(); ending_note_nested_abort(call, code);",
        prepare="debugger_hold_abort();",
    ),
    Row(
        "local",
        "Comm_set_errhandler Comm_get_errhandler Win_set_errhandler Win_get_errhandler"
        " Comm_create_errhandler Win_create_errhandler File_create_errhandler",
        by_hand=True,
    ),
    # Point to point
    *(
        Row("send", name, "buf count type peer tag", _message("SEND"), mode=mode)
        for name, mode in (
            ("Send", "standard"),
            ("Bsend", "buffered"),
            ("Ssend", "synchronous"),
            ("Rsend", "ready"),
        )
    ),
    Row("recv", "Recv", "buf count type peer tag", _message("RECV"), any_length=True),
    Row(
        "sendrecv",
        "Sendrecv",
        "out n type to tag in m rtype from rtag",
        _message("SEND", "out, n, type", "to, tag")
        + _message("RECV", "in, m, rtype", "from, rtag"),
        any_length=True,
    ),
    Row(
        "sendrecv",
        "Sendrecv_replace",
        "buf count type to tag from rtag",
        _BOTH_ENVELOPES + " describe_replace(call, buf, count, type);",
    ),
    # The program fills and reads partitions while the request is active: no claim on the buffer.
    *(
        Row(
            "partitioned",
            name,
            "buf parts count type peer tag",
            f"describe_envelope(call, {role}, peer, tag);"
            f" describe_operand(call, {role}, buf, parts * count, type);",
        )
        for name, role in (("Psend", "SEND"), ("Precv", "RECV"))
    ),
    Row("probe", "Probe", "peer tag", _ENVELOPE),
    Row("poll", "Iprobe", "peer tag _ flag", _ENVELOPE, found="*flag"),
    Row("probe", "Mprobe", "peer tag _ message status", _ENVELOPE, _MATCHED, makes="MESSAGE"),
    Row(
        "poll",
        "Improbe",
        "peer tag _ flag message status",
        _ENVELOPE,
        _MATCHED,
        found="*flag",
        makes="MESSAGE",
    ),
    Row(
        "matched_recv",
        "Mrecv",
        "buf count type message",
        "if (message) { message_take(call, *message); }"
        " describe_data(call, RECV, buf, count, type);",
        any_length=True,
    ),
    Row("other", "Buffer_detach"),
    # Requests
    Row("wait_all", "Wait Waitall", by_hand=True),
    Row("wait_any", "Waitany Waitsome", by_hand=True),
    Row("poll", "Test Testall Testany Testsome Request_get_status", by_hand=True),
    Row(
        "poll",
        "Request_get_status_all Request_get_status_any Request_get_status_some",
        by_hand=True,
    ),
    Row("local", "Start Startall Cancel Request_free Request_c2f", by_hand=True),
    Row("other", "Grequest_start"),
    # Collectives
    Row("collective", "Barrier", needs_everyone=True),
    _collective("Bcast", "out n type root", "bcast", _OUT),
    _collective("Gather", "out n type in m rtype root", "gather", _OUT, _IN),
    _collective("Gatherv", "out n type in m rat rtype root", "gather", _OUT, _IN_V),
    _collective("Scatter", "out n type in m rtype root", "scatter", _OUT, _IN),
    _collective("Scatterv", "out n at type in m rtype root", "scatter", _OUT_V, _IN),
    *(
        _collective(f"{prefix}{name}".capitalize(), parameters, prefix + function, out, into)
        for prefix in ("", "neighbor_")
        for name, parameters, function, out, into in (
            ("allgather", "out n type in m rtype", "allgather", _OUT, _IN),
            ("allgatherv", "out n type in m rat rtype", "allgather", _OUT, _IN_V),
            ("alltoall", "out n type in m rtype", "alltoall", _OUT, _IN),
            ("alltoallv", "out n at type in m rat rtype", "alltoall", _OUT_V, _IN_V),
            ("alltoallw", "out n at type in m rat rtype", "alltoall", _OUT_W, _IN_W),
        )
    ),
    _collective("Reduce", "out in n type _ root", "reduce", "out", _RESULT),
    _ALLREDUCE._replace(needs_everyone=True),
    _ALLREDUCE._replace(names="Scan", flow="", is_whole=False),
    _collective("Exscan", "out in n type", "exscan", "out", _RESULT),
    _collective("Reduce_scatter_block", "out in n type", "reduce_scatter", "out", _RESULT),
    _collective(
        "Reduce_scatter", "out in n type", "reduce_scatter", "out", "VARYING(in, n, n, type)"
    ),
    # Communicators
    _DUP,
    _DUP._replace(names="Comm_idup Comm_idup_with_info", family="Comm_idup", nonblocking=True),
    Row(
        "collective",
        "Comm_create Comm_split Comm_split_type Intercomm_merge Cart_create Cart_sub Graph_create"
        " Dist_graph_create Dist_graph_create_adjacent",
        after=_DERIVED,
        makes="COMM",
    ),
    Row(
        "grouping",
        "Comm_create_group",
        "_ group tag",
        after="comm_from_group(call, *created, call->comm);",
        makes="COMM",
        prepare="epoch_open(call, MPIDBG_COUNTER_GROUPED, group, 0);"
        " group_creation_begin(call->comm, tag);",
    ),
    # Only the leaders know the tag, and the two sides have different parents.
    Row(
        "collective",
        "Intercomm_create",
        after="comm_from_group(call, *created, 0);",
        prepare="group_creation_begin(0, 0);",
        makes="COMM",
    ),
    *(
        Row(
            "other",
            name,
            parameters,
            after="comm_from_group(call, *created, 0); fatal_adopt_comm(*created);",
            prepare="group_creation_begin(0, tag ? hash_text(tag) : 0);",
            makes="COMM",
        )
        for name, parameters in (
            ("Comm_create_from_group", "_ tag"),
            ("Intercomm_create_from_groups", "_ _ _ _ tag"),
        )
    ),
    Row(
        "other",
        "Comm_spawn Comm_spawn_multiple Comm_accept Comm_connect Comm_join Comm_get_parent",
        after="comm_connected(call, *created);",
        makes="COMM",
    ),
    Row("local", "Comm_set_name", "comm name", after="comm_named(COMM_KEY(comm), name);"),
    Row("other", "Comm_free Comm_disconnect", frees="COMM"),
    Row("other", "Lookup_name"),
    # Datatypes
    Row(
        "local",
        "Type_create_struct Type_create_hindexed Type_create_hindexed_block Type_create_hvector",
        after="datatype_made(call, *created, mpi.datatype_null);",
        makes="DATATYPE",
    ),
    Row(
        "local",
        "Type_create_resized",
        "type",
        after="datatype_made(call, *created, type);",
        makes="DATATYPE",
    ),
    Row(
        "local",
        "Type_commit Type_dup Type_match_size Type_create_f90_real Type_create_f90_complex"
        " Type_create_f90_integer",
        after=_COMMITTED,
        makes="DATATYPE",
    ),
    Row(
        "local",
        "Type_get_contents",
        "type",
        after="datatype_decoded(call, type, created);",
        makes="DATATYPE",
    ),
    Row(
        "local",
        "File_get_view",
        "_ _ etype type",
        after="datatypes_given(call, etype, 1); datatypes_given(call, type, 1);",
    ),
    Row("local", "Type_set_name", "type name", after="datatype_named(type, name);"),
    Row("local", "Type_free", frees="DATATYPE"),
    Row("local", "Free_mem", frees="MEMORY"),
    *WINDOW_ROWS,
    *FILE_ROWS,
)
