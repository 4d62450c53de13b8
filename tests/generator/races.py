"""Steps in which ranks take turns with the slots of a window, and bugs that skip a turn.

In each phase a slot has one writer, or only readers, or only like accumulates. Its users change
from phase to phase, so the program is correct only because of what lies between the phases.
"""

from __future__ import annotations

from .program import PARTNER, PLANTED, Comm, Step, array

_SLOT = 6  # ints, which is more than a flag has
_AROUND = (
    "MPI_Sendrecv(NULL, 0, MPI_INT, (me + 1) % size, 0,"
    " NULL, 0, MPI_INT, (me + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);"
)
_BARRIER = "MPI_Barrier(comm);"
_MEETINGS = (
    [_BARRIER],
    ["MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_MAX, comm);"],
    [f"for (int hop = 1; hop < size; hop++) {_AROUND}"],
    ["MPI_Ibarrier(comm, &request);", "MPI_Wait(&request, MPI_STATUS_IGNORE);"],
    [
        "MPI_Reduce(&me, &word, 1, MPI_INT, MPI_MAX, 0, comm);",
        "MPI_Bcast(&word, 1, MPI_INT, 0, comm);",
    ],
)
_EPOCHS = {
    "fence": (["MPI_Win_fence(0, window);"], ["MPI_Win_fence(MPI_MODE_NOSUCCEED, window);"]),
    "exposure": (
        ["MPI_Win_post(all, 0, window);", "MPI_Win_start(all, 0, window);"],
        ["MPI_Win_complete(window);", "MPI_Win_wait(window);"],
    ),
    "locks": (["MPI_Win_lock_all(0, window);"], ["MPI_Win_unlock_all(window);"]),
}


class _Window:
    """With `is_combed`, two slots share a stretch of bytes, and have every other int of it."""

    def __init__(self, program, step):
        self.program, self.step, self.slots = program, step, 2 * program.random.randint(1, 3)
        self.units = [program.pick(1, 2, 4) for _ in range(program.size)]
        self.is_combed = program.chance(0.5)
        self.buffers = 0

    def at(self, target, slot, is_first_int=False):
        first = slot // 2 * 2 * _SLOT + slot % 2 if self.is_combed else slot * _SLOT
        shape = "1, comb" if self.is_combed else f"{_SLOT}, MPI_INT"
        place = f"{target}, {4 * first // self.units[target]}"
        return f"{place}, {'1, MPI_INT' if is_first_int else shape}"

    def call(self, verb, target, slot, *more, is_first_int=False):
        self.buffers += 1
        origin = f"data[{self.buffers}], {1 if is_first_int else _SLOT}, MPI_INT"
        where = self.at(target, slot, is_first_int)
        return f"MPI_{verb}({', '.join([origin, where, *more, 'window'])});"

    def use(self, target, slot):
        program = self.program
        ranks = program.random.sample(range(program.size), program.random.randint(1, program.size))
        verb, *more = program.pick(["Put"], ["Get"], ["Accumulate", "MPI_SUM"])
        for rank in ranks[:1] if verb == "Put" else ranks:
            self.step.add(f"if (me == {rank}) {self.call(verb, target, slot, *more)}")

    def misuse(self, target, slot):
        step, program = self.step, self.program
        owner, intruder = program.random.sample(range(program.size), 2)
        step.add(f"if (me == {owner}) {self.call('Put', target, slot)}", mark=PARTNER)
        verb, *more = program.pick(["Put"], ["Get"], ["Accumulate", "MPI_SUM"])
        wrong = self.call(verb, target, slot, *more, is_first_int=verb == "Get")
        culprit = owner if step.bug == "unflushed slot" else intruder
        step.add(f"if (me == {culprit} && {step.is_wrong_turn}) {wrong}", mark=PLANTED)

    def phase(self, is_wrong):
        step, program = self.step, self.program
        opening, closing = _EPOCHS[program.pick(*_EPOCHS)]
        slots = [(target, slot) for target in range(program.size) for slot in range(self.slots)]
        chosen = program.random.sample(slots, program.random.randint(1, min(len(slots), 6)))
        # What the shim cannot tell of a message would count as order, and might hide the bug.
        step.add(*([_BARRIER] if is_wrong else []), *opening)
        for position, place in enumerate(chosen):
            (self.misuse if is_wrong and position == len(chosen) // 2 else self.use)(*place)
        step.add(*closing, *program.pick(*_MEETINGS))

    def under_exclusive_locks(self):
        target = self.program.random.randrange(self.program.size)
        self.step.add(f"MPI_Win_lock(MPI_LOCK_EXCLUSIVE, {target}, 0, window);")
        self.step.add(self.call("Get", target, 0), f"MPI_Win_flush_local({target}, window);")
        self.step.add(self.call("Put", target, 0), f"MPI_Win_unlock({target}, window);")
        self.step.add(*self.program.pick(*_MEETINGS))


def shared_slots(program, _scope, bug=None):
    """On all ranks, since Open MPI 4.1 confuses the windows of sibling communicators."""
    step = Step(program, "shared_slots", bug, program.pick(1, 2, 5, 40))
    window, size = _Window(program, step), program.size
    order = program.random.sample(range(size), size)
    variable = program.comm_variable()
    step.add(f"MPI_Comm_split(MPI_COMM_WORLD, 0, {array(order)}[rank], &{variable});")
    step.enter(Comm(variable, tuple(sorted(range(size), key=order.__getitem__))))
    step.add(f"int size = {size}, word = 0, *cells;", f"static int data[200][{_SLOT}];")
    step.add("MPI_Win window;", "MPI_Group all;", "MPI_Request request;", "MPI_Datatype comb;")
    step.add(f"MPI_Type_vector({_SLOT}, 1, 2, MPI_INT, &comb);", "MPI_Type_commit(&comb);")
    room, unit = 4 * _SLOT * window.slots, f"{array(window.units)}[me]"
    step.add(f"MPI_Win_allocate({room}, {unit}, MPI_INFO_NULL, comm, &cells, &window);")
    step.add("MPI_Win_get_group(window, &all);")
    phases = program.random.randint(2, 4)
    wrong_phase = program.random.randrange(phases) if bug else None
    with step.loop():
        for phase in range(phases):
            window.phase(phase == wrong_phase)
            if program.chance(0.3):
                window.under_exclusive_locks()
    step.add("MPI_Win_free(&window);", "MPI_Group_free(&all);", "MPI_Type_free(&comb);")
    step.add(f"MPI_Comm_free(&{variable});")
    return step.finish()
