"""gdb's command line."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

_TAKE_A_VALUE = """
    b c d D e ex i iex ix eiex eix l p s se t x annotate cd command core data-directory directory
    early-init-command early-init-eval-command eval-command exec init-command init-eval-command
    interpreter pid symbols tty ui
""".split()


class GdbOption(NamedTuple):
    name: str  # without its dashes, of which gdb takes one or two
    value: str | None
    words: tuple[str, ...]  # as typed


def split_options(
    arguments: Sequence[str], others: Collection[str] = ()
) -> tuple[list[GdbOption], list[str]]:
    """gdb's options, and the remaining words, among which are the options in `others`."""
    options, rest = [], []
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        name = flag.lstrip("-")
        if flag in others or not (word.startswith("-") and name):
            rest.append(word)
        elif name in _TAKE_A_VALUE and not equals and (following := next(words, None)) is not None:
            options.append(GdbOption(name, following, (word, following)))
        else:
            options.append(GdbOption(name, value if equals else None, (word,)))
    return options, rest


def value_of(options: Sequence[GdbOption], *names: str) -> str:
    return next((one.value or "" for one in reversed(options) if one.name in names), "")


def is_for_editor(options: Sequence[GdbOption]) -> bool:
    """They choose the machine interface."""
    return value_of(options, "i", "interpreter", "ui").startswith("mi")
