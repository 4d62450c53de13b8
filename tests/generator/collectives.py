"""Steps with collectives, and their bugs."""

from __future__ import annotations

from .datatypes import TWINS, declare_buffer, free_datatypes, random_content
from .messages import complete, random_comm
from .program import PLANTED, Step, array, random_turns

# After these, MPI's own messages may be left over, so they get a communicator to themselves.
_DERAILING = "collective call", "collective root", "collective count"


def _begin(program, scope, stem, bug):
    step = Step(program, stem, bug, min(random_turns(program, bug), 1200))
    comm = random_comm(program, scope)
    step.enter(comm)
    step.add("MPI_Request request;", "MPI_Status status;")
    if bug in _DERAILING:
        step.add(f"MPI_Comm_dup({comm.variable}, &comm);")
    return step, comm, program.random.randrange(comm.size)


def _call(step, is_blocking, name, arguments, mark=""):
    arguments = f"{arguments}, comm" if arguments else "comm"
    if is_blocking:
        step.add(f"MPI_{name}({arguments});", mark=mark)
    else:
        step.program.features.add("nonblocking collective")
        step.add(f"MPI_I{name.lower()}({arguments}, &request);", mark=mark)
        complete(step)


def _on_one_line_or_two(step, comm, culprit, write):
    """`write` is told whether the culprit is among the ranks that run its lines."""
    if step.program.chance(0.5):
        write(True)
        return
    step.program.features.add("collective on two lines")
    border = step.program.random.randrange(1, comm.size)
    with step.block(f"if (me < {border})"):
        write(culprit < border)
    with step.block("else"):
        write(culprit >= border)


def reduction(program, scope, bug=None):
    step, comm, culprit = _begin(program, scope, "reduction", bug)
    name = "Reduce" if bug == "collective root" else program.pick("Reduce", "Allreduce", "Scan")
    number, (op, other_op) = program.pick(*TWINS), program.random.sample(["SUM", "MAX", "MIN"], 2)
    count = program.pick(1, 2, 30, 30 if bug or step.turns > 9 else 20_000, 3 if bug else 0)
    if step.turns > 1 and program.chance(0.4):
        program.features.add("varying count")
        count = "1 + turn % 23"
    root, is_blocking = program.random.randrange(comm.size), program.chance(0.6)
    room = f"{count} + 1" if bug == "collective count" else count
    in_place = name != "Reduce" and program.chance(0.3)
    in_place &= bug != "collective call"  # as MPI_Reduce, only its root could ask for that

    def write(has_culprit):
        def spoil(kind, right, wrong):
            return step.spoil(f"collective {kind}", right, wrong, culprit) if has_culprit else right

        data = (
            f"{'MPI_IN_PLACE' if in_place else 'in'}, out, {spoil('count', count, room)}, "
            f"{spoil('type', f'MPI_{number}', f'MPI_{TWINS[number]}')}, "
            f"{spoil('op', f'MPI_{op}', f'MPI_{other_op}')}"
        )
        rooted = f"{data}, {spoil('root', root, (root + 1) % comm.size)}"
        arguments, mark = rooted if name == "Reduce" else data, PLANTED if has_culprit else ""
        with step.loop():
            for buffer in "in", "out":
                step.add(f"void *{buffer} = numbers({number}, {room}, me, turn);")
            if bug == "collective call" and has_culprit:
                with step.block(f"if ({step.is_wrong_turn} && me == {culprit})"):
                    other = ("Allreduce", data) if name == "Reduce" else ("Reduce", rooted)
                    _call(step, is_blocking, *program.pick(other, ("Barrier", "")), mark)
                with step.block("else"):
                    _call(step, is_blocking, name, arguments)
            else:
                _call(step, is_blocking, name, arguments, mark)
            last = "me" if name == "Scan" else comm.size - 1
            check = f"REQUIRE(is_reduced(out, {number}, {count}, {op}, {last}, turn));"
            step.add(f"if (me == {root}) {check}" if name == "Reduce" else check)
            step.add("free(in), free(out);")

    _on_one_line_or_two(step, comm, culprit, write)
    return step.finish()


def movement(program, scope, bug=None):
    """Each line has datatypes of its own, with one signature."""
    step, comm, culprit = _begin(program, scope, "movement", bug)
    rooted = "Bcast", "Gather", "Scatter"
    name = program.pick(*rooted, *([] if bug == "collective root" else ["Allgather", "Alltoall"]))
    root, is_blocking = program.random.randrange(comm.size), program.chance(0.6)
    # Open MPI cuts a large collective into segments by each rank's own datatype.
    is_large = not bug and step.turns < 10 and program.chance(0.15)
    content = random_content(program, 100_000 if is_large else 200, may_be_empty=not bug)
    size = comm.size
    # The blocks that a rank sends, with their first key and its step; and those that it receives.
    sent, received = {
        "Bcast": ((1, "turn", 0), (1, "turn", 0)),
        "Gather": ((1, "turn + me", 0), (size, "turn", 1)),
        "Scatter": ((size, "turn", 1), (1, "turn + me", 0)),
        "Allgather": ((1, "turn + me", 0), (size, "turn", 1)),
        "Alltoall": ((size, "turn + 8 * me", 1), (size, "turn + me", 8)),
    }[name]

    def write(has_culprit):
        def spoil(kind, right, wrong):
            return step.spoil(f"collective {kind}", right, wrong, culprit) if has_culprit else right

        def declare():
            with_twin = has_culprit and bug == "collective type"
            return declare_buffer(step, content, 0, with_twin, derived=0 if is_large else 0.5)

        def data(pointer, buffer):
            count = spoil("count", buffer.count, buffer.count - 1)
            return f"{pointer}, {count}, {spoil('type', buffer.datatype, buffer.twin)}"

        out = declare()
        into = out if name == "Bcast" else declare()
        arguments = [data("in", into)] if name == "Bcast" else [data("out", out), data("in", into)]
        if name in rooted:
            arguments.append(str(spoil("root", root, (root + 1) % size)))
        with step.loop():
            step.add("char *out = filled({}, {}, {}, {});".format(out.layout, *sent))
            step.add(f"char *in = blank({into.layout}, {received[0]});")
            if name == "Bcast":
                step.add(f"if (me == {root}) free(in), in = out, out = NULL;")
            _call(step, is_blocking, name, ", ".join(arguments), PLANTED if has_culprit else "")
            check = "REQUIRE(holds(in, {}, {}, {}, {}));".format(into.layout, *received)
            step.add(f"if (me == {root}) {check}" if name == "Gather" else check)
            step.add("free(in), free(out);")
        free_datatypes(step, *dict.fromkeys([out, into]))

    _on_one_line_or_two(step, comm, culprit, write)
    return step.finish()


def fields(program, scope):
    """The root broadcasts fields of all types from one line. The others have a line for each."""
    step = Step(program, "fields", turns=program.random.randrange(20, 100))
    comm = random_comm(program, scope)
    step.enter(comm)
    root, types = program.random.randrange(comm.size), program.random.sample(list(TWINS), 2)
    with step.loop():
        step.add(f"int count = 1 + turn / 2, type = {array(types)}[turn % 2];")
        step.add(f"void *field = numbers(type, count, me != {root}, turn);")
        either = f"turn % 2 ? MPI_{types[1]} : MPI_{types[0]}"
        step.add(f"if (me == {root}) MPI_Bcast(field, count, {either}, {root}, comm);")
        for name in types:
            step.add(f"else if (type == {name}) MPI_Bcast(field, count, MPI_{name}, {root}, comm);")
        step.add("REQUIRE(is_reduced(field, type, count, SUM, 0, turn));", "free(field);")
    return step.finish()


def uneven(program, scope):
    """Each pair of ranks has a count of its own, which may be zero."""
    step, comm, _ = _begin(program, scope, "uneven", None)
    size, is_blocking = comm.size, program.chance(0.6)
    name = program.pick("Alltoallv", "Allgatherv")
    count = "(FROM + 2 * TO + turn) % 4" if name == "Alltoallv" else "(FROM + turn) % 4"
    starts = array(4 * i for i in program.random.sample(range(size), size))

    def write(_):
        step.add(f"int *starts = {starts}, sent[{size}], received[{size}];")
        with step.loop():
            step.add(f"int out[{4 * size}], in[{4 * size}];")
            step.add(f"for (int i = 0; i < {4 * size}; i++) out[i] = me, in[i] = -1;")
            with step.block(f"for (int i = 0; i < {size}; i++)"):
                step.add(f"sent[i] = {count.replace('FROM', 'me').replace('TO', 'i')};")
                step.add(f"received[i] = {count.replace('FROM', 'i').replace('TO', 'me')};")
            out = "out, sent, starts" if name == "Alltoallv" else "out, sent[0]"
            _call(step, is_blocking, name, f"{out}, MPI_INT, in, received, starts, MPI_INT")
            with step.block(f"for (int i = 0; i < {size}; i++)"):
                check = "REQUIRE(in[starts[i] + j] == (j < received[i] ? i : -1));"
                step.add(f"for (int j = 0; j < 4; j++) {check}")

    _on_one_line_or_two(step, comm, 0, write)
    return step.finish()


def barrier(program, scope, bug=None):
    """A message follows it, so that a rank that leaves it out is stuck as well."""
    step, comm, culprit = _begin(program, scope, "barrier", bug)
    helper, tag = (culprit + 1) % comm.size, program.fresh_tag()
    with step.loop():
        with step.block(f"if ({step.spoil('missing collective', 1, 0, culprit)})"):
            total = "Allreduce", "MPI_IN_PLACE, &(int){1}, 1, MPI_INT, MPI_SUM"
            _call(step, program.chance(0.6), *program.pick(("Barrier", ""), total), PLANTED)
        step.add(f"if (me == {helper}) MPI_Send(NULL, 0, MPI_INT, {culprit}, {tag}, comm);")
        receive = f"MPI_Recv(NULL, 0, MPI_INT, {helper}, {tag}, comm, &status);"
        step.add(f"if (me == {culprit}) {receive}")
    return step.finish()


def between_groups(program, scope):
    """Collectives on an intercommunicator, if there is one."""
    bridges = [comm for comm in scope.comms if comm.remote]
    if not bridges:
        return barrier(program, scope)
    step, comm = Step(program, "between_groups"), program.pick(*bridges)
    step.enter(comm)
    root = program.pick(*comm.members)
    roots = [
        "MPI_ROOT" if rank == root else "MPI_PROC_NULL" if rank in comm.members else "root"
        for rank in range(program.size)
    ]
    sums = [sum(comm.remote if r in comm.members else comm.members) for r in range(program.size)]
    step.add("MPI_Request request;", "MPI_Status status;")
    step.add(f"int root = {comm.rank_of(root)}, role = {array(roots)}[rank], sum, value = rank;")
    _call(step, program.chance(0.6), "Bcast", "&value, 1, MPI_INT, role")
    step.add(f"REQUIRE(value == (role == root ? {root} : rank));")
    _call(step, program.chance(0.6), "Allreduce", "&rank, &sum, 1, MPI_INT, MPI_SUM")
    step.add(f"REQUIRE(sum == {array(sums)}[rank]);")
    return step.finish()
