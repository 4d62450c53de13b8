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
    makes: str = ""  # the kind of object that it makes; most are in the parameter `created`
    frees: str = ""  # the kind of object that its first parameter frees
    any_length: bool = False  # its count is only an upper bound on what it receives
    by_hand: bool = False  # the shim has its WRAPPER(NAME, ...)
    nonblocking: bool = False  # already under these names
    mode: str = ""  # of a send: "standard", "buffered", "synchronous" or "ready"
    family: str = ""  # the call that its names match as on other ranks, if not each as itself
    varying: bool = False  # it has a count for each peer
    has_blocks: bool = False  # a buffer of it has a block for each peer
    flow: str = ""  # whose part a result needs: "everyone", "from_root" or "to_root"; else some
    is_whole: bool = False  # its result is all of the data, not this rank's part of it
    needs_everyone: bool = False  # it cannot end before all have joined, unless it has no data
    moves_epoch: bool = False  # it opens or closes an epoch of its window


class Traits(NamedTuple):
    """What one form of a call does."""

    kind: str = "other"
    family: str = ""  # equal for the collectives that match each other
    blocks: bool = False  # it may wait for another rank
    persistent: bool = False
    mode: str = ""
    varying: bool = False
    has_blocks: bool = False
    flow: str = ""
    is_whole: bool = False
    needs_everyone: bool = False
    makes: str = ""
    frees: str = ""
    exposes: bool = False  # it gives memory of the program's to a window
    opens_epoch: str = ""  # the call that closes it

    @property
    def sends(self) -> bool:
        """A point-to-point message."""
        return self.kind in ("send", "sendrecv")

    @property
    def receives(self) -> bool:
        return self.kind in ("recv", "sendrecv", "matched_recv")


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


def _rma(role: str, buffer: str = "buf, count, type") -> str:
    return f"describe_rma(call, {role}, {buffer}, peer);"


def _access(names: str, parameters: str, describe: str, kind: str) -> Row:
    """A one-sided operation. Those on a single element have one datatype for all."""
    data = "tcount, ttype" if "ttype" in parameters else "1, type"
    access = f"const struct rma_access access = {{RMA_{kind}, peer, disp, {data}}};"
    prepare = f"{access} on_rma_access(call, &access);"
    return Row("rma", names, parameters, describe, "on_rma_accessed(call, &access);", prepare)


def _sync(row: Row, kind: str, *fields: str) -> Row:
    """The row of a call that synchronises a window, with its events."""
    names = row.parameters.split()
    named = {"peer": "target", "group": "group", "assertion": "assertion"}
    given = [*fields, *(f".{field} = {name}" for name, field in named.items() if name in names)]
    sync = f"const struct window_sync sync = {{{', '.join([f'.kind = SYNC_{kind}', *given])}}};"
    return row._replace(
        prepare=f"{sync} on_window_synchronising(call, &sync); {row.prepare}",
        after=f"{row.after} on_window_synchronised(call, &sync);",
        moves_epoch=kind not in ("FLUSH", "FLUSH_LOCAL", "MEMORY"),
    )


def _memory(flavour: str, base: str = "base", size: str = "size", unit: str = "unit") -> str:
    return f"&(struct window_memory){{WINDOW_{flavour}, (uintptr_t){base}, {size}, {unit}}}"


def _window(name: str, parameters: str, memory: str) -> Row:
    after = (
        "window_created(call, *created); fatal_adopt_window(*created);"
        f" on_window_created(call, *created, {memory});"
    )
    return Row("collective", name, parameters, after=after, makes="WINDOW")


def _write(at: bool, is_split: bool) -> str:
    fields = f"file, {not at:d}, {is_split:d}, {'offset' if at else 0}, buf, count, type"
    return f"on_file_write(call, &(struct file_write){{{fields}}});"


def _io(kind: str, suffixes: str, at: bool = False) -> Iterator[Row]:
    """Libraries match a collective at an offset with the same one at the file pointer."""
    for verb, role in ("read", "RECV"), ("write", "SEND"):
        for suffix in suffixes.split(","):
            is_placed = verb == "write" and not suffix.startswith(("_shared", "_ordered"))
            yield Row(
                kind,
                f"File_{verb}_at{suffix}" if at else f"File_{verb}{suffix}",
                "file offset buf count type" if at else "file buf count type",
                f"describe_data(call, {role}, buf, count, type);",
                prepare=_write(at, suffix.endswith("_begin")) if is_placed else "",
                any_length=verb == "read",
                family=f"File_{verb}{suffix}",
            )


_ENVELOPE = "describe_envelope(call, RECV, peer, tag);"
_MATCHED = "message_matched(call, *message, status);"
_BOTH_ENVELOPES = (
    "describe_envelope(call, SEND, to, tag); describe_envelope(call, RECV, from, rtag);"
)
_DERIVED = "comm_derived(call, *created);"
_WHOLE_WINDOW = "requests_synchronised(call, MPI_ANY_SOURCE);"
_TARGET = "describe_peer(call, SEND, peer);"
_ONE_TARGET = "requests_synchronised(call, peer);"
_ALL = ".is_for_all = true"
_AT_TARGET = "peer disp tcount ttype"
_ATTACHED = _memory("DYNAMIC", unit="1")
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
    # One-sided
    _window("Win_create", "base size unit", _memory("GIVEN"))._replace(
        prepare=f"on_window_memory_given(call, {_memory('GIVEN')});"
    ),
    _window("Win_allocate", "size unit _ _ base", _memory("ALLOCATED", "*(void **)base")),
    _window("Win_allocate_shared", "size unit _ _ base", _memory("SHARED", "*(void **)base")),
    _window("Win_create_dynamic", "", _memory("DYNAMIC", "0", "0", "1")),
    Row(
        "local",
        "Win_attach",
        "_ base size",
        prepare=f"on_window_memory_given(call, {_ATTACHED});",
        after=f"on_window_attached(call, {_ATTACHED});",
    ),
    Row("local", "Win_detach", "_ base", after="on_window_detached(call, (uintptr_t)base);"),
    _sync(Row("collective", "Win_free", after=_WHOLE_WINDOW, frees="WINDOW"), "FREE"),
    Row("local", "Win_set_name", "win name", after="comm_named(WINDOW_KEY(win), name);"),
    _access("Put Rput", f"buf count type {_AT_TARGET}", _rma("SEND"), "PUT"),
    _access("Get Rget", f"buf count type {_AT_TARGET}", _rma("RECV"), "GET"),
    _access("Accumulate Raccumulate", f"buf count type {_AT_TARGET}", _rma("SEND"), "ACCUMULATE"),
    _access(
        "Get_accumulate Rget_accumulate",
        f"out n type in m rtype {_AT_TARGET}",
        _rma("SEND", "out, n, type") + _rma("RECV", "in, m, rtype"),
        "ACCUMULATE",
    ),
    _access(
        "Fetch_and_op",
        "out in type peer disp",
        _rma("SEND", "out, 1, type") + _rma("RECV", "in, 1, type"),
        "ACCUMULATE",
    ),
    _access(
        "Compare_and_swap",
        "out old in type peer disp",
        _rma("SEND", "old, 1, type") + _rma("SEND", "out, 1, type") + _rma("RECV", "in, 1, type"),
        "COMPARE_AND_SWAP",
    ),
    _sync(Row("collective", "Win_fence", "assertion", after=_WHOLE_WINDOW), "FENCE"),
    *(
        _sync(
            Row(
                kind,
                f"Win_{verb}",
                "group assertion",
                prepare=f"epoch_open(call, MPIDBG_COUNTER_{counter}, group, assertion);",
            ),
            verb.upper(),
        )
        for kind, verb, counter in (
            ("exposing", "post", "EXPOSED"),
            ("access", "start", "ACCESSED"),
        )
    ),
    _sync(
        Row("access", "Win_complete", after=f"{_WHOLE_WINDOW} epoch_complete(call);"), "COMPLETE"
    ),
    _sync(Row("exposure", "Win_wait"), "WAIT"),
    _sync(Row("poll", "Win_test", "_ flag", found="*flag"), "WAIT"),
    _sync(
        Row(
            "lock",
            "Win_lock",
            "kind peer assertion",
            _TARGET,
            prepare="epoch_lock(call, peer,"
            " kind == MPI_LOCK_SHARED ? LOCKED_SHARED : LOCKED_EXCLUSIVE);",
        ),
        "LOCK",
        ".is_exclusive = kind != MPI_LOCK_SHARED",
    ),
    _sync(
        Row(
            "lock",
            "Win_unlock",
            "peer",
            _TARGET,
            f"{_ONE_TARGET} epoch_lock(call, peer, UNLOCKED);",
        ),
        "UNLOCK",
    ),
    _sync(Row("lock", "Win_flush", "peer", _TARGET, _ONE_TARGET), "FLUSH"),
    _sync(Row("lock", "Win_flush_local", "peer", _TARGET, _ONE_TARGET), "FLUSH_LOCAL"),
    _sync(
        Row(
            "other",
            "Win_lock_all",
            "assertion",
            prepare="epoch_lock(call, MPI_ANY_SOURCE, LOCKED_SHARED);",
        ),
        "LOCK",
        _ALL,
    ),
    _sync(
        Row(
            "other",
            "Win_unlock_all",
            after=f"{_WHOLE_WINDOW} epoch_lock(call, MPI_ANY_SOURCE, UNLOCKED);",
        ),
        "UNLOCK",
        _ALL,
    ),
    _sync(Row("other", "Win_flush_all", after=_WHOLE_WINDOW), "FLUSH", _ALL),
    _sync(Row("other", "Win_flush_local_all", after=_WHOLE_WINDOW), "FLUSH_LOCAL", _ALL),
    _sync(Row("other", "Win_sync"), "MEMORY"),
    # Files
    Row(
        "collective",
        "File_open",
        "_ name mode",
        after="file_opened(call, *created, name); on_file_opened(call, *created, name, mode);",
        makes="FILE",
    ),
    Row("collective", "File_close", frees="FILE"),
    Row(
        "collective",
        "File_set_view",
        "_ disp etype type format",
        after="on_file_view_set(call, disp, etype, type, format);",
    ),
    Row("collective", "File_set_atomicity", "_ flag", after="on_file_made_atomic(call, flag);"),
    Row("collective", "File_set_size File_preallocate File_set_info File_sync File_seek_shared"),
    *_io("other", ",_shared"),
    *_io("other", "", at=True),
    *_io("collective", "_all,_ordered,_all_begin,_ordered_begin"),
    *_io("collective", "_all,_all_begin", at=True),
    Row(
        "other",
        "File_read_all_end File_read_at_all_end File_read_ordered_end File_write_ordered_end"
        " File_delete",
    ),
    Row("other", "File_write_all_end File_write_at_all_end", after="on_file_write_ended(call);"),
)


_WAITING = (
    *("send", "recv", "sendrecv", "matched_recv", "probe", "wait_all", "wait_any"),
    *("collective", "grouping", "access", "exposure", "lock", "finalize"),
)


_EPOCH_ENDS = {
    "Win_fence": "MPI_Win_fence",
    "Win_post": "MPI_Win_wait",
    "Win_start": "MPI_Win_complete",
    "Win_lock": "MPI_Win_unlock",
    "Win_lock_all": "MPI_Win_unlock_all",
}


def _forms(name: str) -> dict[str, str]:
    """As the standard spells them."""
    group, _, verb = name.partition("_")
    nonblocking = f"File_i{verb}" if group == "File" else f"I{name[0].lower()}{name[1:]}"
    return {"plain": name, "nonblocking": nonblocking, "persistent": f"{name}_init"}


def _traits(row: Row, name: str, form: str) -> Traits:
    return Traits(
        row.kind,
        family=f"MPI_{_forms(row.family or name)[form]}",
        blocks=row.kind in _WAITING and form == "plain" and not row.nonblocking,
        persistent=form == "persistent",
        mode=row.mode,
        varying=row.varying,
        has_blocks=row.has_blocks,
        flow=row.flow,
        is_whole=row.is_whole,
        needs_everyone=row.needs_everyone,
        makes=row.makes,
        frees=row.frees,
        exposes=name in ("Win_create", "Win_attach"),
        opens_epoch=_EPOCH_ENDS.get(name, ""),
    )


@cache
def calls_by_name() -> dict[str, tuple[Row, Traits]]:
    """Every name that a row could have. A call's own row wins over one that it is a form of."""
    pairs = [(name, row) for row in ROWS for name in row.names.split()]
    calls = {
        spelling: (row, _traits(row, name, form))
        for name, row in pairs
        if not row.by_hand
        for form, spelt in _forms(name).items()
        for spelling in (f"MPI_{spelt}", f"MPI_{spelt}_c", f"MPIX_{spelt}")
    }
    calls.update((f"MPI_{name}", (row, _traits(row, name, "plain"))) for name, row in pairs)
    return calls


def traits_of(call: str) -> Traits:
    known = calls_by_name().get(call)
    return known[1] if known else Traits(family=call)


def buffer_position(call: str, role: str) -> int | None:
    """Among the call's arguments."""
    known = calls_by_name().get(call)
    names = known[0].parameters.split() if known else []
    choices = ("buf", "out") if role == "send" else ("buf", "in", "out")
    return next((names.index(name) for name in choices if name in names), None)


def kind_of(call: str) -> str:
    return traits_of(call).kind
