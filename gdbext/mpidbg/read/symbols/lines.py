"""Asks gdb and binutils for the source lines of offsets in a file."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from ...errors import MpidbgError
from ...paths import PACKAGE, find_gdb, gdb_seconds

_TIMES_AS_LONG = 4  # as gdb may take to start: line tables can be huge
_FILE_AND_LINE = re.compile(r"(.+):(\d+)(?: \(discriminator \d+\))?")
_FAILURES = OSError, subprocess.TimeoutExpired


class Place(NamedTuple):
    function: str | None
    file: str | None = None
    line: int | None = None


Places = dict[int, list[Place]]
Tool = Callable[[str, Sequence[int]], Places]


def plain_name(function: str) -> str:
    """The name as its author wrote it: no parameters, template arguments or compiler suffixes."""
    name = re.sub(r" \[clone [^]]*\]|\[abi:\w+\]|\(anonymous namespace\)::", "", function)
    name = re.sub(r"(\.(part|isra|constprop|cold|lto_priv|_omp_fn))(\.\d+)?|\.\d+$", "", name)
    name = re.sub(r"^__(\w+)_MOD_(\w+)$", r"\1::\2", name)
    name, operator = [*re.split(r"(\boperator\b ?(?:\(\)|[^(]*))", name, maxsplit=1), ""][:2]
    for pattern in r"<[^<>]*>", r"\([^()]*\)":
        while re.search(pattern, name):
            name = re.sub(pattern, "", name)
    # A template function comes with its return type first.
    return name.removesuffix(" const").rpartition(" ")[2] + operator


def _ask(command: Sequence[str], question: str) -> str:
    done = subprocess.run(
        command,
        input=os.fsencode(question),
        capture_output=True,
        env={**os.environ, "LC_ALL": "C.UTF-8", "DEBUGINFOD_URLS": ""},
        timeout=_TIMES_AS_LONG * gdb_seconds(),
    )
    return os.fsdecode(done.stdout)


def _place(function: str | None, file: str, line: int) -> Place:
    return Place(plain_name(function) if function else None, os.path.normpath(file), line)


def ask_script(name: str, path: str, question: object) -> Any:
    """One of ours, in a gdb that has loaded the file."""
    script = str(PACKAGE / "commands" / name)
    command = [find_gdb(), "-nx", "-batch", "-iex=set auto-load off", "-x", script, f"--se={path}"]
    return json.loads(_ask(command, json.dumps(question)).rstrip().rpartition("\n")[2])


def _by_gdb(path: str, offsets: Sequence[int]) -> Places:
    answer = ask_script("look_up_lines.py", path, offsets)
    return {offset: [_place(*place) for place in places] for offset, places in answer if places}


def _by_addr2line(path: str, offsets: Sequence[int]) -> Places:
    question = "".join(f"{offset:#x}\n" for offset in offsets)
    lines = iter(_ask(["addr2line", "-afiC", "-e", path], question).split("\n"))
    places: Places = {}
    offset = 0
    for function in lines:
        if re.fullmatch("0x[0-9a-f]+", function):
            offset = int(function, 16)
        elif (match := _FILE_AND_LINE.fullmatch(next(lines, ""))) and int(match[2]):
            place = _place(function.strip("?"), match[1], int(match[2]))
            places.setdefault(offset, []).append(place)
    return places


def _attempt(tool: Tool, path: str, offsets: Sequence[int]) -> Places | None:
    try:
        return tool(path, offsets)
    except (MpidbgError, ValueError, *_FAILURES):
        return None


def lines_by_binutils(path: str, offsets: Sequence[int]) -> Places:
    """Quicker than source_lines()."""
    return _attempt(_by_addr2line, path, offsets) or {}


def imported_functions(path: str) -> dict[int, str]:
    """By the address of their stubs. Empty without objdump."""
    try:
        stubs = _ask(["objdump", "-d", "-j.plt", "-j.plt.sec", "-j.plt.got", path], "")
    except _FAILURES:
        return {}
    return {
        int(at, 16): name for at, name in re.findall(r"^(\w+) <(.*)@plt>:", stubs, re.MULTILINE)
    }


def source_lines(path: str, offsets: Sequence[int]) -> Places:
    """For the offsets that have any. Innermost first, through inlined functions.

    Neither tool can be trusted alone. In optimised code gdb 13 skips rows of the line table that
    start no statement, and so names a wrong line. binutils 2.40 has the right line, but puts a
    header's first function into the file that includes it.
    """
    with ThreadPoolExecutor() as pool:
        gdb, binutils = pool.map(
            lambda tool: _attempt(tool, path, offsets), (_by_gdb, _by_addr2line)
        )
    if gdb is None and binutils is None:
        raise MpidbgError("source lines need gdb or addr2line: install one")
    places = gdb or {}
    for offset, found in (binutils or {}).items():
        if offset not in places or places[offset][0].line != found[0].line:
            places[offset] = found
    # GCC names an OpenMP region after its function's mangled name.
    names = demangle(p.function or "" for found in places.values() for p in found)
    return {
        offset: [p._replace(function=names[p.function or ""] or None) for p in found]
        for offset, found in places.items()
    }


def demangle(names: Iterable[str]) -> dict[str, str]:
    spelled = {name: name for name in names}
    mangled = [name for name in spelled if name.startswith("_Z")]
    try:
        if mangled:
            spelled.update(zip(mangled, _ask(["c++filt"], "\n".join(mangled)).splitlines()))
    except _FAILURES:
        pass  # a mangled name is still a name
    return {name: plain_name(text) for name, text in spelled.items()}
