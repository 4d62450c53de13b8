"""Takes apart what gdb cannot evaluate without copying an array: sections, components and `@`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import MpidbgError

_TOKEN = re.compile(r"'[^']*'|\"[^\"]*\"|.", re.DOTALL)
_MEMBER = re.compile(r"(.*\S)\s*(?:%|\.|->)\s*([A-Za-z_]\w*)", re.DOTALL)
_SCOPE = re.compile(r"(?<=\w)::(?=[A-Za-z_])")


class Member(NamedTuple):
    name: str


class Subscripts(NamedTuple):
    """What one pair of brackets holds. A range has two or three parts, and an index one."""

    items: list[list[str]]

    @property
    def is_section(self) -> bool:
        return any(len(item) > 1 for item in self.items)


def _outermost(text: str) -> Iterator[tuple[int, str]]:
    """The characters outside all brackets and quotes, and the outermost brackets themselves."""
    depth = 0
    for token in _TOKEN.finditer(text):
        depth -= token[0] in ")]"
        if depth < 0:
            break
        if not depth:
            yield token.start(), token[0]
        depth += token[0] in "(["
    if depth:
        raise MpidbgError(f"the brackets of {text} do not match")


def split(text: str, separator: str) -> list[str]:
    cuts = [at for at, token in _outermost(text) if token == separator]
    return [text[start + 1 : end].strip() for start, end in zip([-1, *cuts], [*cuts, len(text)])]


def _range(text: str, bracket: str) -> list[str]:
    if "?" in text:  # C's conditional
        return [text]
    hidden = _SCOPE.sub("\0", text) if bracket == "[" else text  # C++'s a[Mesh::size]
    parts = [part.replace("\0", "::") for part in split(hidden, ":")]
    if len(parts) > 3 or parts == [""]:
        raise MpidbgError(f"'{text}' is not a subscript")
    return parts


def peel(text: str) -> tuple[str, Member | Subscripts | None]:
    """Splits off the last subscripts or component. What is before them may be empty."""
    if found := _MEMBER.fullmatch(text):
        return found[1], Member(found[2])
    if not text.endswith((")", "]")):
        return text, None
    *_, (start, bracket), _ = _outermost(text)
    items = [_range(item, bracket) for item in split(text[start + 1 : -1], ",")]
    return text[:start].rstrip(), Subscripts(items)


def without_parentheses(text: str) -> str:
    text = text.strip()
    is_enclosed = [token for _, token in _outermost(text)] == ["(", ")"]
    return without_parentheses(text[1:-1]) if is_enclosed else text


def has_section(text: str) -> bool:
    """Whether there is a range or an `@` in the chain of subscripts and components."""
    text = without_parentheses(text)
    if len(split(text, "@")) > 1:
        return True
    if text.endswith("()"):  # a call, which gdb's xmethods may stand in for
        return False
    rest, suffix = peel(text)
    is_section = isinstance(suffix, Subscripts) and suffix.is_section
    return is_section or (suffix is not None and has_section(rest))


def is_chain(text: str) -> bool:
    """Whether it is a name with only subscripts and components after it, and so has no operator."""
    if text.endswith("()"):
        return False
    rest, suffix = peel(text)
    return is_chain(rest) if suffix else bool(re.fullmatch(r"[\w:]+", text))


def extents(text: str) -> list[list[str]]:
    """After an `@`: `n`, `[ny][nx]`, or Fortran's `(nx,ny)` and `(0:nx,0:ny)`."""
    if not text:
        raise MpidbgError("a count must follow the @")
    if not text.startswith("["):
        return [_range(item, "[") for item in split(without_parentheses(text), ",")]
    items: list[list[str]] = []
    while text:
        text, suffix = peel(text)
        if not isinstance(suffix, Subscripts):
            raise MpidbgError("write the shape after the @ like [ny][nx]")
        items[:0] = suffix.items
    return items
