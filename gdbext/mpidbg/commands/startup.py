"""Loads the extension into gdb."""

from __future__ import annotations

import importlib
import os
import pkgutil
from collections.abc import Iterator, Sequence

from ..garbage import collect_seldom
from ..model.gdb_options import split_options
from ..read import procfs
from . import editor, mpi
from .base import Command, Prefix
from .lookup.plain_commands import wait_for_fortran
from .ranks.attaching import attach_at_start
from .ranks.moved_sources import follow_source_path
from .values import printers
from .values.system_scripts import load_system_scripts
from .verbosity import Verbose

_started = False


def command_classes() -> Iterator[type[Command]]:
    for found in pkgutil.iter_modules(mpi.__path__):
        module = importlib.import_module(f"{mpi.__name__}.{found.name}")
        for member in vars(module).values():
            if isinstance(member, type) and issubclass(member, Command) and "name" in vars(member):
                yield member


def start() -> None:
    """Registers the commands, and attaches if gdb was started as `gdb -x mpidbg.py attach`."""
    global _started
    if _started:
        return
    _started = True
    collect_seldom()
    Verbose()
    Prefix()
    for command in command_classes():
        command()
    printers.register()
    follow_source_path()
    load_system_scripts()
    wait_for_fortran()
    # gdb took `attach` for a program that is missing, and passes no arguments to scripts.
    options, operands = split_options(procfs.command_line(os.getpid())[1:])
    if operands[:1] == ["attach"] and all(option.name != "args" for option in options):
        attach_at_start(operands[1:])


def attach_for_prompt(
    words: Sequence[str], slurm: str | None, only: int | None, is_for_editor: bool
) -> None:
    """What `mpidbg attach` has gdb do first."""
    if is_for_editor:
        editor.serve()
    with editor.as_one_step(is_start=True):
        attach_at_start(words, slurm, only)
