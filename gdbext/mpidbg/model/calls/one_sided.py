"""The rows of the calls on windows."""

from __future__ import annotations

from .row import Row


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


_WHOLE_WINDOW = "requests_synchronised(call, MPI_ANY_SOURCE);"
_TARGET = "describe_peer(call, SEND, peer);"
_ONE_TARGET = "requests_synchronised(call, peer);"
_ALL = ".is_for_all = true"
_AT_TARGET = "peer disp tcount ttype"
_ATTACHED = _memory("DYNAMIC", unit="1")

WINDOW_ROWS = (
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
)
