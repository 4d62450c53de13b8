"""Puts into words what happened to a buffer while MPI had it."""

from __future__ import annotations

import os
import re
import shlex

from ...model import Finding, Location, Observation, Request, kinds, roles, variants
from ...model.calls import traits_of
from ...model.observations import (
    Accessed,
    Freed,
    OutOfScope,
    Overlap,
    Read,
    Reallocated,
    Unmapped,
    Written,
)
from ...model.ownership import is_fortran
from ...phrases import describe_transfer

NOUNS = {"send": "send buffer", "recv": "receive buffer"}
_GROWTH = (
    r"std::(\w+::)?vector::(_M_realloc|_M_default_append|_M_\w*insert|_M_assign|reserve|resize"
    r"|shrink|_*(push|emplace)_back|__append)"
)
_WAIT_FIRST = "The buffer is MPI's until the request completes. Wait for it first."


def _pending(request: Request) -> str:
    if request.cancelled:
        return "cancelled, but not yet waited for"
    return "not yet waited for" if request.handle is not None else "window not yet synchronised"


def _posted(seen: Observation, pending: bool = True) -> Location:
    detail = describe_transfer(seen.posted.arguments, seen.role)
    if pending:
        detail += f"; {_pending(seen.posted)}"
    role = roles.STARTED if seen.posted.persistent else roles.POSTED
    return Location(role, seen.posted.site, detail)


def _is_fortran_temporary(seen: Observation) -> bool:
    """The compiler frees one right after the call that it was made for, on the same line."""
    freed = seen.site.where
    if not freed or not is_fortran(freed.file) or re.match("deallocate", freed.text or "", re.I):
        return False
    return any(f.place == freed.place and f.offset != freed.offset for f in seen.posted.site.stack)


def _why_freed(seen: Freed) -> str:
    functions = [frame.function or "" for frame in seen.site.stack]
    modules = " ".join(frame.module or "" for frame in seen.site.stack[:6])
    if seen.posted.cancelled:
        return "MPI_Cancel does not complete a request. Wait for it before you free its buffer."
    if _is_fortran_temporary(seen):
        return (
            "The compiler passed a temporary copy of this array section or expression, and freed"
            " it after the call. Pass a contiguous array, or describe the section with a datatype."
        )
    if any(re.match(_GROWTH, function) for function in functions):
        return (
            "Growing a std::vector moves its elements."
            " Reserve its size first, or wait before growing it."
        )
    if seen.site.is_python and "MPI_Free_mem" not in functions:
        what = "numpy array" if "_multiarray_umath" in modules else "buffer"
        return (
            f"Python collected the {what} when its last reference went."
            " Keep the request, which holds it, and wait for that."
        )
    if seen.site.where in seen.posted.site.callers:  # free() was that function's last act
        return "The function called here freed it on returning. Wait before it returns."
    if isinstance(seen, Reallocated):
        return "realloc may move the block. Wait for the request before you resize it."
    if any("::~" in function for function in functions):
        return "A destructor freed it. Keep its owner alive until the request has completed."
    return "MPI may use the buffer until the request completes. Wait for it before you free it."


def freed(seen: Freed, rank: int) -> Finding:
    verb = "reallocated" if isinstance(seen, Reallocated) else "freed"
    inside = f"a block of {seen.block_bytes} bytes, with the buffer at byte {seen.offset}"
    where = Location(roles.FREED, seen.site, inside if seen.offset > 0 else "")
    message = f"{NOUNS[seen.role]} {verb} while in flight"
    locations = [where, _posted(seen)]
    return Finding.of(kinds.BUFFER_FREE, message, [rank], locations, _why_freed(seen))


def gone(seen: Observation, rank: int) -> Finding:
    if isinstance(seen, Unmapped):
        message = "was unmapped while in flight"
        locations = [_posted(seen), Location(roles.NOTICED, seen.site)]
    else:
        message = "was freed before its persistent request was started"
        locations = [_posted(seen, pending=False), Location(roles.MADE, seen.site)]
    advice = "Keep the buffer for as long as the request may use it."
    return Finding.of(kinds.BUFFER_FREE, f"{NOUNS[seen.role]} {message}", [rank], locations, advice)


def out_of_scope(seen: OutOfScope, rank: int) -> Finding:
    frames = seen.posted.site.real_frames
    known = 0 <= seen.frame_depth < len(frames) and not seen.posted.persistent
    function = frames[seen.frame_depth][-1].function if known else None
    owner = f"{function}()" if function else "a function"
    return Finding.of(
        kinds.BUFFER_SCOPE,
        f"{NOUNS[seen.role]} went out of scope while in flight",
        [rank],
        [_posted(seen), Location(roles.NOTICED, seen.site)],
        f"It is a local variable of {owner}, which has returned."
        " Wait before returning, or keep the buffer somewhere that lasts.",
    )


def overlap(seen: Overlap, rank: int) -> Finding:
    current = seen.current or seen.posted
    role = roles.SENT if seen.current_role == "send" else roles.RECEIVED
    detail = describe_transfer(current.arguments, seen.current_role)
    pending = "send" if seen.role == "send" else "receive"
    shared = f"they share byte {seen.offset} of the pending buffer"
    advice = (
        "Only sends may share memory. Use a second buffer, or wait for the pending request first."
    )
    if seen.site.is_python:  # numpy keeps small blocks for reuse, so we never see them freed
        advice += " If these are two arrays, the first was collected: keep its request."
    return Finding.of(
        kinds.BUFFER_OVERLAP,
        f"{NOUNS[seen.current_role]} overlaps the buffer of a pending {pending}",
        [rank],
        [Location(role, seen.site, f"{detail}; {shared}"), _posted(seen)],
        advice,
    )


def aliased(seen: Observation, rank: int) -> Finding:
    call = seen.posted.call
    advice = "Pass MPI_IN_PLACE for the buffer that is already in place, or use a second one."
    which, kind = "send and receive buffers", kinds.BUFFER_OVERLAP
    # With MPI_IN_PLACE, what is sent is one of the receive blocks.
    if seen.role == seen.current_role or not seen.posted.arguments.send:
        kind = kinds.INVALID_ARGUMENT
        which, advice = "receive blocks", "Give each rank's block displacements of its own."
    elif traits_of(call).kind == "sendrecv":
        advice = "Use MPI_Sendrecv_replace, or a second buffer."
    advice += " If they are two variables, then a count is too large for one of them."
    called = Location(roles.CALLED, seen.site, describe_transfer(seen.posted.arguments))
    message = f"the {which} of {call} overlap"
    return Finding.of(kind, message, [rank], [called], advice)


def changed(seen: Observation, rank: int) -> Finding:
    where = seen.posted.site.where
    command = "mpidbg run --level watch"
    if where and where.file and where.line:
        command += f" --watch-site {shlex.quote(f'{os.path.basename(where.file)}:{where.line}')}"
    return Finding.of(
        kinds.BUFFER_WRITE,
        "send buffer changed while in flight",
        [rank],
        [_posted(seen, pending=False), Location(roles.COMPLETED, seen.site)],
        f"Something wrote to it between these two lines. To find what: {command} -- ...",
    )


def touched(seen: Accessed, rank: int) -> Finding:
    verb = {Written: roles.WRITTEN, Read: roles.READ, Accessed: roles.ACCESSED}[type(seen)]
    return Finding.of(
        kinds.BUFFER_WRITE if isinstance(seen, Written) else kinds.BUFFER_READ,
        f"{NOUNS[seen.role]} {verb} while in flight",
        [rank],
        [Location(verb, seen.site, f"at byte {seen.offset} of the buffer"), _posted(seen)],
        _WAIT_FIRST,
        variant=variants.INSTRUCTION,
    )
