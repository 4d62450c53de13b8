"""The parsers of the `mpidbg` command and of its subcommands."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Mapping
from pathlib import Path

from ..version import VERSION
from ._options import Parser, add_verbose


def subcommands() -> dict[str, Path]:
    paths = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    return {path.stem.replace("_", "-"): path for path in paths}


def summary(name: str) -> str:
    """Read from the source, since importing every subcommand would make `--help` slow."""
    docstring = ast.get_docstring(ast.parse(subcommands()[name].read_bytes())) or ""
    return docstring.partition("\n\n")[0]


def subcommand_parser(name: str) -> Parser:
    module = importlib.import_module(f".{name.replace('-', '_')}", __package__)
    parser = Parser(prog=f"mpidbg {name}", description=module.__doc__, allow_abbrev=False)
    parser.set_defaults(main=module.main)
    if hasattr(module, "add_arguments"):
        module.add_arguments(parser)
    add_verbose(parser)
    return parser


def main_parser(subparsers: Mapping[str, Parser] | None = None) -> Parser:
    """With `subparsers`, it has all that completion and the manual page are made from."""
    parser = Parser(
        prog="mpidbg",
        description="Find the source line that makes an MPI job hang, crash or give wrong results."
        " Start with `mpidbg run -- mpirun -n 4 ./app`.",
        epilog="The exit status is 124 at --timeout, 66 if an error is found, 2 for wrong usage and"
        " 125 if mpidbg itself fails. Otherwise it is the job's own.",
    )
    parser.add_argument("--version", action="version", version=f"mpidbg {VERSION}")
    listing = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in subcommands():
        listing.add_parser(name, help=summary(name))
    listing.choices.update(subparsers or {})
    return parser
