"""Puts what the shim saw of in-flight buffers into words."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...model import Finding, Location, Observation, Rank, Request, Severity
from ...model.calls import traits_of
from ...model.observations import (
    Accessed,
    Aliased,
    Changed,
    Dangling,
    Fitted,
    Freed,
    LocalBuffer,
    NullBuffer,
    OutOfBounds,
    OutOfScope,
    Overflowed,
    Overlap,
    Oversized,
    Read,
    Reallocated,
    Unmapped,
    Written,
    select,
)
from ...model.ownership import is_fortran
from ...phrases import counted, describe_transfer
from ..folding import fold_findings
from .libraries import excuse_library
from .locals import OversizedLocal, local_overrun

_COUNT_OR_POINTER = (
    "Check the count, which is in elements, and the datatype. The buffer must be one piece of"
    " memory: not the address of a pointer or container, nor the first of separate rows."
)
_NOUNS = {"send": "send buffer", "recv": "receive buffer"}
_GROWTH = re.compile(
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
    role = "started" if seen.posted.persistent else "posted"
    return Location(role, seen.posted.site, detail + f"; {_pending(seen.posted)}" * pending)


def _finding(
    seen: Observation,
    kind: str,
    message: str,
    locations: list[Location],
    advice: str,
    severity: Severity = "error",
    variant: str = "",
) -> Finding:
    return Finding(kind, severity, message, [], locations, advice, seen.times, variant)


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
    if any(_GROWTH.match(function) for function in functions):
        return (
            "Growing a std::vector moves its elements."
            " Reserve its size first, or wait before growing it."
        )
    if seen.site.is_python:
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


def _freed(seen: Freed) -> Finding:
    verb = "reallocated" if isinstance(seen, Reallocated) else "freed"
    inside = f"a block of {seen.block_bytes} bytes, with the buffer at byte {seen.offset}"
    freed = Location("freed", seen.site, inside if seen.offset > 0 else "")
    message = f"{_NOUNS[seen.role]} {verb} while in flight"
    return _finding(seen, "buffer-free", message, [freed, _posted(seen)], _why_freed(seen))


def _gone(seen: Observation) -> Finding:
    if isinstance(seen, Unmapped):
        message, locations = (
            "was unmapped while in flight",
            [_posted(seen), Location("noticed", seen.site)],
        )
    else:
        message = "was freed before its persistent request was started"
        locations = [_posted(seen, pending=False), Location("made", seen.site)]
    advice = "Keep the buffer for as long as the request may use it."
    return _finding(seen, "buffer-free", f"{_NOUNS[seen.role]} {message}", locations, advice)


def _out_of_scope(seen: OutOfScope) -> Finding:
    frames = seen.posted.site.real_frames
    known = 0 <= seen.frame_depth < len(frames) and not seen.posted.persistent
    function = frames[seen.frame_depth][-1].function if known else None
    owner = f"{function}()" if function else "a function"
    return _finding(
        seen,
        "buffer-scope",
        f"{_NOUNS[seen.role]} went out of scope while in flight",
        [_posted(seen), Location("noticed", seen.site)],
        f"It is a local variable of {owner}, which has returned."
        " Wait before returning, or keep the buffer somewhere that lasts.",
    )


def _overlap(seen: Overlap) -> Finding:
    current = seen.current or seen.posted
    verb = "sent" if seen.current_role == "send" else "received"
    detail = describe_transfer(current.arguments, seen.current_role)
    pending = "send" if seen.role == "send" else "receive"
    shared = f"they share byte {seen.offset} of the pending buffer"
    return _finding(
        seen,
        "buffer-overlap",
        f"{_NOUNS[seen.current_role]} overlaps the buffer of a pending {pending}",
        [Location(verb, seen.site, f"{detail}; {shared}"), _posted(seen)],
        "Only sends may share memory. Use a second buffer, or wait for the pending request first."
        # numpy keeps small blocks for reuse, so we never see them freed.
        + " If these are two arrays, the first was collected: keep its request."
        * seen.site.is_python,
    )


def _aliased(seen: Observation) -> Finding:
    call = seen.posted.call
    advice = "Pass MPI_IN_PLACE for the buffer that is already in place, or use a second one."
    which = "send and receive buffers"
    if seen.role == seen.current_role:
        which, advice = "receive blocks", "Give each rank's block displacements of its own."
    elif traits_of(call).kind == "sendrecv":
        advice = "Use MPI_Sendrecv_replace, or a second buffer."
    advice += " If they are two variables, then a count is too large for one of them."
    called = Location("called", seen.site, describe_transfer(seen.posted.arguments))
    return _finding(seen, "buffer-overlap", f"the {which} of {call} overlap", [called], advice)


def _overrun_advice(seen: OutOfBounds, element_bytes: int) -> str:
    # Where each block has a datatype of its own, displacements are in bytes.
    if traits_of(seen.posted.call).varying and element_bytes:
        return "Check the counts and the displacements: both are in elements, not in bytes."
    if seen.end - seen.start != seen.object_bytes * element_bytes:
        return _COUNT_OR_POINTER
    return "Check the count and the datatype: a count is in elements of the datatype, not in bytes."


def _overrun(seen: OutOfBounds, outcome: str = "", severity: Severity = "error") -> Finding:
    # gcc numbers a function's static variables, and gfortran puts a module's name first.
    name = re.sub(r"\.\d+$|^__\w+_MOD_|^_Z(L|Z.*E)\d+", "", seen.symbol)
    home = f"the variable {name}" if name else "its heap block"
    home = "its function's stack frame" if name == "(stack)" else home
    arguments = seen.posted.arguments
    operand = (arguments.send if seen.role == "send" else arguments.recv) or arguments.main
    datatype = operand.datatype.name if operand.datatype else "its datatypes"
    detail = (
        f"{operand.elements} x {datatype} span bytes {seen.start} to {seen.end - 1}"
        f" of {home}, which has {counted(seen.object_bytes, 'byte')}"
    )
    verb = "starts before" if seen.start < 0 else "runs past the end of"
    return _finding(
        seen,
        "buffer-overrun",
        f"{_NOUNS[seen.role]} {verb} {home}",
        [Location("posted", seen.site, detail + outcome)],
        _overrun_advice(seen, operand.datatype.size if operand.datatype else 0),
        severity,
    )


def _null(seen: Observation) -> Finding:
    posted = Location("posted", seen.site, describe_transfer(seen.posted.arguments, seen.role))
    advice = "Only a buffer that the call ignores on this rank, or one of no bytes, may be null."
    message = f"{_NOUNS[seen.role]} is a null pointer"
    return _finding(seen, "buffer-overrun", message, [posted], advice, variant="null")


def _oversized(seen: Oversized, rank: Rank) -> Finding:
    """An error only if a message really was too long, or the rank died of receiving one."""
    overflowed = [one for one in rank.all_observed(Overflowed) if one.site is seen.site]
    if overflowed:
        return _overrun(seen, f"; a message of {overflowed[-1].message_bytes} bytes arrived")
    fitted = [one for one in rank.all_observed(Fitted) if one.site is seen.site]
    settled = fitted[-1].times if fitted else 0
    if settled < seen.times and rank.died:
        return _overrun(seen, "; the rank died before the receive completed")
    return _overrun(seen, "; no message has been that long yet", "warning")


def _changed(seen: Observation) -> Finding:
    where = seen.posted.site.where
    command = "mpidbg run --level watch"
    if where and where.file and where.line:
        command += f" --watch-site {shlex.quote(f'{os.path.basename(where.file)}:{where.line}')}"
    return _finding(
        seen,
        "buffer-write",
        "send buffer changed while in flight",
        [_posted(seen, pending=False), Location("completed", seen.site)],
        f"Something wrote to it between these two lines. To find what: {command} -- ...",
    )


def _touched(seen: Accessed) -> Finding:
    verb = {Written: "written", Read: "read", Accessed: "accessed"}[type(seen)]
    return _finding(
        seen,
        "buffer-write" if isinstance(seen, Written) else "buffer-read",
        f"{_NOUNS[seen.role]} {verb} while in flight",
        [Location(verb, seen.site, f"at byte {seen.offset} of the buffer"), _posted(seen)],
        _WAIT_FIRST,
        variant="instruction",
    )


_WORDINGS: dict[type[Observation], Callable[[Any], Finding]] = {
    Freed: _freed,
    Reallocated: _freed,
    Unmapped: _gone,
    Dangling: _gone,
    OutOfScope: _out_of_scope,
    Overlap: _overlap,
    Aliased: _aliased,
    OutOfBounds: _overrun,
    OversizedLocal: lambda seen: _overrun(seen, "; only a shorter message fits", "warning"),
    NullBuffer: _null,
    Changed: _changed,
    Written: _touched,
    Read: _touched,
    Accessed: _touched,
}


def buffer_finding(seen: Observation, rank: int) -> Finding:
    (seen,) = select([seen], *_WORDINGS)
    finding = _WORDINGS[type(seen)](seen)
    finding.ranks = [rank]
    return excuse_library(finding)


def _findings_of(rank: Rank) -> Iterator[Finding]:
    overruns = map(local_overrun, rank.all_observed(LocalBuffer))
    for seen in (*rank.all_observed(Oversized, *_WORDINGS), *filter(None, overruns)):
        if isinstance(seen, Oversized):
            finding = _oversized(seen, rank)
            finding.ranks = [rank.rank]
            yield finding
        else:
            yield buffer_finding(seen, rank.rank)


def buffer_findings(ranks: Iterable[Rank]) -> list[Finding]:
    return fold_findings(finding for rank in ranks for finding in _findings_of(rank))
