"""Steps with harmless NaNs and spare slots, and the bugs of a NaN or an unset value that counts."""

from __future__ import annotations

from .program import PARTNER, PLANTED, Step


def _start(program, stem, bug):
    """Returns the step, the rank at fault, and the number of cells."""
    step = Step(program, stem, bug, program.pick(1, 2, 5, 70))
    count = program.pick(1, 2, 17, 300)
    step.add("int me = rank;", f"int next = (me + 1) % {program.size};")
    step.add(f"int previous = (me + {program.size - 1}) % {program.size};")
    return step, program.random.randrange(program.size), count


def _pass_on(step, buffer, count, number):
    typed = f"{count}, MPI_{number.upper()}"
    tag = step.program.fresh_tag()
    peers = f"next, {tag}, previous, {tag}, MPI_COMM_WORLD, MPI_STATUS_IGNORE"
    step.add(f"MPI_Sendrecv_replace({buffer}, {typed}, {peers});")


def guarded_ratios(program, _scope, bug=None):
    """Each turn drops one NaN, and sends another that is a constant."""
    step, culprit, count = _start(program, "ratios", bug)
    number = program.pick("float", "double")
    step.add(f'{number} cells[{count + 1}] = {{[{count}] = __builtin_nan("")}};')
    with step.loop():
        step.add(f"volatile {number} none = 0, dropped = none / none;")
        step.add(f"{number} weight = {step.spoil(bug or 'ratios', '1', '0', culprit)};")
        step.add(f"cells[{program.random.randrange(count)}] = weight / weight;", mark=PLANTED)
        _pass_on(step, "cells", count + 1, number)
    return step.finish()


def spare_slots(program, _scope, bug=None):
    """The block has slots that are never set, and only pass through MPI."""
    step, culprit, count = _start(program, "slots", bug)
    with step.loop():
        step.add(f"double total = 0, *cells = malloc({count + 3} * sizeof *cells);", mark=PARTNER)
        length = step.spoil(bug or "slots", count, count - 1, culprit)
        step.add(f"for (int i = 0; i < {length}; i++) cells[i] = 1;")
        if program.chance(0.5):
            _pass_on(step, "cells", count + 3, "double")
        step.add(f"for (int i = 0; i < {count}; i++) total += cells[i];", mark=PLANTED)
        step.add(*([] if bug else [f"REQUIRE(total == {count});"]), "free(cells);")
    return step.finish()
