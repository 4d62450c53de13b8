"""Random datatypes and buffers for interpreter.c, with the set of bytes that each covers."""

import itertools
from typing import NamedTuple

from tests.support.commands import checked
from tests.support.mpi import mpirun

ARENA = 1 << 18


class Type(NamedTuple):
    number: int
    bytes: frozenset
    extent: int
    size: int  # with a byte that it names twice counted twice


BASIC = [Type(number, frozenset(range(size)), size, size) for number, size in enumerate((1, 4, 8))]


class Trial:
    """Each derived type is resized, so that the oracle needs no rule for MPI's own extents."""

    def __init__(self, generator):
        self.random = generator
        self.lines = []
        self.expected = []
        self._types = len(BASIC)
        self._repeats_bytes = {}  # by the line that would receive into a buffer

    def _construct(self, letter, *arrays):
        self.lines.append(" ".join(map(str, [letter, len(arrays[0]), *itertools.chain(*arrays)])))
        self._types += 1
        return self._types - 1

    def _vector(self, part):
        count, length = self.random.randint(1, 6), self.random.randint(1, 4)
        letter = self.random.choice("vh")
        unit = part.extent if letter == "v" else 1
        # Not -1, for which Open MPI takes the blocks to be contiguous.
        stride = self.random.choice([1, 1, -1]) * self.random.choice(
            [2, 3, 7, 12, 40, 1500 // unit + 2]
        )
        starts = [i * stride * unit + j * part.extent for i in range(count) for j in range(length)]
        number = self._construct(letter, [part.number], [length], [stride], [count])
        return number, [(start, part) for start in starts]

    def _blocks(self, part):
        n, letter = self.random.randint(1, 5), self.random.choice("is")
        parts = [part if letter == "i" else self.random.choice([part, *BASIC]) for _ in range(n)]
        lengths = [self.random.randint(i == 0, 3) for i in range(n)]
        places = [self.random.randint(-10, 40) for _ in range(n)]
        number = self._construct(letter, [p.number for p in parts], lengths, places, [0] * n)
        unit = part.extent if letter == "i" else 1
        blocks = zip(parts, lengths, places)
        return number, [(at * unit + j * p.extent, p) for p, n, at in blocks for j in range(n)]

    def _array(self, part):
        letter = self.random.choice("cfd")
        sizes = [
            self.random.randint(4, 7)
            for _ in range(2 if letter == "d" else self.random.randint(1, 3))
        ]
        if letter == "d":
            second = [self.random.randint(1, 2) for _ in sizes]  # block lengths
            third = [self.random.randint(1, 2) for _ in sizes]  # the grid of processes
            places = divmod(third[0] * third[1] // 2, third[1])
            axes = [
                [i for i in range(size) if i // block % grid == place]
                for size, block, grid, place in zip(sizes, second, third, places)
            ]
        else:
            second = [self.random.randint(1, size) for size in sizes]
            third = [self.random.randint(0, size - sub) for size, sub in zip(sizes, second)]
            axes = [range(start, start + sub) for sub, start in zip(second, third)]
        number = self._construct(letter, [part.number] * len(sizes), sizes, second, third)
        order = -1 if letter == "f" else 1
        starts = [0]
        for size, axis in zip(sizes[::order], axes[::order]):
            starts = [start * size + i for start in starts for i in axis]
        return number, [(start * part.extent, part) for start in starts]

    def datatype(self, depth):
        if depth == 0:
            return self.random.choice(BASIC)
        part = self.datatype(depth - 1)
        number, copies = self.random.choice([self._vector, self._blocks, self._array])(part)
        covered = frozenset(start + byte for start, one in copies for byte in one.bytes)
        span = max(covered) - min(covered) + 1
        extent = self.random.choice([span, span, span + 3, 1, 4, 8])
        size = sum(one.size for _, one in copies)
        return Type(self._construct("r", [number], [0], [extent], [0]), covered, extent, size)

    def column(self, stride):
        rows = self.random.randint(2, 5)
        number = self._construct("h", [0], [1], [stride], [rows])
        covered = frozenset(range(0, rows * stride, stride))
        return Type(self._construct("r", [number], [0], [1], [0]), covered, 1, rows)

    def buffer(self, datatype, near):
        """Its words for the interpreter, and its bytes; None if it does not fit."""
        count = (
            self.random.randint(1, 3) if datatype.number > 2 else self.random.choice([1, 5, 3000])
        )
        start = near + self.random.randint(-40, 40)
        covered = {start + i * datatype.extent + b for i in range(count) for b in datatype.bytes}
        words = f"{datatype.number} {count} {start}"
        self._repeats_bytes[f"R {words}"] = len(covered) < count * datatype.size
        fits = min(covered) >= 0 and max(covered) < ARENA
        return (words, covered) if fits else None

    def expect(self, line, finding):
        self.lines.append(line)
        self.expected.append((finding, self._repeats_bytes.get(line, False), line))


def play(build, trials, *options, env=None):
    with open("script", "w") as script:
        script.writelines(f"{line}\n" for trial in trials for line in [*trial.lines, "."])
    command = mpirun(1, "sh", "-c", 'exec "$0" <script', build("interpreter.c"))
    outcome = checked(command, *options, env=env)
    answers = iter(outcome.stdout.split())
    for trial in trials:
        for finding, repeats_bytes, line in trial.expected:
            answer, has_self_overlap = (digit == "1" for digit in next(answers))
            assert has_self_overlap == repeats_bytes, f"{line!r} in {trial.lines}"
            assert finding in (answer, None), f"{line!r} in {trial.lines}\n{outcome.stderr[:500]}"
    expected = [finding for trial in trials for finding, _, _ in trial.expected]
    assert min(expected.count(True), expected.count(False)) > 20
