"""A step whose buffer has a declared type, and the bug of a datatype that does not fit it."""

from __future__ import annotations

from .datatypes import TWINS
from .messages import random_comm
from .program import PLANTED, Step, random_turns

# Each is narrower or as wide, so that the wrong datatype still stays inside the variable.
_WRONG = {
    "LONG": ("INT", "DOUBLE"),
    "DOUBLE": ("FLOAT", "LONG"),
    "INT": ("SHORT",),
    "FLOAT": ("INT",),
}


def _declare(step, type_, count):
    """Returns the buffer's expression, and the statement that releases it."""
    program, block = step.program, f"calloc({count}, sizeof({type_}))"
    home = program.pick("local", "static", "member", "pointer", "pointer member")
    program.features.add(f"{home} variable")
    if home in ("local", "static"):
        storage = "static " if home == "static" else ""
        step.add(f"{storage}{type_} values[{count}] = {{0}};")
        return "values", ""
    if home == "member":
        step.add(f"struct {{ char tag; {type_} values[{count}]; short last; }} record = {{0}};")
        return "record.values", ""
    if home == "pointer":
        step.add(f"{type_} *values = {block};")
        return "values", "free(values);"
    step.add(f"struct {{ int count; {type_} *values; }} *volatile record = malloc(sizeof *record);")
    step.add(f"record->values = {block};")
    return "record->values", "free(record->values), free(record);"


def typed_reduction(program, scope, bug=None):
    """With the bug, all ranks give the same wrong datatype, so only the variable can tell."""
    step = Step(program, "typed", bug, min(random_turns(program, bug), 1200))
    step.enter(random_comm(program, scope))
    number, count = program.pick(*TWINS), program.pick(1, 3, 40)
    buffer, release = _declare(step, number.lower(), count)
    datatype = step.spoil(bug or "", f"MPI_{number}", f"MPI_{program.pick(*_WRONG[number])}")
    with step.loop():
        call = f"MPI_Allreduce(MPI_IN_PLACE, {buffer}, {count}, {datatype}, MPI_MAX, comm);"
        step.add(call, mark=PLANTED)
    step.add(f"REQUIRE({buffer}[0] == 0);", *filter(None, [release]))
    return step.finish()
