"""Crashes whose cause is the stack itself: it overflowed, or was overwritten."""

from __future__ import annotations

import struct

from ...model import Crash, Frame, Location, Rank, Site, roles, variants
from ...model.crash import Damage, StackVariable
from ...model.pointers import pointer_as_text
from ...phrases import counted, in_units
from .diagnosis import Diagnosis

_BELOW_SP = 1 << 16  # how far under sp a function may write
_RECURSION = 12
_MOST_VARIABLES = 5
_NEGLIGIBLE = 100  # times smaller than the largest


def _declaration(variable: StackVariable) -> Location:
    place = Frame(variable.function, variable.file, variable.line, "", text=variable.text)
    size = counted(variable.size, "byte")
    if variable.is_pointer:
        return Location(roles.DECLARED, Site([place]), f"{variable.name} points to about {size}")
    return Location(roles.DECLARED, Site([place]), f"{variable.name} takes {size}")


def _declarations(crash: Crash) -> tuple[Location, ...]:
    largest = crash.variables[:_MOST_VARIABLES]
    return tuple(_declaration(v) for v in largest if v.size * _NEGLIGIBLE >= largest[0].size)


def stack_overflow(crash: Crash) -> Diagnosis | None:
    sp, address = crash.registers.get("sp", 0), crash.address
    if address is None or not sp - _BELOW_SP <= address < crash.stack_end:
        return None
    frames = crash.site.real_frames
    size, holder = max(zip(crash.frame_sizes[:_RECURSION], range(len(frames))), default=(0, 0))
    if sp < crash.stack_end - _BELOW_SP - size:
        return None  # it ran on some other stack, such as a coroutine's
    names = [real[-1].function for real in frames]
    own = crash.site.where.function if crash.site.where else None
    limit = f"the stack's limit is {in_units(crash.stack_limit)}" if crash.stack_limit else ""
    if own and names.count(own) >= _RECURSION:
        each = crash.frame_sizes[names.index(own, names.index(own) + 1)]
        evidence = f"{own}() recurses, with frames of {counted(each, 'byte')}"
        advice = "Check the condition that should end the recursion."
    else:
        name = f"{names[holder]}()" if names and names[holder] else "a function"
        evidence = f"the frame of {name} takes {counted(size, 'byte')}" if size else ""
        advice = (
            "Allocate large arrays on the heap, or raise the limit:"
            " `ulimit -s`, and OMP_STACKSIZE for OpenMP's threads."
        )
    evidence = ", and ".join(filter(None, [evidence, limit]))
    return Diagnosis(
        "stack overflow", evidence, advice, _declarations(crash), variants.STACK_OVERFLOW
    )


def _spelled(word: int) -> str:
    """The word, and the text or number that it looks like, which hints at the array."""
    (number,) = struct.unpack("<d", struct.pack("<Q", word))
    if text := pointer_as_text(word):
        return f'{word:#x}, the text "{text}"'
    return f"{word:#x}, the double {number:g}" if 1e-30 < abs(number) < 1e30 else f"{word:#x}"


def _describe(damage: Damage) -> str:
    function = damage.site.real_frames[-1][-1].function
    name = f"{function}()" if function else "a function"
    what = (
        f"the saved frame pointer of {name}"
        if damage.is_frame_pointer
        else f"the return address of {name}"
    )
    return f"{what} is {_spelled(damage.word)}"


def overwritten_stack(crash: Crash, rank: Rank, symptom: Diagnosis) -> Diagnosis | None:
    damage = crash.damage
    if symptom.variant == variants.BAD_RETURN and not (damage and damage.call_number):
        return symptom._replace(what=f"the stack was overwritten; {symptom.what}")
    if not damage:
        return None
    advice = (
        "Something wrote past a local array. -fsanitize=address finds the line, and in Fortran"
        " -fcheck=bounds may."
    )
    if damage.call_number is None:
        return Diagnosis(f"the stack was overwritten; {symptom.what}", _describe(damage), advice)
    calls = (call for thread in rank.threads if thread.tid == crash.tid for call in thread.history)
    call = next((call for call in calls if call.number == damage.call_number), None)
    name = call.name if call else "an MPI call"
    seen = Location(
        roles.SEEN, call.site if call else damage.site, f"on entering {name}, {_describe(damage)}"
    )
    return Diagnosis(f"the stack was overwritten, before {name}", symptom.what, advice, (seen,))
