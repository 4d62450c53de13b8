"""Runs the user's Python scripts on a job."""

from __future__ import annotations

import copy
import os
import runpy
import shlex
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .errors import UsageError
from .model import Job
from .output import say
from .paths import PACKAGE


def bundled_scripts() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PACKAGE.glob("scripts/[a-z]*.py"))}


def find_script(text: str) -> str:
    """The command line of a file, or of one that comes with mpidbg, with any words after it."""
    try:
        name, *arguments = [text] if os.path.isfile(text) else shlex.split(text) or [text]
    except ValueError:
        raise UsageError(f"a quotation in {text} is not closed") from None
    name = os.path.expanduser(name)
    bundled = bundled_scripts()
    path = name if os.path.isfile(name) else bundled.get(name.removesuffix(".py"))
    if not path:
        raise UsageError(f"there is no script {name}; those bundled are {', '.join(bundled)}")
    return shlex.join([os.path.abspath(path), *arguments])


def _copy_for_script(job: Job) -> Job:
    """Whatever a script sorts or clears, the report stays as it was."""

    def shallow_copy(record: Any) -> object:
        duplicate = copy.copy(record)
        for name in record.__dataclass_fields__:
            if isinstance(value := getattr(record, name), (list, dict)):
                object.__setattr__(duplicate, name, copy.copy(value))  # even in a frozen record
        return duplicate

    copied = copy.copy(job)
    vars(copied).update(
        vars(shallow_copy(job)),
        ranks=[*map(shallow_copy, job.ranks)],
        findings=[*map(shallow_copy, job.findings)],
    )
    return copied


def _failure(path: str, error: BaseException) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
    line = error.lineno if isinstance(error, SyntaxError) and not lines else (lines or [None])[-1]
    words = error.msg if isinstance(error, SyntaxError) else str(error)
    place = f"{path}:{line}" if line else path
    failure = f"the script failed at {place}: {type(error).__name__}"
    return f"{failure}: {words}" if words else failure


def run_scripts(command_lines: Sequence[str], job: Job) -> None:
    for path, *arguments in map(shlex.split, command_lines):
        ours, sys.argv = getattr(sys, "argv", []), [path, *arguments]
        try:
            runpy.run_path(path, {"job": _copy_for_script(job)}, "__main__")
            sys.stdout.flush()
        except SystemExit as error:
            if error.code:
                say(f"the script {path} exited with: {error.code}")
        except (Exception, KeyboardInterrupt) as error:
            say(_failure(path, error))
        finally:
            sys.argv = ours
