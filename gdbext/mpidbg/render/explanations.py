"""What a kind of finding means, and what to do about it.

Every kind has what its declaration says. explanations.txt adds a section for most.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ..model.kinds import REGISTRY, Kind
from .terminal import Styled

_WIDTH = 88


def plain(markdown: str) -> str:
    """Without links to the manual, which is not installed."""
    return re.sub(
        r"\[([^]]*)\]\([^)]*\)", r"\1", re.sub(r" See \[[^]]*\]\([^)]*\)\.", "", markdown)
    )


@cache
def sections() -> dict[str, str]:
    text = Path(__file__).with_name("explanations.txt").read_text(encoding="utf-8")
    _, *parts = re.split(r"^== (\S+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2]))


def _wrapped(paragraph: str, indent: str = "", first: str = "") -> list[str]:
    return textwrap.wrap(
        paragraph, _WIDTH, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False
    )


def kind_lines() -> Iterator[str]:
    width = max(map(len, REGISTRY)) + 2
    for kind, declared in sorted(REGISTRY.items()):
        yield from _wrapped(plain(declared.help), " " * width, kind.ljust(width))


def kinds_about(term: str) -> list[Kind]:
    """Those that have it in their name or as a variant, or else those whose text mentions it."""
    if owners := [k for k, one in REGISTRY.items() if term in (*one.variants, *k.split("-"))]:
        return owners
    words = re.compile(r"\b" + r"\W+".join(map(re.escape, term.split("-"))), re.IGNORECASE)
    texts = {
        kind: f"{kind} {one.help} {sections().get(kind, '')}" for kind, one in REGISTRY.items()
    }
    return [kind for kind, text in texts.items() if len(term) > 2 and words.search(text)]


def explanation_lines(kind: Kind) -> Iterator[str]:
    declared = REGISTRY[kind]
    yield Styled((kind, "strong"), " (", (declared.severity, declared.severity), ")")
    yield from _wrapped(plain(declared.help))
    for paragraph in filter(None, sections().get(kind, "").strip("\n").split("\n\n")):
        yield ""
        yield from paragraph.split("\n") if paragraph.startswith(" ") else _wrapped(paragraph)
    if declared.variants:
        yield ""
        yield from _wrapped(f"Its variants in the JSON report: {', '.join(declared.variants)}.")
    yield ""
    yield from _wrapped(
        "To set one aside, run with `--write-suppressions FILE`, and from then on with"
        f" `--suppressions FILE`. The line `{kind} *` in that file sets all aside."
    )
