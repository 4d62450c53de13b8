"""What every `mpi` command shares: options, help, completion and how errors read."""

from __future__ import annotations

import contextlib
import inspect
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import gdb

from ..errors import MpidbgError, UsageError
from ..render.terminal import as_text, printable

# "0-3, 7" is one set.
_OPTION = re.compile(r"(?:^|\s+)(-[a-z])(?:\s*(all\b|\d+(?:\s*[-,]\s*\d+)*(?=\s|$))|(?=\s|$))")


def show(lines: Iterable[str]) -> None:
    # gdb refuses text that its own character set cannot hold.
    charset = gdb.host_charset() if hasattr(gdb, "host_charset") else "ascii"
    gdb.write(as_text(lines).encode(charset, "backslashreplace").decode(charset))


def quietly(command: str) -> str:
    return gdb.execute(command, to_string=True)


@contextlib.contextmanager
def settings(values: dict[str, str]) -> Iterator[None]:
    """Changes gdb's settings for a block, and puts the user's back."""
    before = {}
    try:
        for name, value in values.items():
            with contextlib.suppress(RuntimeError):  # an older gdb lacks it
                before[name] = gdb.parameter(name)
                quietly(f"set {name} {value}")
        yield
    finally:
        for name, old in before.items():
            words = {True: "on", False: "off"}[old] if isinstance(old, bool) else old
            quietly(f"set {name} {'unlimited' if old is None else words}")


class Invocation(NamedTuple):
    options: dict[str, str]  # by flag; "" for a flag that takes no value
    rest: str


class Prefix(gdb.Command):
    """Debug every rank of an MPI job.

    Start the job with `mpidbg run -- mpirun ...`, then use `mpi attach`.
    Most commands take -r RANKS, written like 0-3,7.
    `print` shows what an MPI_Request, MPI_Comm, MPI_Datatype or MPI_Status means."""

    def __init__(self) -> None:
        self.__doc__ = inspect.cleandoc(self.__doc__ or "")
        super().__init__("mpi", gdb.COMMAND_RUNNING, gdb.COMPLETE_COMMAND, prefix=True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(printable(f'Undefined mpi command: "{argument}".  Try "help mpi".'))
        gdb.execute("help mpi")


class Command(gdb.Command):
    """A subclass's docstring is its help."""

    name: str
    valued = ""  # letters of the options that take a number or a set of ranks
    flags = ""
    takes_text = False
    completes = gdb.COMPLETE_NONE

    def __init__(self) -> None:
        self.__doc__ = inspect.cleandoc(self.__doc__ or "")
        super().__init__(f"mpi {self.name}", gdb.COMMAND_RUNNING)

    def run(self, invocation: Invocation) -> None:
        raise NotImplementedError

    def parse(self, text: str) -> Invocation:
        options = {}
        while (match := self.find_option(text)) and match[1][1] in self.valued + self.flags:
            takes_value = match[1][1] in self.valued
            if takes_value and not match[2]:
                raise UsageError(
                    f"{match[1]} takes numbers, like 0-3,7; see `help mpi {self.name}`"
                )
            options[match[1]] = match[2] if takes_value else ""
            text = text[: match.start()] + " " + text[match.end(2 if takes_value else 1) :]
        if text.strip() and not self.takes_text:
            raise UsageError(f"'{text.strip()}' is not expected; see `help mpi {self.name}`")
        return Invocation(options, text.strip())

    def find_option(self, text: str) -> re.Match[str] | None:
        return _OPTION.search(text)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        try:
            self.run(self.parse(argument))
        except (MpidbgError, OSError, gdb.error) as error:
            raise gdb.GdbError(printable(str(error).replace("\n", " "))) from None

    def complete(self, text: str, word: str | None) -> int | list[str]:
        if text.endswith("-"):
            return list(self.valued + self.flags)
        return self.completes


class LeadingOptions(Command):
    """For a command whose text may hold options that are not ours."""

    def find_option(self, text: str) -> re.Match[str] | None:
        return _OPTION.match(text)
