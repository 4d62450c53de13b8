"""Masks the secrets in the texts that a program gave us, before any finding is made of them."""

from __future__ import annotations

import contextlib
import itertools
import operator
import os
import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256
from typing import Any

from ...errors import DamagedError, MpidbgError
from ...model import Job, Rank
from ...model.internals import Internals
from ...model.observations import UncaughtException
from ...model.secrets import (
    WITHHELD,
    Secrets,
    is_credential_name,
    is_secret_name,
    secret_arguments,
    secret_strings,
)
from ...model.values import UNSHOWN, Name, Values
from .. import procfs
from ..cpython.raised import read_saved
from ..cpython.scope import scope_in, secrets_in
from ..state.file import State
from .discovery import RankProcess

_MOST_VARIABLES = 20_000
_LONGEST_ENTRY = 4096
_PAGE = 4096
Mask = Callable[[str], str]


def environment_of(process: RankProcess) -> dict[str, str]:
    """As the process got it."""
    return process.core.environment if process.core else procfs.environment(process.pid)


def recorded_entries(state: State) -> Iterator[str]:
    """Raises DamagedError after the last, unless they are those that the shim kept."""
    checksum, block = divmod(state.header.environment, 1 << 32)
    is_kept = bool(block)
    for _ in range(_MOST_VARIABLES):
        if not block:
            break
        text, block = struct.unpack("<II", state.words(block, 8))
        entry = state.text_bytes(text)[0]
        checksum -= sum(map(operator.mul, entry, itertools.count(1)))
        yield state.text(text)
    if not is_kept or checksum % (1 << 32):
        raise DamagedError("its copy of the environment is damaged")


def _current_entries(process: RankProcess) -> Iterator[str]:
    """With what it has set since it started. A program may have its own copy of libc's pointer."""
    space = process.space()
    for image in space.images():
        if image.elf and (symbol := image.elf.variables().get("__environ")):
            (table,) = struct.unpack("<Q", space.read(image.bias + symbol.address, 8))
            for slot in range(table, table + 8 * _MOST_VARIABLES, 8) if table else ():
                (entry,) = struct.unpack("<Q", space.read(slot, 8))
                if not entry:
                    break
                data = space.read(entry, _PAGE - entry % _PAGE)
                if b"\0" not in data:
                    data += space.read(entry + len(data), _LONGEST_ENTRY)
                yield os.fsdecode(data.partition(b"\0")[0])


def variables_of(process: RankProcess) -> list[tuple[str, str]]:
    """From every source that there still is, since the process may have ended."""
    entries: list[str] = []
    with contextlib.suppress(DamagedError, OSError, struct.error):
        entries += recorded_entries(process.state) if process.state else ()
    with contextlib.suppress(MpidbgError, OSError):
        entries += _current_entries(process) if process.fault and process.alive else ()
    pairs = (entry.partition("=") for entry in entries)
    arguments = secret_arguments([] if process.core else procfs.command_line(process.pid))
    in_python = read_saved(process).secrets
    with contextlib.suppress(MpidbgError, OSError):
        if (fault := process.fault) and (scope := scope_in(fault.space, fault.tid)):
            in_python += secrets_in(scope)
    recorded = ((name, value) for name, _, value in pairs)
    return [*environment_of(process).items(), *recorded, *arguments, *in_python]


def _mask_internals(found: Internals, mask: Mask) -> Internals:
    def named(records: Sequence[Any], field: str) -> tuple[Any, ...]:
        if all(mask(name) == name for name in set(map(operator.attrgetter(field), records))):
            return tuple(records)
        return tuple(one._replace(**{field: mask(getattr(one, field))}) for one in records)

    return found._replace(
        comms=named(found.comms, "name"),
        requests=named(named(found.requests, "comm"), "datatype"),
        messages=named(found.messages, "comm"),
        backlog=named(found.backlog, "comm"),
        unseen=named(found.unseen, "comm"),
    )


def _mask_rank(rank: Rank, mask: Mask) -> None:
    posted = [one for seen in rank.observations for one in (seen.posted, seen.current) if one]
    calls = [call for thread in rank.threads for call in thread.history]
    # These also lead to the objects that have been freed.
    arguments = [one.arguments for group in (rank.requests, posted, calls) for one in group]
    operands = [operand for one in arguments for operand in (one.send, one.recv) if operand]
    objects: set[Any] = {*rank.comms, *rank.datatypes, *(counter.comm for counter in rank.counters)}
    objects.update((one.comm for one in arguments), (one.datatype for one in operands))
    for named in objects - {None}:
        if not named.given_name.startswith("MPI_"):  # the standard keeps those for itself
            named.given_name = mask(named.given_name)
    rank.observations = [
        replace(seen, message=mask(seen.message)) if seen.message else seen
        for seen in rank.observations
    ]
    rank.observations = [
        replace(seen, variables=tuple((name, mask(value)) for name, value in seen.variables))
        if isinstance(seen, UncaughtException)
        else seen
        for seen in rank.observations
    ]
    if rank.crash:
        rank.crash.message = mask(rank.crash.message)
        rank.crash.locals = {name: mask(value) for name, value in rank.crash.locals.items()}
        python = rank.crash.python_locals
        rank.crash.python_locals = {name: mask(value) for name, value in python.items()}
    if rank.internals:
        rank.internals = _mask_internals(rank.internals, mask)


def withhold_secrets(job: Job, processes: Sequence[RankProcess]) -> None:
    """On the ranks' own node. Only a rank with a text of its own has its environment read."""
    secrets = Secrets(os.environ.items())
    masked = {"": ""}
    unread: list[RankProcess] = []

    def mask(text: str) -> str:
        if text not in masked:
            while unread:
                secrets.learn(variables_of(unread.pop()))
            masked[text] = secrets.mask(text)
        return masked[text]

    for crash in filter(None, (rank.crash for rank in job.ranks)):
        for name, text in crash.locals.items():
            secrets.learn(secret_strings(name, text))
    for rank, process in zip(job.ranks, processes):
        unread[:] = [process]
        _mask_rank(rank, mask)
    job.notes = list(map(mask, job.notes))


def without_secrets(
    values: Mapping[int, Values], processes: Sequence[RankProcess]
) -> dict[int, Values]:
    """On the ranks' own node. A rank may hold what another has read from its environment."""
    secrets = Secrets(os.environ.items())
    for process in processes:
        secrets.learn(variables_of(process))
    for name, text in {one for own in values.values() for one in own.texts.items()}:
        secrets.learn(secret_strings(name.expression, text))

    @cache
    def mask(name: Name, text: str) -> str:
        masked = secrets.mask(text)
        is_named = text[:1] in "\"'" and is_secret_name(name.last_word)
        # A key may also be kept as a number or as bytes. A flag or a pointer gives nothing away.
        is_named |= is_credential_name(name.expression) and bool(re.search(r"\d\d|'", text))
        if is_named and (masked == text or WITHHELD in masked):
            masked = WITHHELD
        return text if masked == text else masked + UNSHOWN + sha256(text.encode()).hexdigest()

    return {
        rank: Values({name: mask(name, text) for name, text in own.texts.items()}, {})
        for rank, own in values.items()
    }
