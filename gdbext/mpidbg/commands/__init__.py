"""The gdb commands, pretty-printers and watchpoints: the only code that imports gdb."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..read import procfs
from . import control, extensions, insides, printers, steps, views, watch
from .base import Prefix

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


def start() -> None:
    """Registers the commands, and attaches if gdb was started as `gdb -x mpidbg.py attach`."""
    global _started
    if _started:
        return
    _started = True
    Prefix()
    for module in control, views, insides, watch, steps, extensions:
        for command in module.COMMANDS:
            command()
    printers.register()
    # gdb took `attach` for a program that is missing, and passes no arguments to scripts.
    operands = _operands(procfs.command_line(os.getpid())[1:])
    if operands[:1] == ["attach"]:
        control.attach_at_start(operands[1:])
