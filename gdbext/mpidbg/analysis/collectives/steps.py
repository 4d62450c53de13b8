"""What all ranks must agree on in one collective, and what proves that two did not."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from ...model import CallCounter, variants
from ...model.calls import traits_of
from ...model.variants import Variant
from ..counts.signatures import first_difference, is_packed
from ..counts.sketch import PRIME, Amount


class Step(NamedTuple):
    call: str
    root: int
    op: str | None
    signature: str
    bytes: int | None


@lru_cache(maxsize=4096)  # the ranks mostly make the same ones
def _step(call: str, root: int, op: str | None, signature: str, size: int | None) -> Step:
    return Step(traits_of(call).family, root, op, signature, None if is_packed(signature) else size)


def step_of(counter: CallCounter) -> Step:
    size = None if counter.unsized else counter.bytes
    return _step(counter.call, counter.peer, counter.op, counter.signature, size)


def counted_step(counter: CallCounter) -> Step:
    """Drops the signature of a call without data, so that such calls can be added up."""
    return step_of(counter if counter.bytes != 0 else counter._replace(signature=""))


def conflict(one: Step, other: Step) -> Variant | None:
    if one.call != other.call:
        return variants.CALLS
    if one.root != other.root:
        return variants.ROOTS
    if one.op != other.op:
        return variants.OPERATIONS
    if one.bytes is not None and other.bytes is not None and one.bytes != other.bytes:
        return variants.AMOUNTS
    offset = first_difference(one.signature, other.signature)
    if offset is not None and offset < max(one.bytes or 1, other.bytes or 1):
        return variants.DATATYPES
    return None


def summed(amounts: Iterable[tuple[Step, int, int]]) -> dict[Step, Amount]:
    """Adds up each step's hashed ordinals and counts, and drops the steps that cancel."""
    sums: dict[Step, Amount] = {}
    for step, weight, times in amounts:
        so_far = sums.get(step, Amount(0, 0))
        sums[step] = Amount((so_far.weight + weight) % PRIME, so_far.times + times)
    return {step: amount for step, amount in sums.items() if amount.weight}


def proven_conflict(differences: Mapping[Step, Amount]) -> tuple[Step, Step, Variant] | None:
    """A step of one rank, and that of another which met it. Both have made equally many calls.

    `differences` is the first one's sums less the second's. Hashes do not cancel by chance, so it
    has just the steps that the two made at different ordinals. Each of those met another of them.
    """
    by_weight = {amount.weight: step for step, amount in differences.items()}
    alike: dict[tuple[object, ...], dict[int | None, list[Step]]] = {}
    for step in differences:
        alike.setdefault(step[:3], {}).setdefault(step.bytes, []).append(step)
    for step, amount in sorted(differences.items(), key=lambda pair: abs(pair[1].times)):
        by_size = alike[step[:3]]
        sizes = by_size if step.bytes is None else (step.bytes, None)
        friends = (other for size in sizes for other in by_size.get(size, ()) if other != step)
        rival = by_weight.get(PRIME - amount.weight)  # made at the very same ordinals
        if not rival and len(differences) > 1 and all(conflict(step, one) for one in friends):
            likeness = {
                other: (theirs.times * amount.times < 0, other.call == step.call)
                for other, theirs in differences.items()
                if other != step
            }
            rival = sorted(likeness, key=likeness.__getitem__)[-1]
        if rival and (problem := conflict(step, rival)):
            problem = problem if amount.times else variants.ORDER
            return (step, rival, problem) if amount.times >= 0 else (rival, step, problem)
    return None
