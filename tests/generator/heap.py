"""Steps that write up to the very end of a heap block, and bugs that go one element further."""

from __future__ import annotations

from .program import PARTNER, PLANTED, Step

_ALLOCATIONS = (
    "malloc(bytes)",
    "calloc(bytes, 1)",
    "realloc(malloc(1), bytes)",
    "realloc(malloc(bytes + 5000), bytes)",
    "aligned_alloc(64, bytes)",
)


def _write(program, stem, bug, element, statement):
    """`statement` fills `length` elements of `block`."""
    step = Step(program, stem, bug, program.pick(1, 2, 5, 70))
    count = program.random.randrange(1, program.pick(8, 100, 5000, 300_000))
    step.add(f"int me = rank, count = {count};", f"size_t bytes = count * sizeof({element});")
    with step.loop():
        culprit = program.random.randrange(program.size)
        step.add(f"int length = {step.spoil(bug or stem, 'count', 'count + 1', culprit)};")
        step.add(f"{element} *block = {program.pick(*_ALLOCATIONS)};", mark=PARTNER)
        step.add(statement, mark=PLANTED)
        step.add("REQUIRE(block[count - 1] == turn);", "free(block);")
    return step.finish()


def stores(program, _scope, bug=None):
    element = program.pick("char", "short", "int", "double", "long double")
    upwards, downwards = "i = 0; i < length; i++", "i = length - 1; i >= 0; i--"
    loop = f"for (int {program.pick(upwards, downwards)}) block[i] = turn;"
    return _write(program, "stores", bug, element, loop)


def copies(program, _scope, bug=None):
    moved = "memmove(block + length - count, memset(block, turn, count), count);"
    statement = program.pick("memset(block, turn, length);", moved)
    return _write(program, "copies", bug, "char", statement)
