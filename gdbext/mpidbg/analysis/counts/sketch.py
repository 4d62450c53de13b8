"""Adds up the ranks' sketches (contract/counts.h), and gets back the keys that do not cancel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from operator import add
from typing import NamedTuple

from ...model import Rank
from ...model.contract import CONSTANTS

PRIME = CONSTANTS["SKETCH_PRIME"]
CAPACITY = 3000  # keys, about

_ROWS, _COLUMN_BITS = CONSTANTS["SKETCH_ROWS"], CONSTANTS["SKETCH_COLUMN_BITS"]
_KEY_WORDS, _KEY_BITS = CONSTANTS["KEY_WORDS"], CONSTANTS["KEY_BITS"]
_RANK_BITS = CONSTANTS["RANK_BITS"]
_CELL_WORDS = 3 + _KEY_WORDS
_CELLS = _ROWS << _COLUMN_BITS
_MASK = 2**64 - 1


class Key(NamedTuple):
    source: int
    target: int
    words: tuple[int, ...]  # all but the first, which holds the two ranks


class Amount(NamedTuple):
    weight: int  # modulo the prime
    times: int


def key_of(source: int, target: int, *words: int) -> Key:
    padding = (0,) * (_KEY_WORDS - 1 - len(words))
    return Key(source, target, (*(word % 2**_KEY_BITS for word in words), *padding))


def hash_strong(so_far: int, value: int) -> int:
    """The twin of that in base/shim.h."""
    mixed = (so_far ^ value) + 0x9E3779B97F4A7C15 & _MASK
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB & _MASK
    return mixed ^ mixed >> 31


def _signed(number: int) -> int:
    return (number + PRIME // 2) % PRIME - PRIME // 2


def _places(words: Sequence[int]) -> tuple[int, list[int]]:
    """A key's check, and its cells."""
    mixed = 0
    for word in words:
        mixed = hash_strong(mixed, word)
    check = max(hash_strong(mixed, 0) >> 64 - _KEY_BITS, 1)
    columns = (mixed >> row * _COLUMN_BITS & (1 << _COLUMN_BITS) - 1 for row in range(_ROWS))
    return check, [(row << _COLUMN_BITS) + column for row, column in enumerate(columns)]


def _change(cells: list[list[int]], words: Sequence[int], amount: Amount) -> list[int]:
    check, places = _places(words)
    change = [*amount, amount.weight * check, *(amount.weight * word for word in words)]
    for place in places:
        cells[place] = list(map(add, cells[place], change))
    return places


def _only_key(cell: Sequence[int], place: int) -> list[int] | None:
    """The words of the cell's key, if it holds exactly one."""
    weight, _, check, *sums = cell
    if not weight % PRIME:
        return None
    inverse = pow(weight, -1, PRIME)
    words = [one * inverse % PRIME for one in sums]
    if max(words) >> _KEY_BITS:
        return None
    own_check, places = _places(words)
    return words if place in places and own_check == check * inverse % PRIME else None


class Sketch:
    def __init__(self, ranks: Iterable[Rank], name: str) -> None:
        sums = [0] * (_CELLS * _CELL_WORDS)
        for rank in ranks:
            if name in rank.sketches:
                sums = list(map(add, sums, memoryview(rank.sketches[name]).cast("Q")))
        self._cells = [sums[at : at + _CELL_WORDS] for at in range(0, len(sums), _CELL_WORDS)]

    def decode(self, more: Mapping[Key, Amount]) -> dict[Key, Amount] | None:
        """Adds `more`, and recovers the keys. None if there are too many, or cells are damaged."""
        cells = list(self._cells)
        for key, amount in more.items():
            if amount.weight % PRIME:
                _change(cells, [key.source << _RANK_BITS | key.target, *key.words], amount)
        found: dict[Key, Amount] = {}
        queue = list(range(_CELLS))
        while queue and len(found) <= _CELLS:
            place = queue.pop()
            if words := _only_key(cells[place], place):
                amount = Amount(cells[place][0] % PRIME, _signed(cells[place][1]))
                key = Key(*divmod(words[0], 1 << _RANK_BITS), tuple(words[1:]))
                if key in found:
                    return None
                found[key] = amount
                queue += _change(cells, words, Amount(-amount.weight, -amount.times))
        return None if any(number % PRIME for cell in cells for number in cell) else found

    def counts(
        self, live: Mapping[Key, int], guesses: Iterable[Mapping[Key, int]] = ()
    ) -> dict[Key, int] | None:
        """For a sketch of plain counts, with `live` added.

        Only the keys in which the answer differs from a guess take up room, so a good guess lets
        it be far larger than the sketch.
        """
        for guess in {}, live, *guesses:
            rest = {key: live.get(key, 0) - guess.get(key, 0) for key in {*live, *guess}}
            found = self.decode({key: Amount(count, count) for key, count in rest.items()})
            if found is not None:
                counts = {key: amount.times + guess.get(key, 0) for key, amount in found.items()}
                return {key: count for key, count in {**guess, **counts}.items() if count}
        return None
