"""Serves the calls of snapshot/gdb_interface.py: directly at a prompt, or over a pipe."""

from __future__ import annotations

import contextlib
import importlib
import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import gdb

from ..errors import MpidbgError
from ..model.array_layout import ArrayLayout
from ..model.values import Name, Values
from ..snapshot.gdb_interface import GdbStacks, Target
from ..wire import MethodCall, Receiver, decode, encode, send
from .arrays.layouts import layout_of
from .console import quietly
from .lookup.evaluation import evaluate
from .ranks.calls import no_calls
from .ranks.inferiors import detach_from, inferior_for, keeping_selection, select_target
from .ranks.moved_sources import follow_source_path
from .ranks.shared_libraries import read_all_libraries, read_eagerly, read_lazily
from .ranks.stacks import attach_ranks, read_stacks_of
from .values.system_scripts import load_system_scripts
from .values.variables import read_variables

_SHARED_FILES = 0x8  # the state and Open MPI's segments are such


def _select_fully(target: Target) -> None:
    select_target(target)
    read_all_libraries()


def module_of(function: Callable[..., object]) -> str:
    return function.__module__.removeprefix(f"{__package__}.")


def _call_sealed(targets: Sequence[Target], line: bytes) -> bytes:
    (answer,) = ThisGdb().run(targets, *decode(line))
    return encode(answer)


def sealed(function: Callable[..., object], call: MethodCall) -> tuple[str, MethodCall]:
    """The module and call for run(), whose answers then need decode().

    The reader of another node passes them on as bytes: without gdb it cannot import our records.
    """
    return module_of(_call_sealed), MethodCall.of(_call_sealed, encode((module_of(function), call)))


@contextlib.contextmanager
def _stopped(target: Target) -> Iterator[None]:
    """A rank that was running goes on afterwards."""
    is_passing = not (target.core or inferior_for(target))
    with keeping_selection():
        if problems := attach_ranks([target]):
            raise MpidbgError(problems[0])
        try:
            _select_fully(target)
            yield
        finally:
            if is_passing:
                detach_from(target.pid)


class ThisGdb:
    @no_calls()
    def read_stacks(
        self, targets: Sequence[Target], attach: bool
    ) -> tuple[dict[int, GdbStacks], list[str]]:
        problems = attach_ranks(targets) if attach else []
        with keeping_selection():
            return {
                target.rank: look for target in targets if (look := read_stacks_of(target))
            }, problems

    def evaluate(self, targets: Sequence[Target], expression: str) -> Any:
        with _stopped(*targets):
            return evaluate(targets[0], expression)

    def locate_array(self, targets: Sequence[Target], expression: str) -> ArrayLayout:
        with _stopped(*targets):
            return layout_of(targets[0], expression)

    @no_calls()
    def read_variables(
        self, targets: Sequence[Target], wanted: Sequence[Name], with_all: bool, attach: bool
    ) -> dict[int, Values]:
        self.read_stacks(targets, attach)  # and with them the libraries that they lead through
        return read_variables(targets, wanted, with_all)

    def dump_cores(self, targets: Sequence[Target], folder: str) -> None:
        os.chdir(folder)  # gcore has no way to quote a path
        os.umask(0o077)
        for target in targets:
            name = f"rank-{target.rank}.core"
            _select_fully(target)
            kinds = Path(f"/proc/{target.pid}/coredump_filter")
            kinds.write_text(hex(int(kinds.read_text(), 16) | _SHARED_FILES))
            quietly(f"gcore {name}.partial")
            with contextlib.suppress(OSError):  # most of it is zeros, which older gdbs write out
                subprocess.run(["fallocate", "--dig-holes", f"{name}.partial"])
            os.rename(f"{name}.partial", name)

    @no_calls()
    def run(self, targets: Sequence[Target], module: str, call: MethodCall) -> list[Any]:
        read_eagerly()
        return [call.apply(importlib.import_module(f"{__package__}.{module}"), targets)]

    def close(self) -> None:
        """It is the user's to quit."""


def serve(answer_fd: int) -> None:
    """Until the input ends."""
    read_lazily()
    follow_source_path()
    load_system_scripts()
    requests = Receiver(0)
    while request := requests.receive():
        call, targets = request
        try:
            send(answer_fd, (call.apply(ThisGdb(), targets), None))
        except (MpidbgError, OSError, gdb.error) as error:
            send(answer_fd, (None, " ".join(str(error).split())))
