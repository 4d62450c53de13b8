"""Loads the extension into gdb."""

from __future__ import annotations

import importlib
import os
import pkgutil
from collections.abc import Iterator, Sequence

from ..read import procfs
from . import mpi, printers
from .attaching import attach_at_start
from .base import Command, Prefix
from .verbosity import Verbose

# gdb's options that take the next word.
_TAKE_A_VALUE = """
    b c d D e ex i iex ix eiex eix l p s se t x annotate cd command core data-directory directory
    early-init-command early-init-eval-command eval-command exec init-command init-eval-command
    interpreter pid symbols tty ui
""".split()

_started = False


def _operands(arguments: Sequence[str]) -> list[str]:
    operands = []
    words = iter(arguments)
    for word in words:
        if word in ("-args", "--args"):
            return []
        if not word.startswith("-"):
            operands.append(word)
        elif word.lstrip("-") in _TAKE_A_VALUE:
            next(words, None)
    return operands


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
    Verbose()
    Prefix()
    for command in command_classes():
        command()
    printers.register()
    # gdb took `attach` for a program that is missing, and passes no arguments to scripts.
    operands = _operands(procfs.command_line(os.getpid())[1:])
    if operands[:1] == ["attach"]:
        attach_at_start(operands[1:])
