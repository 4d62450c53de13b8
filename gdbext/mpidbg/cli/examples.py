"""Copy the example programs of the manual into a folder."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from pathlib import Path

from ..errors import UsageError
from ..output import show
from ..paths import PACKAGE
from ..phrases import counted
from ._options import Parser

# As in setup.cfg. A checkout may also hold the programs that were built from these.
_PATTERNS = "*.c", "*.cpp", "README.md", "demo"


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        default="mpidbg-examples",
        type=os.path.expanduser,
        metavar="FOLDER",
        help="The default is mpidbg-examples. Files that are there already are kept.",
    )


def _copy(source: Path, target: Path) -> None:
    """Without the mode of the source, since an installation may be read-only."""
    content = source.read_bytes()
    mode = 0o777 if content.startswith(b"#!") else 0o666
    with open(target, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)


def main(arguments: argparse.Namespace) -> int:
    folder = Path(arguments.folder)
    sources = [path for pattern in _PATTERNS for path in (PACKAGE / "examples").glob(pattern)]
    missing = [source for source in sources if not os.path.lexists(folder / source.name)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source in missing:
            _copy(source, folder / source.name)
    except OSError as error:
        raise UsageError(
            f"cannot write to {folder}: {error.strerror}; name another folder"
        ) from None
    kept = len(sources) - len(missing)
    copied = f"Copied {counted(len(missing), 'file')} to {folder}"
    tour = shlex.quote(os.path.join(folder, "demo"))
    lines = [
        f"{copied}, and kept the {kept} that it had." if kept else f"{copied}.",
        f"README.md describes them. For a short tour, run {tour}",
    ]
    show(lines, sys.stdout)
    return 0
