"""Reads a JSON report back into records. A key that an older release did not write is optional."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from ..errors import DamagedError
from ..model import (
    Arguments,
    Call,
    Comm,
    Coverage,
    Crash,
    Datatype,
    Finding,
    Frame,
    Job,
    Location,
    Operand,
    Rank,
    Request,
    Setting,
    Site,
    Thread,
    WaitGroup,
    Watching,
)
from ..model.code import NOWHERE
from ..model.internals import Communicator, Damage, Fifo, Internals, Message, PendingRequest, Unseen
from ..read.rank import MOST_RANKS
from ..version import FORMAT
from .fields import Fields

LARGEST_REPORT = 1 << 31
_MOST_WORLDS = 1 << 20
_PEERS = "any", "null", "root", "unknown"
_OWNERS = "user", "library", "mpi", "python", "runtime"
Record = TypeVar("Record")


def _frame(fields: Fields) -> Frame:
    return Frame(
        fields.get("function", str),
        fields.get("file", str),
        fields.get("line", int),
        fields.get("module", str),
        fields.get("offset", int, 0),
        fields.choice("owner", _OWNERS, "user"),
        fields.get("source", str),
        fields.get("callee", str),
    )


def _stack(fields: Fields, key: str = "stack") -> Site | None:
    frames = [_frame(frame) for frame in fields.objects(key)]
    return Site(frames) if frames else None


def _where(fields: Fields) -> Site:
    return Site([_frame(fields)]) if fields.has("owner") or fields.has("line") else NOWHERE


def _finding(fields: Fields) -> Finding:
    return Finding(
        fields.need("kind", str),
        fields.choice("severity", ("error", "warning", "note")),
        fields.need("message", str),
        fields.list("ranks", int),
        [
            Location(one.need("role", str), _stack(one) or _where(one), one.get("detail", str, ""))
            for one in fields.objects("locations")
        ],
        fields.get("advice", str, ""),
        fields.get("count", int, 1),
    )


def _members(fields: Fields, key: str) -> tuple[range, ...]:
    runs = fields.list(key, list)
    if not all(len(run) == 3 and all(type(n) is int for n in run) and run[1] for run in runs):
        raise DamagedError(f"'{key}' does not hold runs of ranks")
    if sum(abs(count) for _, _, count in runs) > MOST_RANKS:
        raise DamagedError(f"'{key}' has too many ranks")
    return tuple(range(first, first + step * count, step) for first, step, count in runs)


def _fifo(fields: Fields) -> Fifo:
    return Fifo(
        address=fields.need("address", int),
        head=fields.need("head", int),
        tail=fields.need("tail", int),
        depth=fields.get("depth", int),
        problem=fields.get("problem", str),
        torn=fields.need("torn", bool),
    )


def _message(fields: Fields) -> Message:
    return Message(
        source=fields.get("source", int),
        target=fields.get("target", int),
        tag=fields.need("tag", int),
        comm=fields.need("comm", str),
        bytes=fields.need("bytes", int),
        place=cast(Any, fields.need("place", str)),
        internal=fields.need("internal", bool),
        held=cast(Any, fields.get("held", str)),
        identity=fields.need("identity", int),
        comm_id=fields.need("comm_id", int),
        context=fields.need("context", str),
        sender=fields.need("sender", int),
        sequence=fields.need("sequence", int),
        neighbour=fields.get("neighbour", int),
    )


def _pending(fields: Fields) -> PendingRequest:
    return PendingRequest(
        address=fields.need("address", int),
        kind=cast(Any, fields.need("kind", str)),
        state=cast(Any, fields.need("state", str)),
        comm=fields.need("comm", str),
        identity=fields.need("identity", int),
        persistent=fields.need("persistent", bool),
        awaited=fields.need("awaited", bool),
        peer=fields.get("peer", int),
        local_peer=fields.get("local_peer", int),
        tag=fields.get("tag", int),
        internal=fields.need("internal", bool),
        buffer=fields.need("buffer", int),
        elements=fields.need("elements", int),
        datatype=fields.need("datatype", str),
        bytes=fields.get("bytes", int),
        mode=fields.need("mode", str),
        freed=fields.need("freed", bool),
        sequence=fields.need("sequence", int),
    )


def _unseen(fields: Fields) -> Unseen:
    return Unseen(
        source=fields.need("source", int),
        comm=fields.need("comm", str),
        messages=fields.need("messages", int),
    )


def _damage(fields: Fields) -> Damage:
    return Damage(
        kind=cast(Any, fields.need("kind", str)),
        what=fields.need("what", str),
        address=fields.need("address", int),
        value=fields.need("value", int),
        expected=fields.need("expected", str),
        is_shared=fields.get("is_shared", bool),
    )


def _internals(rank: Fields) -> Internals:
    fields = rank.object("open_mpi")
    for message in (*rank.objects("undelivered"), *fields.objects("backlog")):
        message.choice("place", ("unexpected", "fifo", "fastbox", "backlog"))
    unknown = Communicator(0, 0, "", 0, "", 0, (), (), True, 0, (), ())
    return Internals(
        problem=fields.get("problem", str),
        version=fields.get("version", str, ""),
        fifo=_fifo(fields.object("fifo")) if fields.has("fifo") else None,
        comms=tuple(
            unknown._replace(name=one.need("name", str), identity=one.need("identity", int))
            for one in fields.objects("comms")
        ),
        requests=tuple(_pending(one) for one in fields.objects("requests")),
        messages=tuple(_message(one) for one in rank.objects("undelivered")),
        backlog=tuple(_message(one) for one in fields.objects("backlog")),
        unseen=tuple(_unseen(one) for one in fields.objects("unseen")),
        damage=tuple(_damage(one) for one in fields.objects("damage")),
    )


class _RankLoader:
    def __init__(self, fields: Fields, sites: list[Site]) -> None:
        self._fields, self._sites = fields, sites
        self._comms = [self._comm(comm) for comm in fields.objects("comms")]
        self._by_name = {comm.name: comm for comm in self._comms}

    def _site(self, fields: Fields, key: str = "site") -> Site:
        index = fields.get(key, int)
        if index is None:
            return _where(fields.object("where"))
        if not 0 <= index < len(self._sites):
            raise DamagedError(f"there is no site {index}")
        return self._sites[index]

    def _comm(self, fields: Fields) -> Comm:
        return Comm(
            fields.choice("kind", ("intra", "inter", "window", "file")),
            fields.hexadecimal("identity"),
            _members(fields, "members"),
            _members(fields, "remote_members"),
            fields.get("rank", int, 0),
            fields.need("name", str),
            fields.get("call", str, ""),
            self._site(fields),
        )

    @staticmethod
    def _operand(fields: Fields) -> Operand:
        name, count, size = (
            fields.get("datatype", str),
            fields.get("count", int),
            fields.get("bytes", int),
        )
        each = size // count if size and count else 0
        return Operand(
            fields.number_or("peer", _PEERS),
            fields.get("local_peer", int),
            fields.number_or("tag", ("any",)),
            None if count is None else fields.get("buffer", int, 0),
            count,
            Datatype(each, each, None, name) if name else None,
            size,
        )

    def _arguments(self, fields: Fields) -> Arguments:
        name, direction = fields.get("comm", str), fields.get("direction", str)
        main = self._operand(fields)
        second = self._operand(fields.object("recv")) if fields.has("recv") else None
        if name is not None and name not in self._by_name:  # it has been freed
            self._by_name[name] = Comm("intra", 0, (), given_name=name, freed=True)
        return Arguments(
            None if name is None else self._by_name[name],
            main if direction == "send" else None,
            main if direction == "recv" else second,
            fields.number_or("root", _PEERS),
            fields.get("op", str),
        )

    def _call(self, fields: Fields) -> Call:
        return Call(
            fields.need("call", str),
            self._arguments(fields),
            self._site(fields),
            fields.choice("state", ("running", "returned", "empty", "failed", "abandoned")),
            *(fields.get(key, int, 0) for key in ("number", "repeats", "request", "request_count")),
        )

    def _request(self, fields: Fields) -> Request:
        return Request(
            fields.get("number", int, 0),
            fields.need("call", str),
            self._arguments(fields),
            self._site(fields),
            fields.choice("state", ("active", "inactive", "done", "matched"), "active"),
            fields.get("persistent", bool, False),
            fields.get("cancelled", bool, False),
            self._site(fields, "start_site") if fields.has("start_site") else None,
            fields.get("awaited_by", int),
        )

    def _crash(self, fields: Fields) -> Crash:
        return Crash(
            signal=fields.need("signal", str),
            code=fields.get("code", int, 0),
            site=_stack(fields) or NOWHERE,
            tid=fields.get("tid", int, 0),
            time=fields.get("time", float, 0.0),
            address=fields.get("address", int),
            sender=fields.get("sender", int),
            message=fields.get("message", str, ""),
            instruction=fields.get("instruction", str, ""),
            registers=fields.table("registers", int),
            locals=fields.table("locals", str),
            source={
                one.need("line", int): one.need("text", str) for one in fields.objects("source")
            },
            stack_limit=fields.get("stack_limit", int),
            frame_sizes=fields.list("frame_sizes", int),
        )

    def rank(self) -> Rank:
        fields = self._fields
        watched = fields.object("watched")
        rank = Rank(
            rank=fields.need("rank", int),
            pid=fields.get("pid", int, 0),
            host=fields.get("host", str, ""),
            alive=fields.get("alive", bool, True),
            phase=fields.choice(
                "phase", ("starting", "running", "finalized", "unrecorded"), "running"
            ),
            exited=fields.get("exited", bool, False),
            ending=fields.get("ending", str),
            level=fields.get("level", str, "check"),
            library=fields.get("library", str, ""),
            world_size=fields.get("world_size", int, 0),
            threads=[
                Thread(
                    one.need("tid", int), list(map(self._call, one.objects("history"))), _stack(one)
                )
                for one in fields.objects("threads")
            ],
            requests=list(map(self._request, fields.objects("requests"))),
            comms=self._comms,
            gaps=fields.table("dropped", int),
            watching=Watching(
                watched.get("buffers", int, 0),
                tuple(watched.table("lapses", int).items()),
                held=watched.get("held", bool, False),
            ),
            fifo_heads=fields.list("fifo_heads", int),
            internals=_internals(fields) if fields.has("open_mpi") else None,
            crash=self._crash(fields.object("crash")) if fields.has("crash") else None,
        )
        # Before there was a table of sites, only the rank itself had the stack of its call.
        lead, stack = rank.lead_thread, _stack(fields)
        if stack and not self._sites and lead and lead.call and not lead.stack:
            lead.history[-1] = lead.call._replace(site=stack)
        return rank


def _setting(fields: Fields) -> Setting:
    texts = {k: fields.get(k, str, "") for k in ("host", "kernel", "cpu", "cpu_features", "mpi")}
    environment = fields.object("environment")
    return Setting(
        command=fields.list("command", str),
        randomised=fields.get("randomised", bool),
        limits=fields.table("limits", str),
        libraries=fields.table("libraries", str),
        environment={name: environment.get(name, str) for name in environment.keys},
        **texts,
    )


def _world(fields: Fields) -> Job:
    groups = [
        WaitGroup(
            one.list("ranks", int),
            one.need("doing", str),
            _where(one.object("where")),
            one.need("is_root", bool),
            one.list("waits_for", int),
        )
        for one in fields.objects("waiting")
    ]
    if any(not 0 <= target < len(groups) for group in groups for target in group.waits_for):
        raise DamagedError("a group of ranks waits for one that is not there")
    setting = _setting(fields.object("setting")) if fields.has("setting") else None
    deadlocked = fields.get("deadlocked", bool, False)
    return Job([], deadlocked=deadlocked, picture=lambda: groups, setting=setting)


def _coverage(fields: Fields) -> Coverage:
    return Coverage(
        fields.need("check", str),
        fields.choice("state", ("ran", "partial", "blind", "off"), "ran"),
        fields.list("ranks", int),
        fields.get("reason", str, ""),
    )


def _intact(
    report: Fields, key: str, load: Callable[[Fields], Record], problems: list[str]
) -> Iterator[tuple[int, Record]]:
    """With the number of its world."""
    for position, entry in enumerate(report.list(key, object)):
        try:
            fields = Fields(entry)
            world = fields.get("world", int, 0)
            if not 0 <= world < _MOST_WORLDS:
                raise DamagedError(f"there is no world {world}")
            yield world, load(fields)
        except DamagedError as error:
            problems.append(f"entry {position} of the report's {key} is damaged: {error}")


def _jobs(report: Fields) -> list[Job]:
    sites = [Site([_frame(Fields(f)) for f in frames]) for frames in report.list("sites", list)]
    jobs = dict(enumerate(map(_world, report.objects("worlds")))) or {
        0: Job([], deadlocked=report.get("deadlocked", bool, False))
    }
    problems: list[str] = []
    for world, rank in _intact(report, "ranks", lambda f: _RankLoader(f, sites).rank(), problems):
        jobs.setdefault(world, Job([])).ranks.append(rank)
    for world, finding in _intact(report, "findings", _finding, problems):
        jobs.setdefault(world, Job([])).findings.append(finding)
    for world, coverage in _intact(report, "coverage", _coverage, problems):
        jobs.setdefault(world, Job([])).coverage.append(coverage)
    jobs[max(jobs)].notes = [*report.list("notes", str), *problems]
    return [jobs[world] for world in sorted(jobs)]


def load_report(path: str) -> list[Job]:
    """One job for each world in it."""
    if os.path.getsize(path) > LARGEST_REPORT:
        raise DamagedError(f"{path} is past the limit of 2 GiB for a report")
    try:
        with open(path, "rb") as file:
            content = json.loads(file.read(LARGEST_REPORT))
    except json.JSONDecodeError as error:
        if not error.doc.lstrip().startswith("{"):
            raise DamagedError(
                f"{path} is neither a core nor a report, which starts with {{"
            ) from None
        is_cut = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
        cause = "is cut off" if is_cut else f"is damaged: {error.msg}"
        raise DamagedError(f"the report {path} {cause} at line {error.lineno}") from None
    except (ValueError, RecursionError):
        raise DamagedError(f"{path} is neither a core nor a report, or is damaged") from None
    try:
        report = Fields(content)
        if (version := report.need("format", int)) != FORMAT:
            raise DamagedError(f"it has format {version}, which needs a newer mpidbg")
        for key in "ranks", "findings":
            report.need(key, list)
        return _jobs(report)
    except DamagedError as error:
        raise DamagedError(f"the report {path} cannot be read: {error}") from None
