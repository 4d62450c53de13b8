"""Steps that make and free communicators. Each works out the members by itself."""

from __future__ import annotations

from .messages import random_comm
from .program import GROUP_TAG, Comm, Step, array


def _some_collective(program, comm):
    return program.pick(
        f"MPI_Barrier({comm});",
        f"MPI_Allreduce(MPI_IN_PLACE, &(int){{1}}, 1, MPI_INT, MPI_SUM, {comm});",
        f"MPI_Allreduce(MPI_IN_PLACE, &(double){{1}}, 1, MPI_DOUBLE, MPI_MAX, {comm});",
        f"MPI_Bcast(&(long){{1}}, 1, MPI_LONG, 0, {comm});",
    )


def _adopt(step, scope, *comms):
    """Checks that MPI agrees on each member's rank. Siblings then go their own ways."""
    scope.comms += comms
    for comm in comms:
        for member in (*comm.members, *comm.remote):
            query = f"MPI_Comm_rank({comm.variable}, &me), REQUIRE(me == {comm.rank_of(member)});"
            step.add(f"if (rank == {member}) {query}")
        if not comm.remote and step.program.chance(0.7):
            is_member = " || ".join(f"rank == {member}" for member in comm.members)
            step.add(f"if ({is_member}) {_some_collective(step.program, comm.variable)}")
    return step.finish()


def duplicate(program, scope, parent=None):
    step, parent = Step(program, "duplicate"), parent or random_comm(program, scope, True)
    step.enter(parent)
    new = program.comm_variable()
    if not parent.remote and program.chance(0.2):
        step.add("MPI_Request request;", f"MPI_Comm_idup(comm, &{new}, &request);")
        step.add("MPI_Wait(&request, MPI_STATUS_IGNORE);")
    else:
        step.add(f"MPI_Comm_dup(comm, &{new});")
    return _adopt(step, scope, Comm(new, parent.members, parent.remote))


def split(program, scope):
    step, parent = Step(program, "split"), random_comm(program, scope)
    step.enter(parent)
    palette = program.pick([0], [0, 1], [7, 7, 256], [3, 3, "MPI_UNDEFINED"])
    colours = [program.pick(*palette) for _ in parent.members]
    ranks = range(parent.size)
    keys = program.pick(
        [0 for _ in ranks], [-r for r in ranks], [program.pick(*ranks) for _ in ranks]
    )
    new = program.comm_variable()
    step.add(f"MPI_Comm_split(comm, {array(colours)}[me], {array(keys)}[me], &{new});")
    order = sorted(ranks, key=keys.__getitem__)
    parts = (
        Comm(new, tuple(parent.members[r] for r in order if colours[r] == colour))
        for colour in dict.fromkeys(colours)
        if colour != "MPI_UNDEFINED"
    )
    return _adopt(step, scope, *parts)


def from_group(program, scope, parent=None):
    """Only MPI_Comm_create_group may be called by several threads on one `parent`."""
    step = Step(program, "from_group")
    is_by_all = not parent and program.chance(0.3)
    parent = parent or random_comm(program, scope)
    step.enter(parent)
    chosen = program.random.sample(range(parent.size), program.random.randint(2, parent.size))
    new = program.comm_variable()
    step.add("MPI_Group all, some;", "MPI_Comm_group(comm, &all);")
    step.add(f"MPI_Group_incl(all, {len(chosen)}, {array(chosen)}, &some);")
    if is_by_all:
        step.add(f"MPI_Comm_create(comm, some, &{new});")
    else:
        is_chosen = " || ".join(f"me == {rank}" for rank in chosen)
        step.add(
            f"if ({is_chosen}) MPI_Comm_create_group(comm, some, {program.fresh_tag()}, &{new});"
        )
    step.add("MPI_Group_free(&all), MPI_Group_free(&some);")
    return _adopt(step, scope, Comm(new, tuple(parent.members[rank] for rank in chosen)))


def short_lived(program, scope):
    """Other threads may do the same at once, with the same group and tag on another parent."""
    step = Step(program, "short_lived", turns=program.pick(1, 30))
    step.enter(random_comm(program, scope))
    step.add("MPI_Group all;", "MPI_Comm_group(comm, &all);")
    with step.loop():
        step.add("MPI_Comm brief;", f"MPI_Comm_create_group(comm, all, {GROUP_TAG}, &brief);")
        step.add(_some_collective(program, "brief"), "MPI_Comm_free(&brief);")
    step.add("MPI_Group_free(&all);")
    return step.finish()


def alone(program, scope):
    """Each rank has its own MPI_COMM_SELF, which is no other communicator."""
    step = Step(program, "alone")
    for rank in range(program.size):
        step.add(f"if (rank == {rank}) {_some_collective(program, 'MPI_COMM_SELF')}")
    return step.finish()


def bridge(program, scope):
    """An intercommunicator between two parts of a communicator, and perhaps their merger."""
    step, parent = Step(program, "bridge"), random_comm(program, scope)
    step.enter(parent)
    order = program.random.sample(range(parent.size), parent.size)
    border = program.random.randrange(1, parent.size)
    members = tuple(parent.members[rank] for rank in order)
    new = program.comm_variable()
    made = [Comm(new, members[:border], members[border:])]
    places = array(order.index(rank) for rank in range(parent.size))
    step.add(f"int place = {places}[me], is_high = place >= {border};", "MPI_Comm half;")
    step.add("MPI_Comm_split(comm, is_high, place, &half);")
    leader = f"is_high ? {order[0]} : {order[border]}"
    step.add(f"MPI_Intercomm_create(half, 0, comm, {leader}, {program.fresh_tag()}, &{new});")
    step.add("MPI_Comm_free(&half);")
    if program.chance(0.5):
        made.append(Comm(program.comm_variable(), members))
        step.add(f"MPI_Intercomm_merge({new}, is_high, &{made[1].variable});")
    return _adopt(step, scope, *made)


def release(program, scope, everything=False):
    """Later communicators then get the same handles."""
    step = Step(program, "release")
    for name in dict.fromkeys(comm.variable for comm in scope.comms):
        if name not in program.never_freed and (everything or program.chance(0.5)):
            step.add(f"if ({name} != MPI_COMM_NULL) MPI_Comm_free(&{name});")
            scope.comms = [comm for comm in scope.comms if comm.variable != name]
    return step.finish()
