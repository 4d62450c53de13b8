"""Keeps users' text from acting on the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def printable(line: str) -> str:
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def as_text(lines: Iterable[str]) -> str:
    """Every renderer's lines leave through here."""
    return "".join(f"{printable(line.rstrip())}\n" for line in lines)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)) for row in rows]


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."
