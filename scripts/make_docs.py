"""Writes the manual's tables of commands, options, variables and findings from the code.

Each table lies between `<!-- table NAME ... -->` and `<!-- end of table -->` in a page of docs/.
With --check it changes nothing, and fails if a table is out of date.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import report_docs

import mpidbg.analysis  # noqa: F401 (a check may declare its kind in its own file)
from mpidbg import cli, environment
from mpidbg.model.kinds import REGISTRY
from mpidbg.paths import GDB_SCRIPT, find_gdb

DOCS = Path(__file__).resolve().parents[1] / "docs"
_TABLE = re.compile(r"(<!-- table (\S+) .*?-->\n).*?(<!-- end of table -->)", re.DOTALL)
_SHARED_FLAGS = "-h", "-v"  # which every subcommand has

# The `mpi` commands exist only inside gdb.
_DESCRIBE_MPI_COMMANDS = """
import json
from mpidbg.commands.startup import command_classes
def describe(command):
    parser = command.parser
    options = [[one.option_strings, one.nargs != 0 and one.metavar, one.help]
               for one in parser.options]
    summary = command.__doc__.splitlines()[0]
    texts = [summary, parser.positional and parser.positional.help]
    return [command.name, parser.synopsis(), " ".join(filter(None, texts)), options]
print(json.dumps(sorted(describe(command()) for command in command_classes())))
"""


def _markdown(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"

    return line(heading) + "|---" * len(heading) + "|\n" + "".join(map(line, rows))


def _option_cell(flags: Sequence[str], value: object) -> str:
    return ", ".join(f"`{flag} {value}`" if value else f"`{flag}`" for flag in flags)


def _shared_options_table(options: Iterable[tuple[str, str, str]]) -> str:
    """Takes (command, option, help), and gives an option of several commands a single row."""
    commands: dict[tuple[str, str], list[str]] = {}
    for command, option, text in options:
        commands.setdefault((option, text), []).append(f"`{command}`")
    rows = [(option, ", ".join(names), text) for (option, text), names in commands.items()]
    return _markdown(["Option", "Commands", "What it does"], rows)


def _options(parser: argparse.ArgumentParser) -> Iterator[tuple[str, str]]:
    for action in parser._actions:
        flags = action.option_strings
        if flags and flags[0] not in _SHARED_FLAGS and action.help != argparse.SUPPRESS:
            value = None if action.nargs == 0 else action.metavar or action.dest.upper()
            yield _option_cell(flags, value), action.help or ""


def _usage(parser: argparse.ArgumentParser) -> str:
    _, *words = parser.format_usage().split()
    return " ".join(word for word in words if word.strip("[]") not in _SHARED_FLAGS)


def _subcommand_tables() -> dict[str, str]:
    parsers = {name: cli.subcommand_parser(name) for name in cli.subcommands()}
    commands = [(f"`{_usage(parser)}`", cli.summary(name)) for name, parser in parsers.items()]
    run = parsers.pop("run")
    return {
        "subcommands": _markdown(["Command", "What it does"], commands),
        "run-options": _markdown(["Option", "What it does"], _options(run)),
        "other-options": _shared_options_table(
            (name, *option) for name, parser in parsers.items() for option in _options(parser)
        ),
    }


def _gdb_tables() -> dict[str, str]:
    script = f"python exec({_DESCRIBE_MPI_COMMANDS!r})"
    words = [find_gdb(), "-nx", "-batch", "-x", str(GDB_SCRIPT), "-ex", script]
    commands = json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)
    return {
        "mpi-commands": _markdown(
            ["Command", "What it does"], [(f"`{usage}`", text) for _, usage, text, _ in commands]
        ),
        "mpi-options": _shared_options_table(
            (name, _option_cell(flags, value), text)
            for name, _, _, options in commands
            for flags, value, text in options
        ),
    }


def _report_tables() -> str:
    return "\n".join(
        f"### {name}\n\n{description}\n\n{_markdown(report_docs.HEADING, rows)}"
        for name, description, rows in report_docs.objects()
    )


def _tables() -> dict[str, str]:
    variables = [(f"`{variable.name}`", variable.help) for variable in environment.VARIABLES]
    kinds = [(f"`{kind}`", declaration.help) for kind, declaration in REGISTRY.items()]
    return {
        **_subcommand_tables(),
        **_gdb_tables(),
        "variants": _markdown(["`kind`", "`variant`"], report_docs.variants()),
        "report-keys": _report_tables(),
        "kinds": _markdown(["Kind", "Reported when"], kinds),
        "variables": _markdown(["Variable", "What it sets"], variables),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say which pages are out of date")
    parser.add_argument("folder", nargs="?", type=Path, default=DOCS, help="where the pages are")
    arguments = parser.parse_args()
    tables = _tables()
    problems = []
    if not arguments.check:  # tests/unit/test_report_format.py checks it
        (arguments.folder / "report.schema.json").write_text(report_docs.schema_text())
    for page in sorted(arguments.folder.glob("*.md")):
        old = page.read_text()
        new = _TABLE.sub(lambda found: f"{found[1]}\n{tables.pop(found[2])}\n{found[3]}", old)
        if new != old and arguments.check:
            problems.append(f"{page.name} is out of date: run scripts/make_docs.py")
        elif new != old:
            page.write_text(new)
    problems += [f"no page has the table {name}" for name in tables]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
