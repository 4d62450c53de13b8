"""The JSON report, as docs/json.md describes it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..model import Arguments, Call, Comm, Finding, Frame, Job, Operand, Rank, Request, Site, Thread

FORMAT = 1

Object = dict[str, Any]


def _frame(frame: Frame | None) -> Object:
    if frame is None:
        return {"function": None, "file": None, "line": None}
    fields = frame._asdict()
    fields["source"] = fields.pop("text")
    return fields


def _stack(site: Site | None) -> list[Object]:
    return [_frame(frame) for frame in site.stack] if site else []


def _operand(operand: Operand) -> Object:
    return {
        "peer": operand.peer,
        "tag": operand.tag,
        "bytes": operand.bytes,
        "count": operand.elements,
        "datatype": operand.datatype.name if operand.datatype else None,
        "buffer": operand.address,
    }


def _arguments(arguments: Arguments) -> Object:
    fields = _operand(arguments.main)
    fields["direction"] = "send" if arguments.send else "recv" if arguments.recv else None
    fields["comm"] = arguments.comm.name if arguments.comm else None
    if arguments.send and arguments.recv:
        fields["recv"] = _operand(arguments.recv)
    if arguments.root is not None:
        fields["root"] = arguments.root
    if arguments.op:
        fields["op"] = arguments.op
    return fields


def _request(request: Request) -> Object:
    return {
        "number": request.number,
        "call": request.call,
        **_arguments(request.arguments),
        "state": request.state,
        "persistent": request.persistent,
        "cancelled": request.cancelled,
        "awaited_by": request.awaited_by,
        "where": _frame(request.site.where),
    }


def _call(call: Call) -> Object:
    return {
        "number": call.number,
        "call": call.name,
        **_arguments(call.arguments),
        "state": call.state,
        "repeats": call.repeats,
        "request": call.request or None,
        "where": _frame(call.site.where),
    }


def _thread(thread: Thread) -> Object:
    return {
        "tid": thread.tid,
        "stack": _stack(thread.stack),
        "history": [_call(call) for call in thread.history],
    }


def _comm(comm: Comm) -> Object:
    def runs(members: Sequence[range]) -> list[list[int]]:
        return [[run.start, run.step, len(run)] for run in members]

    return {
        "name": comm.name,
        "kind": comm.kind,
        "identity": f"{comm.identity:016x}" if comm.identity else None,
        "rank": comm.rank,
        "members": runs(comm.members),
        "remote_members": runs(comm.remote_members),
        "call": comm.call or None,
        "where": _frame(comm.site.where),
    }


def _rank(rank: Rank, world: int) -> Object:
    thread = rank.lead_thread
    return {
        "rank": rank.rank,
        "world": world,
        "host": rank.host,
        "pid": rank.pid,
        "alive": rank.alive,
        "phase": rank.phase,
        "level": rank.level,
        "library": rank.library,
        "call": _call(thread.call) if thread and thread.call else None,
        "stack": _stack(rank.stack),
        "threads": [_thread(thread) for thread in rank.threads],
        "comms": [_comm(comm) for comm in rank.comms],
        "dropped": rank.gaps,
        "watched": {"buffers": rank.watching.buffers, "lapses": dict(rank.watching.lapses)},
        "requests": [_request(request) for request in rank.requests],
    }


def _finding(finding: Finding, world: int) -> Object:
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "world": world,
        "ranks": finding.ranks,
        "count": finding.count,
        "message": finding.message,
        "advice": finding.advice,
        "locations": [
            {"role": role, **_frame(site.where), "detail": detail, "stack": _stack(site)}
            for role, site, detail in finding.locations
        ],
    }


def report_chunks(jobs: Sequence[Job], notes: Sequence[str] = ()) -> Iterator[str]:
    """One JSON document, a rank at a time, since a rank may have a million requests."""
    head = {
        "format": FORMAT,
        "findings": [_finding(f, world) for world, job in enumerate(jobs) for f in job.findings],
        "deadlocked": any(job.deadlocked for job in jobs),
        "notes": list(dict.fromkeys([*(note for job in jobs for note in job.notes), *notes])),
    }
    yield json.dumps(head, indent=1).removesuffix("\n}") + ',\n "ranks": ['
    ranks = ((rank, world) for world, job in enumerate(jobs) for rank in job.ranks)
    for position, (rank, world) in enumerate(ranks):
        yield f"{',' * bool(position)}\n  {json.dumps(_rank(rank, world))}"
    yield "]\n}\n"
