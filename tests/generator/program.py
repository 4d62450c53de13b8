"""A program under construction: its text, its communicators and tags, and what is wrong in it."""

from __future__ import annotations

import contextlib
import random
from dataclasses import dataclass, field

# The comments that mark the wrong call, the call at the other end, and a line in the first's stack.
PLANTED, PARTNER, CALLER = "// planted", "// partner", "// caller"
LARGEST_TAG = 2**28 - 1  # MPICH's
GROUP_TAG = 99  # never a message's, since Open MPI 4.1 sends with it to create a group
MANY = 20_000  # more than any table of the shim has entries for


@dataclass(frozen=True)
class Comm:
    """Ranks are those of MPI_COMM_WORLD. The parts of one split share a variable."""

    variable: str
    members: tuple[int, ...]
    remote: tuple[int, ...] = ()

    @property
    def size(self):
        return len(self.members)

    def rank_of(self, world_rank):
        return (self.remote if world_rank in self.remote else self.members).index(world_rank)


@dataclass
class Scope:
    """What the steps of one thread may use."""

    comms: list[Comm]
    is_shared: bool = False  # with other threads, which rules out collectives and MPI_ANY_TAG


@dataclass
class Program:
    random: random.Random
    size: int
    has_threads: bool
    reuses: bool = False  # it has the steps of reuse.py
    functions: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    features: set[str] = field(default_factory=set)
    guilty_function: str = ""
    # A stray message must not meet a later communicator that has the same context.
    never_freed: set[str] = field(default_factory=lambda: {"MPI_COMM_WORLD"})
    _tags: set[int] = field(default_factory=lambda: {GROUP_TAG})
    _common_tags: list[int] = field(default_factory=list)
    _names: int = 0

    @property
    def is_spoiled(self):
        """From here on, MPI_ANY_TAG could take a stray message, and a poll could last for ever."""
        return bool(self.guilty_function)

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def name(self, stem):
        self._names += 1
        return f"{stem}_{self._names}"

    def comm_variable(self):
        name = self.name("comm")
        self.variables.append(f"static MPI_Comm {name} = MPI_COMM_NULL;")
        return name

    def fresh_tags(self, count):
        """The first and the stride of tags that nothing else uses."""
        while True:
            stride = self.pick(1, 256)
            first = self.pick(
                self.random.randrange(40),
                256 * self.random.randrange(3),
                256 * self.random.randrange(40),
                1 << self.random.randrange(8, 28),
                self.random.randrange(LARGEST_TAG),
                LARGEST_TAG - (count - 1) * stride,
            )
            tags = range(first, first + count * stride, stride)
            if tags[-1] <= LARGEST_TAG and self._tags.isdisjoint(tags):
                self._tags.update(tags)
                return first, stride

    def fresh_tag(self):
        return self.fresh_tags(1)[0]

    def common_tag(self):
        """One of a few that many steps use, each with its own types and sizes."""
        if not self._common_tags:
            first, stride = self.fresh_tags(3)
            self._common_tags = [first + i * stride for i in range(3)]
        return self.pick(*self._common_tags)

    def text(self, main):
        level = "MPI_THREAD_MULTIPLE" if self.has_threads else "MPI_THREAD_SINGLE"
        lines = [
            f"const int spins = {int(self.chance(0.1))};",
            "static int rank;",
            *self.variables,
            "",
            *self.functions,
            "int main(int argc, char **argv) {",
            "  int provided;",
            f"  MPI_Init_thread(&argc, &argv, {level}, &provided);",
            f"  REQUIRE(provided >= {level});",
            "  MPI_Comm_rank(MPI_COMM_WORLD, &rank);",
            *(f"  {name}();" for name in main),
            "  MPI_Finalize();",
            '  printf("rank %d has %d wrong results\\n", rank, wrong_results);',
            "}",
        ]
        if self.libraries:
            lines = ["#ifndef LIBRARY", *lines, *self.libraries, "#endif"]
        return "\n".join(['#include "support.h"', "", *lines]) + "\n"


class Step:
    """One C function. With a `bug`, it goes wrong in one turn of its loop."""

    def __init__(self, program, stem, bug=None, turns=1):
        self.program, self.bug, self.turns = program, bug, turns
        self.name = program.name(stem)
        self.wrong_turn = program.pick(0, turns - 1, min(999, turns // 2), turns * 2 // 3)
        self._lines = []
        self._depth = 1
        program.features.add(stem)
        if bug:
            program.guilty_function = self.name
            if turns > 1:
                program.features.add("bug in a loop")

    def add(self, *lines, mark=""):
        for line in lines:
            ending = f" {mark}" if mark and self.bug else ""
            self._lines.append("  " * self._depth + line + ending)

    @contextlib.contextmanager
    def block(self, head):
        self.add(f"{head} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")

    def loop(self):
        return self.block(f"for (int turn = 0; turn < {self.turns}; turn++)")

    def enter(self, comm):
        """Declares `comm` and `me`, and sends away the ranks that are no members."""
        inside = (*comm.members, *comm.remote)
        ranks = [comm.rank_of(r) if r in inside else -1 for r in range(self.program.size)]
        self.add(f"MPI_Comm comm = {comm.variable};", f"int me = {array(ranks)}[rank];")
        self.add("if (me < 0) return;")
        if self.bug:
            self.program.never_freed.add(comm.variable)

    @property
    def is_wrong_turn(self):
        return f"turn == {self.wrong_turn}"

    def spoil(self, bug, right, wrong, culprit=None):
        """An expression that has the wrong value once, if this step has that bug."""
        if self.bug != bug:
            return str(right)
        who = "" if culprit is None else f" && me == {culprit}"
        return f"({self.is_wrong_turn}{who} ? {wrong} : {right})"

    def finish(self, signature="void {}(void)"):
        head = f"static {signature.format(self.name)} {{"
        self.program.functions.append("\n".join([head, *self._lines, "}", ""]))
        return self.name

    def finish_library(self, parameters):
        """As `entry` of a library that is built from the same file. Returns its path."""
        number = len(self.program.libraries)
        head = f"#elif LIBRARY == {number}", f"void entry{parameters} {{"
        self.program.libraries.append("\n".join([*head, *self._lines, "}"]))
        return library_path(number)


def library_path(number):
    return f"./library{number}.so"


def array(values, of="int"):
    return f"({of}[]){{{', '.join(map(str, values))}}}"


def random_turns(program, bug):
    if program.chance(0.03 if bug else 0.002):
        program.features.add("long loop")
        return MANY + program.random.randrange(4000)
    if program.chance(0.25 if bug else 0.02):
        return 1000 + program.random.randrange(200)
    return program.pick(1, 1, 1, 2, 5, 70)
