"""The JSON report, as docs/json.md describes it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..model import (
    Arguments,
    Call,
    Comm,
    Crash,
    Finding,
    Frame,
    Job,
    Operand,
    Rank,
    Request,
    Setting,
    Site,
    Thread,
)
from ..model.internals import Damage, Fifo, Internals, Message, PendingRequest, Unseen
from ..version import FORMAT, VERSION

Object = dict[str, Any]
Sites = dict[Site, int]  # their places in the report's table


def _frame(frame: Frame | None) -> Object:
    if frame is None:
        return {"function": None, "file": None, "line": None}
    return {
        "function": frame.function,
        "file": frame.file,
        "line": frame.line,
        "module": frame.module,
        "offset": frame.offset,
        "owner": frame.owner,
        "callee": frame.callee,
        "source": frame.text,
    }


def _stack(site: Site | None) -> list[Object]:
    return [_frame(frame) for frame in site.stack] if site else []


def _place(site: Site, sites: Sites) -> Object:
    return {"where": _frame(site.where), "site": sites.setdefault(site, len(sites))}


def _operand(operand: Operand) -> Object:
    return {
        "peer": operand.peer,
        "local_peer": operand.local_peer,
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


def _request(request: Request, sites: Sites) -> Object:
    return {
        "number": request.number,
        "call": request.call,
        **_arguments(request.arguments),
        "state": request.state,
        "persistent": request.persistent,
        "cancelled": request.cancelled,
        "awaited_by": request.awaited_by,
        **_place(request.site, sites),
        "start_site": request.start_site and sites.setdefault(request.start_site, len(sites)),
    }


def _call(call: Call, sites: Sites) -> Object:
    return {
        "number": call.number,
        "call": call.name,
        **_arguments(call.arguments),
        "state": call.state,
        "repeats": call.repeats,
        "request": call.request or None,
        "request_count": call.request_count,
        **_place(call.site, sites),
    }


def _thread(thread: Thread, sites: Sites) -> Object:
    return {
        "tid": thread.tid,
        "stack": _stack(thread.stack),
        "history": [_call(call, sites) for call in thread.history],
    }


def _comm(comm: Comm, sites: Sites) -> Object:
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
        **_place(comm.site, sites),
    }


def _crash(crash: Crash) -> Object:
    return {
        "signal": crash.signal,
        "code": crash.code,
        "tid": crash.tid,
        "time": crash.time,
        "address": crash.address,
        "sender": crash.sender,
        "message": crash.message,
        "instruction": crash.instruction,
        "registers": crash.registers,
        "locals": crash.locals,
        "stack_limit": crash.stack_limit,
        "frame_sizes": crash.frame_sizes,
        "where": _frame(crash.site.where),
        "source": [{"line": line, "text": text} for line, text in crash.source.items()],
        "stack": _stack(crash.site),
    }


def _fifo(one: Fifo) -> Object:
    return {
        "address": one.address,
        "head": one.head,
        "tail": one.tail,
        "depth": one.depth,
        "problem": one.problem,
        "torn": one.torn,
    }


def _message(one: Message) -> Object:
    return {
        "source": one.source,
        "target": one.target,
        "tag": one.tag,
        "comm": one.comm,
        "bytes": one.bytes,
        "place": one.place,
        "internal": one.internal,
        "held": one.held,
        "identity": one.identity,
        "comm_id": one.comm_id,
        "context": one.context,
        "sender": one.sender,
        "sequence": one.sequence,
        "neighbour": one.neighbour,
    }


def _pending(one: PendingRequest) -> Object:
    return {
        "address": one.address,
        "kind": one.kind,
        "state": one.state,
        "comm": one.comm,
        "identity": one.identity,
        "persistent": one.persistent,
        "awaited": one.awaited,
        "peer": one.peer,
        "local_peer": one.local_peer,
        "tag": one.tag,
        "internal": one.internal,
        "buffer": one.buffer,
        "elements": one.elements,
        "datatype": one.datatype,
        "bytes": one.bytes,
        "mode": one.mode,
        "freed": one.freed,
        "sequence": one.sequence,
    }


def _unseen(one: Unseen) -> Object:
    return {"source": one.source, "comm": one.comm, "messages": one.messages}


def _damage(one: Damage) -> Object:
    return {
        "kind": one.kind,
        "what": one.what,
        "address": one.address,
        "value": one.value,
        "expected": one.expected,
        "is_shared": one.is_shared,
    }


def _setting(one: Setting) -> Object:
    return {
        "host": one.host,
        "command": one.command,
        "kernel": one.kernel,
        "cpu": one.cpu,
        "cpu_features": one.cpu_features,
        "randomised": one.randomised,
        "mpi": one.mpi,
        "limits": one.limits,
        "libraries": one.libraries,
        "environment": one.environment,
    }


def _internals(found: Internals) -> Object:
    return {
        "version": found.version,
        "problem": found.problem,
        "fifo": _fifo(found.fifo) if found.fifo else None,
        "comms": [{"name": comm.name, "identity": comm.identity} for comm in found.comms],
        "requests": [_pending(one) for one in found.requests],
        "backlog": [_message(one) for one in found.backlog],
        "unseen": [_unseen(one) for one in found.unseen],
        "damage": [_damage(one) for one in found.damage],
    }


def _world(job: Job) -> Object:
    return {
        "deadlocked": job.deadlocked,
        "setting": _setting(job.setting) if job.setting else None,
        "waiting": [
            {
                "ranks": group.ranks,
                "doing": group.doing,
                "where": _frame(group.site.where),
                "is_root": group.is_root,
                "waits_for": group.waits_for,
            }
            for group in job.picture()
        ],
    }


def _rank(rank: Rank, world: int, sites: Sites) -> Object:
    thread = rank.lead_thread
    return {
        "rank": rank.rank,
        "world": world,
        "host": rank.host,
        "pid": rank.pid,
        "alive": rank.alive,
        "phase": rank.phase,
        "exited": rank.exited,
        "ending": rank.ending,
        "crash": _crash(rank.crash) if rank.crash else None,
        "world_size": rank.world_size,
        "level": rank.level,
        "library": rank.library,
        "call": _call(thread.call, sites) if thread and thread.call else None,
        "stack": _stack(rank.stack),
        "threads": [_thread(thread, sites) for thread in rank.threads],
        "comms": [_comm(comm, sites) for comm in rank.comms],
        "dropped": rank.gaps,
        "watched": {
            "buffers": rank.watching.buffers,
            "lapses": dict(rank.watching.lapses),
            "held": rank.watching.held,
        },
        "requests": [_request(request, sites) for request in rank.requests],
        "fifo_heads": rank.fifo_heads,
        "undelivered": [_message(message) for message in rank.undelivered],
        "open_mpi": _internals(rank.internals) if rank.internals else None,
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
        "version": VERSION,
        "findings": [_finding(f, world) for world, job in enumerate(jobs) for f in job.findings],
        "deadlocked": any(job.deadlocked for job in jobs),
        "notes": list(dict.fromkeys([*(note for job in jobs for note in job.notes), *notes])),
        "coverage": [
            {"check": check, "state": state, "ranks": list(ranks), "reason": reason, "world": world}
            for world, job in enumerate(jobs)
            for check, state, ranks, reason in job.coverage
        ],
        "worlds": [_world(job) for job in jobs],
    }
    yield json.dumps(head, indent=1).removesuffix("\n}") + ',\n "ranks": ['
    sites: Sites = {}
    ranks = ((rank, world) for world, job in enumerate(jobs) for rank in job.ranks)
    for position, (rank, world) in enumerate(ranks):
        yield f"{',' * bool(position)}\n  {json.dumps(_rank(rank, world, sites))}"
    yield '],\n "sites": ['
    for position, site in enumerate(sites):
        yield f"{',' * bool(position)}\n  {json.dumps(_stack(site))}"
    yield "]\n}\n"
