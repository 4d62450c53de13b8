"""The MPI calls that the shim wraps: the one table that its wrappers are generated from.

A row stands for its calls in every form that the user's mpi.h declares: nonblocking, persistent,
large-count and MPIX. Whatever a prototype tells is not repeated here: the first communicator,
window or file is the call's own, an MPI_Op is recorded, and a final MPI_Request * is a post.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple


class Row(NamedTuple):
    kind: str
    names: str
    parameters: str = ""  # our names for the leading parameters, since each mpi.h has its own
    describe: str = ""  # C, before the real call
    after: str = ""  # C, once it has succeeded
    prepare: str = ""  # C, like `describe` but without the lock
    first: str = ""  # C, before all else, even within another call
    found: str = ""  # C, for a poll: whether it found something
    frees: str = ""  # the kind of object that its first parameter frees
    any_length: bool = False  # its count is only an upper bound on what it receives
    by_hand: bool = False  # the shim has its wrap_NAME()


def _message(role: str, buffer: str = "buf, count, type", envelope: str = "peer, tag") -> str:
    return f"describe_message(call, {role}, {buffer}, {envelope});"


def _collective(names: str, parameters: str, function: str, *buffers: str) -> Row:
    root = "describe_root(call, root);" if parameters.endswith("root") else ""
    describe = f"{root} describe_{function}(call, {', '.join(buffers)});"
    return Row("collective", names, parameters, describe)


def _rma(role: str, buffer: str = "buf, count, type") -> str:
    return f"describe_rma(call, {role}, {buffer}, peer);"


def _io(kind: str, suffixes: str, parameters: str) -> Iterator[Row]:
    for verb, role in ("read", "RECV"), ("write", "SEND"):
        names = " ".join(f"File_{verb}{suffix}" for suffix in suffixes.split(","))
        describe = f"describe_data(call, {role}, buf, count, type);"
        yield Row(kind, names, parameters, describe, any_length=verb == "read")


_ENVELOPE = "describe_envelope(call, RECV, peer, tag);"
_MATCHED = "request_post_message(call, *message, status);"
_BOTH_ENVELOPES = (
    "describe_envelope(call, SEND, to, tag); describe_envelope(call, RECV, from, rtag);"
)
_DERIVED = "comm_derived(call, *created);"
_WHOLE_WINDOW = "requests_synchronised(call, MPI_ANY_SOURCE);"
_TARGET = "describe_peer(call, SEND, peer);"
_ONE_TARGET = "requests_synchronised(call, peer);"
_COMMITTED = "datatype_committed(call, *created);"

_OUT, _IN = "EQUAL(out, n, type)", "EQUAL(in, m, rtype)"
_OUT_V, _IN_V = "VARYING(out, n, at, type)", "VARYING(in, m, rat, rtype)"
_OUT_W, _IN_W = "TYPED(out, n, at, type)", "TYPED(in, m, rat, rtype)"
_RESULT = "EQUAL(in, n, type)"

ROWS = (
    Row("init", "Init Init_thread", by_hand=True),
    Row("finalize", "Finalize", by_hand=True),
    Row(
        "other",
        "Abort",
        "_ code",
        "errors_note_abort(call, code);",
        first="crash_if_handling(); errors_note_nested_abort(call, code);",
        prepare="debugger_hold_abort();",
    ),
    Row(
        "local",
        "Comm_set_errhandler Comm_get_errhandler Win_set_errhandler Win_get_errhandler"
        " Comm_create_errhandler Win_create_errhandler File_create_errhandler",
        by_hand=True,
    ),
    # Point to point
    Row("send", "Send Bsend Ssend Rsend", "buf count type peer tag", _message("SEND")),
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
    Row("probe", "Mprobe", "peer tag _ message status", _ENVELOPE, _MATCHED),
    Row("poll", "Improbe", "peer tag _ flag message status", _ENVELOPE, _MATCHED, found="*flag"),
    Row(
        "matched_recv",
        "Mrecv",
        "buf count type message",
        "if (message) { request_take_message(call, *message); }"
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
    Row("collective", "Barrier"),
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
    _collective("Allreduce Scan", "out in n type", "allreduce", "out", _RESULT),
    _collective("Exscan", "out in n type", "exscan", "out", _RESULT),
    _collective("Reduce_scatter_block", "out in n type", "reduce_scatter", "out", _RESULT),
    _collective(
        "Reduce_scatter", "out in n type", "reduce_scatter", "out", "VARYING(in, n, n, type)"
    ),
    # Communicators
    Row(
        "collective",
        "Comm_dup Comm_dup_with_info Comm_idup Comm_idup_with_info",
        after="comm_copied(call, *created);",
    ),
    Row(
        "collective",
        "Comm_create Comm_split Comm_split_type Intercomm_merge Cart_create Cart_sub Graph_create"
        " Dist_graph_create Dist_graph_create_adjacent",
        after=_DERIVED,
    ),
    Row(
        "grouping",
        "Comm_create_group",
        "_ group tag",
        after="comm_gathered(call, *created, tag);",
        prepare="epoch_open(call, MPIDBG_TALLY_GROUPED, group);",
    ),
    # Only the leaders' tag counts.
    Row("collective", "Intercomm_create", after="comm_gathered(call, *created, 0);"),
    *(
        Row("other", name, parameters, after="comm_gathered(call, *created, hash_text(tag));")
        for name, parameters in (
            ("Comm_create_from_group", "_ tag"),
            ("Intercomm_create_from_groups", "_ _ _ _ tag"),
        )
    ),
    Row(
        "other",
        "Comm_spawn Comm_spawn_multiple Comm_accept Comm_connect Comm_join Comm_get_parent",
        after="comm_connected(call, *created);",
    ),
    Row("local", "Comm_set_name", "comm name", after="comm_named(COMM_KEY(comm), name);"),
    Row("other", "Comm_free Comm_disconnect", frees="COMM"),
    Row("other", "Lookup_name"),
    # Datatypes
    Row(
        "local",
        "Type_commit Type_dup Type_match_size Type_create_f90_real Type_create_f90_complex"
        " Type_create_f90_integer",
        after=_COMMITTED,
    ),
    Row("local", "Type_set_name", "type name", after="datatype_named(type, name);"),
    Row("local", "Type_free", frees="DATATYPE"),
    Row("local", "Free_mem", frees="MEMORY"),
    # One-sided
    Row(
        "collective",
        "Win_create Win_allocate Win_allocate_shared Win_create_dynamic",
        after="window_created(call, *created); errors_adopt_window(*created);",
    ),
    Row("collective", "Win_free", after=_WHOLE_WINDOW, frees="WINDOW"),
    Row("local", "Win_set_name", "win name", after="comm_named(WINDOW_KEY(win), name);"),
    Row("rma", "Put Rput Accumulate Raccumulate", "buf count type peer", _rma("SEND")),
    Row("rma", "Get Rget", "buf count type peer", _rma("RECV")),
    Row(
        "rma",
        "Get_accumulate Rget_accumulate",
        "out n type in m rtype peer",
        _rma("SEND", "out, n, type") + _rma("RECV", "in, m, rtype"),
    ),
    Row(
        "rma",
        "Fetch_and_op",
        "out in type peer",
        _rma("SEND", "out, 1, type") + _rma("RECV", "in, 1, type"),
    ),
    Row(
        "rma",
        "Compare_and_swap",
        "out old in type peer",
        _rma("SEND", "old, 1, type") + _rma("SEND", "out, 1, type") + _rma("RECV", "in, 1, type"),
    ),
    Row("collective", "Win_fence", after=_WHOLE_WINDOW),
    Row("other", "Win_post", "group", prepare="epoch_open(call, MPIDBG_TALLY_EXPOSED, group);"),
    Row("access", "Win_start", "group", prepare="epoch_open(call, MPIDBG_TALLY_ACCESSED, group);"),
    Row("access", "Win_complete", after=f"{_WHOLE_WINDOW} epoch_complete(call);"),
    Row("exposure", "Win_wait"),
    Row(
        "lock",
        "Win_lock",
        "kind peer",
        _TARGET,
        prepare="epoch_lock(call, peer,"
        " kind == MPI_LOCK_SHARED ? LOCKED_SHARED : LOCKED_EXCLUSIVE);",
    ),
    Row("lock", "Win_unlock", "peer", _TARGET, f"{_ONE_TARGET} epoch_lock(call, peer, UNLOCKED);"),
    Row("lock", "Win_flush Win_flush_local", "peer", _TARGET, _ONE_TARGET),
    Row("other", "Win_lock_all", prepare="epoch_lock(call, MPI_ANY_SOURCE, LOCKED_SHARED);"),
    Row(
        "other",
        "Win_unlock_all",
        after=f"{_WHOLE_WINDOW} epoch_lock(call, MPI_ANY_SOURCE, UNLOCKED);",
    ),
    Row("other", "Win_flush_all Win_flush_local_all", after=_WHOLE_WINDOW),
    Row("other", "Win_sync"),
    Row("poll", "Win_test", "_ flag", found="*flag"),
    # Files
    Row("collective", "File_open", "_ name", after="file_opened(call, *created, name);"),
    Row("collective", "File_close", frees="FILE"),
    Row(
        "collective",
        "File_set_view File_set_size File_preallocate File_set_info File_set_atomicity File_sync"
        " File_seek_shared",
    ),
    *_io("other", ",_shared", "_ buf count type"),
    *_io("other", "_at", "_ _ buf count type"),
    *_io("collective", "_all,_ordered,_all_begin,_ordered_begin", "_ buf count type"),
    *_io("collective", "_at_all,_at_all_begin", "_ _ buf count type"),
    Row(
        "other",
        "File_read_all_end File_read_at_all_end File_read_ordered_end File_write_all_end"
        " File_write_at_all_end File_write_ordered_end File_delete",
    ),
)


def _forms(name: str) -> Iterator[str]:
    family, _, verb = name.partition("_")
    nonblocking = f"File_i{verb}" if family == "File" else f"I{name[0].lower()}{name[1:]}"
    for form in name, nonblocking, f"{name}_init":
        yield from (f"MPI_{form}", f"MPI_{form}_c", f"MPIX_{form}")


@cache
def rows_by_name() -> dict[str, Row]:
    """Every name that a row could have. A call's own row wins over one that it is a form of."""
    pairs = [(name, row) for row in ROWS for name in row.names.split()]
    rows = {form: row for name, row in pairs if not row.by_hand for form in _forms(name)}
    rows.update((f"MPI_{name}", row) for name, row in pairs)
    return rows


def kind_of(call: str) -> str:
    row = rows_by_name().get(call)
    return row.kind if row else "other"


# Aliases come last: a handle keeps the first name that it is given.
PREDEFINED_DATATYPES = """
    CHAR SHORT INT LONG LONG_LONG SIGNED_CHAR UNSIGNED_CHAR UNSIGNED_SHORT UNSIGNED UNSIGNED_LONG
    UNSIGNED_LONG_LONG FLOAT DOUBLE LONG_DOUBLE WCHAR C_BOOL INT8_T INT16_T INT32_T INT64_T UINT8_T
    UINT16_T UINT32_T UINT64_T AINT COUNT OFFSET C_FLOAT_COMPLEX C_DOUBLE_COMPLEX
    C_LONG_DOUBLE_COMPLEX BYTE PACKED CXX_BOOL CXX_FLOAT_COMPLEX CXX_DOUBLE_COMPLEX
    CXX_LONG_DOUBLE_COMPLEX INTEGER REAL DOUBLE_PRECISION COMPLEX DOUBLE_COMPLEX LOGICAL CHARACTER
    INTEGER1 INTEGER2 INTEGER4 INTEGER8 INTEGER16 REAL2 REAL4 REAL8 REAL16 COMPLEX4 COMPLEX8
    COMPLEX16 COMPLEX32 LOGICAL1 LOGICAL2 LOGICAL4 LOGICAL8 FLOAT_INT DOUBLE_INT LONG_INT 2INT
    SHORT_INT LONG_DOUBLE_INT 2REAL 2DOUBLE_PRECISION 2INTEGER 2COMPLEX 2DOUBLE_COMPLEX
    LONG_LONG_INT C_COMPLEX
""".split()
