"""Holds objects of every kind in a few frames, prints what it knows of them, and waits."""

# ruff: noqa: F841

import array
import collections
import enum
import json
import pathlib
import sys
import threading

try:
    import numpy as np
except ImportError:
    np = None

LIMIT = 7
shadowed = "the global"
Point = collections.namedtuple("Point", "x y")
Scheme = enum.Enum("Scheme", "UPWIND CENTRAL")


class Grid:
    kind = "class attribute"

    def __init__(self, n):
        self.cells = {"u": [1.5, 2.5]}
        self.n = n

    @property
    def area(self):
        return self.n**2


class Slotted:
    __slots__ = "a", "unset"

    def __init__(self):
        self.a = 1


class Text(str):
    pass


def stack_of(frame):
    outer = stack_of(frame.f_back) if frame.f_back else []
    return [[frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno], *outer]


def numpy_values():
    field = np.arange(24.0).reshape(4, 6)
    return {
        "field": field,
        "fortran": np.asfortranarray(field),
        "strided": field[::-2, 1::2],
        "spread": np.broadcast_to(np.arange(2, dtype=">i2")[:, None], (2, 3)),
        "narrow": np.array([0.1, 2], dtype=np.float32),
        "waves": np.array([1 + 2j], dtype=np.complex64),
        "words": np.array(["ab", "ü"]),
        "boxes": np.array([None, "x"], dtype=object),
        "empty": np.zeros((0, 3)),
        "scalars": [np.int32(-3), np.uint8(200), np.float32(0.5), np.float64(2), np.bool_(True)],
    }


def innermost(captured, *rest, flag=False):
    plain = [
        *(None, True, False, 0, -1, 2**30, -(10**60), 1.5, float("inf"), 1 - 2j),
        *("", "ascii", "größe", "受信", "🙂", b"\0\xff", (), (1,), [[], [2]], range(1, 9, 2)),
        *({}, {"a": 1, 2: (3,)}, {1, 2}, frozenset([4]), dict.fromkeys(range(300))),
    ]
    holes, thinned = {"a": 1, "b": 2, "c": 3}, {1, 2, 3}
    del holes["b"]
    thinned.remove(2)
    grid, opened, slotted, point, text = Grid(3), Grid(4), Slotted(), Point(1, 2), Text("derived")
    vars(opened)["extra"] = 5
    queue, recent = collections.deque(range(200), 130), collections.OrderedDict(a=1, b=2)
    recent.move_to_end("a")
    scheme, folder = Scheme.CENTRAL, pathlib.Path("/data") / "run"
    loop = [1]
    loop.append(loop)
    long, doubles = list(range(1000)), array.array("d", [1, 2])
    arrays = numpy_values() if np else {}
    deleted = lambda: captured  # noqa: E731
    del deleted
    expected = {
        name: getattr(one, "tolist", lambda: [-3, 200, 0.5, 2.0, True])()
        for name, one in arrays.items()
    }
    known = {"plain": repr(plain), "arrays": repr(expected)}
    print(json.dumps({**known, "stack": stack_of(sys._getframe())}), flush=True) or sys.stdin.read()


class Caller:
    def __init__(self, step):
        shadowed = "the caller's"

        def generate():
            yield innermost(
                step,
                "more",
            )

        next(generate())


def waiter(name, started):
    started.set()
    threading.Event().wait()


ready = threading.Event()
threading.Thread(target=waiter, args=("second", ready), daemon=True).start()
ready.wait()
Caller(5)
