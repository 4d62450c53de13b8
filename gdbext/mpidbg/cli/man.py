"""Print the manual page. Read it with `mpidbg man | man -l -`."""

from __future__ import annotations

import argparse
from collections.abc import Iterable

from argparse_manpage.manpage import Manpage

from .. import analysis, environment  # noqa: F401 (a check may declare its kind in its own file)
from ..model.kinds import REGISTRY
from ..render.explanations import plain
from ..version import VERSION
from ._parsers import main_parser, subcommand_parser, subcommands


def _list(items: Iterable[tuple[str, str]]) -> str:
    entries = (f".TP\n.B {name}\n{plain(text)}" for name, text in items)
    return "\n".join(entries).replace("-", r"\-")


def main(_: argparse.Namespace) -> int:
    parser = main_parser({name: subcommand_parser(name) for name in subcommands()})
    statuses, parser.epilog = parser.epilog, None
    page = Manpage(parser)
    page.source, page.manual = f"mpidbg {VERSION}", "User Commands"
    page.description = "find the source line that makes an MPI job hang, crash or go wrong"
    page.add_section("findings", "=", _list((k, one.help) for k, one in sorted(REGISTRY.items())))
    page.add_section("environment", "=", _list((v.name, v.help) for v in environment.VARIABLES))
    page.add_section("exit status", "=", page.format_text(statuses))
    # Backquotes would be set as opening quotation marks.
    print(str(page).replace("`", r"\(ga"), end="", flush=True)
    return 0
