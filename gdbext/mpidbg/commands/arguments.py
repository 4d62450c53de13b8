"""Parses the arguments of an `mpi` command with argparse, and words them as gdb's help does.

A command line in gdb is not a list of words: an expression must keep its quotes, backslashes and
minus signs. So only the declared options are split off. The rest is the command's one positional
argument, exactly as it was typed.
"""

from __future__ import annotations

import argparse
import re
import textwrap
from collections.abc import Iterator
from typing import NoReturn

from ..errors import UsageError

_NUMBERS = r"\d+(?:\s*[-,]\s*\d+)*"  # "0-3, 7" is one value, despite its space
_QUOTED = "\"[^\"]+\"|'[^']+'"  # such as the name of a file with a space in it
# Only these can follow an option without a space, so that `-rank` stays an expression.
_VALUE = rf"(?:\s+|=)(?P<value>{_NUMBERS}|{_QUOTED}|\S+)|(?P<attached>{_NUMBERS}|all)"
_HELP_WIDTH = 79


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def positive_number(text: str) -> int:
    if not whole_number(text):
        raise argparse.ArgumentTypeError("the number must be above 0")
    return int(text)


def _word_for(option: re.Match[str]) -> str:
    value = option["value"] or option["attached"]
    if value and re.fullmatch(_QUOTED, value):
        value = value[1:-1]
    return f"{option['flag']}={value}" if value else option[0].strip()


def _with_value(flags: str, option: argparse.Action) -> str:
    return flags if option.nargs == 0 else f"{flags} {option.metavar}"


class Parser(argparse.ArgumentParser):
    """It never prints or exits. Give each argument with a value a metavar."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, add_help=False, allow_abbrev=False)
        self.options_first = False  # set it if the text may end in what looks like our option

    def add_ranks(self) -> None:
        self.add_argument(
            "-r", "--ranks", metavar="RANKS", help="Use only these ranks, written like 0-3,7."
        )

    def add_rank(self) -> None:
        self.add_argument(
            "-r", "--rank", metavar="RANK", help="Use this rank instead of the current one."
        )

    @property
    def options(self) -> list[argparse.Action]:
        return [action for action in self._actions if action.option_strings]

    @property
    def positional(self) -> argparse.Action | None:
        return next((action for action in self._actions if not action.option_strings), None)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `help {self.prog}`")

    def _check_help(self, action: argparse.Action) -> None:
        """Python 3.14 refuses Fortran's `%` in a help text. We show those texts as they are."""

    def _option_pattern(self) -> str:
        patterns = {flag: option for option in self.options for flag in option.option_strings}
        switches = "|".join(flag for flag, option in patterns.items() if option.nargs == 0)
        valued = "|".join(flag for flag, option in patterns.items() if option.nargs != 0)
        never = "(?!)"
        return rf"(?:{switches or never}|(?P<flag>{valued or never})(?:{_VALUE})?)(?=\s|$)"

    def split(self, text: str) -> tuple[list[str], str]:
        """The options at either end of `text`, as words for argparse, and what lies between."""
        option = self._option_pattern()
        leading: list[str] = []
        trailing: list[str] = []
        while found := re.match(rf"\s*{option}", text):
            leading.append(_word_for(found))
            text = text[found.end() :]
        while not self.options_first and (found := re.search(rf"\s{option}\s*$", text)):
            trailing.insert(0, _word_for(found))
            text = text[: found.start()]
        return leading + trailing, text.lstrip()

    def parse_text(self, text: str) -> argparse.Namespace:
        words, rest = self.split(text)
        rest = rest.rstrip()
        if rest and not self.positional:
            self.error(f"'{rest}' is not expected")
        return self.parse_args([*words, "--", rest] if rest else words)

    def synopsis(self) -> str:
        words = [f"[{_with_value(option.option_strings[0], option)}]" for option in self.options]
        if positional := self.positional:
            name = str(positional.metavar)
            words.append(name if positional.required else f"[{name}]")
        return " ".join([self.prog, *words])

    def gdb_help(self, docstring: str) -> str:
        """The summary, the usage, the arguments and then the details, as in gdb's own help."""
        summary, _, details = docstring.partition("\n")
        sections = [f"{summary}\nUsage: {self.synopsis()}"]
        if self.positional and self.positional.help:
            sections.append(textwrap.fill(self.positional.help, _HELP_WIDTH))
        if self.options:
            sections.append("Options:\n" + "\n\n".join(self._option_helps()))
        return "\n\n".join([*sections, details.strip("\n")]).rstrip()

    def _option_helps(self) -> Iterator[str]:
        for option in self.options:
            text = textwrap.indent(textwrap.fill(option.help or "", _HELP_WIDTH - 4), " " * 4)
            yield f"  {_with_value(', '.join(option.option_strings), option)}\n{text}"
