"""Keeps users' text from acting on the terminal, and colours our own."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Literal, TextIO

Style = Literal["error", "warning", "note", "good", "strong", "place"]

# The compilers' colours, which suit both dark and light backgrounds.
_CODES: dict[Style, str] = {
    "error": "1;31",
    "warning": "1;35",
    "note": "1;36",
    "good": "32",
    "strong": "1",
    "place": "36",
}


def printable(line: str) -> str:
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


class Styled(str):
    """A line that is plain text to all but `as_text`, which can give its parts their styles."""

    parts: Sequence[tuple[str, Style | None]]

    def __new__(cls, *parts: str | tuple[str, Style]) -> Styled:
        pairs = [(part, None) if isinstance(part, str) else part for part in parts]
        line = super().__new__(cls, "".join(text for text, _ in pairs))
        line.parts = pairs
        return line


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    is_forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
    return is_forced or (os.environ.get("TERM", "dumb") != "dumb" and stream.isatty())


def _coloured(line: Styled) -> str:
    return "".join(
        f"\x1b[{_CODES[style]}m{printable(text)}\x1b[m" if style else printable(text)
        for text, style in line.parts
    ).rstrip()


def as_text(lines: Iterable[str], colour: bool = False) -> str:
    """Every renderer's lines leave through here."""
    return "".join(
        f"{_coloured(line) if colour and isinstance(line, Styled) else printable(line.rstrip())}\n"
        for line in lines
    )


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)) for row in rows]


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."
