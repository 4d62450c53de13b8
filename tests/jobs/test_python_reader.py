"""Reads a real interpreter from outside. `make matrix` runs this on every version."""

import json
import random
import subprocess
from contextlib import suppress

import pytest

from mpidbg.errors import MpidbgError
from mpidbg.read import procfs
from mpidbg.read.cpython.frames import interpreter_in, python_stacks
from mpidbg.read.cpython.scope import printed_locals, scope_in
from mpidbg.read.cpython.values import plain, text_of
from mpidbg.read.memory.space import LiveSpace
from tests.support.mpi import PYTHON
from tests.support.processes import wait_until
from tests.support.programs import source

SHOWN = {
    "captured, rest, flag": "(5, ('more',), False)",
    "holes, thinned": "({'a': 1, 'c': 3}, {1, 3})",
    "grid": "Grid(cells={'u': [1.5, 2.5]}, n=3)",
    "opened.n, opened.extra, opened.kind": "(4, 5, 'class attribute')",
    "slotted, point, point.y, text": "(Slotted(a=1), Point(x=1, y=2), 2, 'derived')",
    "queue[0], queue[-1], len(queue)": "(70, 199, 130)",
    "recent": "OrderedDict({'b': 2, 'a': 1})",
    "scheme, folder": "(Scheme.CENTRAL, PosixPath('/data/run'))",
    "loop": "[1, ...]",
    "doubles": "array([1.0, 2.0], shape=(2,), dtype=float64)",
    "Grid, waiter, sys": "(<class Grid>, <function waiter>, <module sys>)",
    "grid.cells['u'][-1] * LIMIT + len(long)": "1017.5",
    "long[10:16:2], 999 in long, max(long)": "([10, 12, 14], True, 999)",
    "0 < step <= 5 and grid is not None and not flag": "True",
    "10**5000 // 10**4999": "10",
}
SHOWN_WITH_NUMPY = {
    "arrays['strided'][:, 1:]": "array([[21.0, 23.0], [9.0, 11.0]], shape=(2, 2), dtype=float64)",
    "arrays['fortran'][1:3, -1]": "array([11.0, 17.0], shape=(2,), dtype=float64)",
    "arrays['field'].T[5, 1], arrays['field'][..., 0].sum()": "(11.0, 36.0)",
    "arrays['narrow'][0], arrays['narrow'][0] == 0.1": "(0.1, True)",
}
REFUSED = {
    "nothing": "no Python frame has a variable nothing",
    "deleted": "no Python frame has a variable deleted",
    "grid.area": "area is a property",
    "grid.size": "Grid has no attribute size",
    "slotted.unset": "unset is not set",
    "long[1000]": "out of range",
    "holes['b']": "there is no key 'b'",
    "waiter()": "would take a call into the rank",
    "step = 1": "is no Python expression",
    "[x for x in long]": "more than can be evaluated",
    "9**9**9": "more than can be evaluated",
    "step / 0": "division by zero",
}


@pytest.fixture(scope="module")
def waiting():
    """Its pid, and what it says of itself."""
    command = [PYTHON, source("python_objects.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        known = json.loads(process.stdout.readline())
        pid = process.pid
        wait_until(lambda: procfs.system_call(pid, pid)[:2] in ([0, 0], [63, 0]), "its read()")
        yield pid, known


def test_every_thread_has_its_frames(waiting):
    pid, known = waiting
    stacks = python_stacks(LiveSpace(pid))
    assert [list(frame) for frame in stacks.pop(pid)] == known["stack"]
    (other,) = stacks
    assert scope_in(LiveSpace(pid), other).evaluate("name") == ("second", "")


def test_values_are_those_of_the_program(waiting):
    pid, known = waiting
    scope = scope_in(LiveSpace(pid), pid)
    value = scope.evaluate("plain").value
    assert repr(plain(value)) == text_of(value, 1000) == known["plain"]
    assert repr(plain(scope.evaluate("arrays").value)) == known["arrays"]
    shown = SHOWN | (SHOWN_WITH_NUMPY if known["arrays"] != "{}" else {})
    assert {one: text_of(scope.evaluate(one).value) for one in shown} == shown
    assert text_of(scope.evaluate("long").value, 3) == "[0, 1, 2, ... (1000 in all)]"
    assert scope.frames[0].arguments == ["captured", "flag", "rest"]


def test_names_are_searched_for_outward(waiting):
    pid, _ = waiting
    scope = scope_in(LiveSpace(pid), pid)
    assert scope.evaluate("step") == (5, "in generate()")
    assert scope.evaluate("shadowed") == ("the caller's", "in __init__()")
    assert scope.evaluate("LIMIT") == (7, "among the globals")
    assert scope_in(LiveSpace(pid), pid, "<module>").evaluate("shadowed") == ("the global", "")


def test_what_cannot_be_evaluated_gets_one_line(waiting):
    pid, _ = waiting
    scope = scope_in(LiveSpace(pid), pid)
    for expression, words in REFUSED.items():
        with pytest.raises(MpidbgError, match=words):
            scope.evaluate(expression)


class DamagedSpace(LiveSpace):
    def __init__(self, pid, seed):
        super().__init__(pid)
        self._random = random.Random(seed)

    def _read(self, address, size):
        data = bytearray(super()._read(address, size))
        for _ in range(len(data) // 1000):
            data[self._random.randrange(len(data))] = self._random.randrange(256)
        return bytes(data)


def test_damaged_memory_gives_only_expected_errors(waiting):
    pid, _ = waiting
    texts = set()
    for seed in range(40):
        python_stacks(DamagedSpace(pid, seed))
        texts.update(printed_locals(DamagedSpace(pid, seed), pid).values())
        with suppress(MpidbgError):
            if scope := scope_in(DamagedSpace(pid, seed), pid):
                plain(scope.evaluate("plain, grid, arrays").value)
    assert "Slotted(a=1)" in texts and any("<unreadable" in text for text in texts)


def test_another_program_has_no_interpreter():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        assert interpreter_in(LiveSpace(process.pid)) is None
