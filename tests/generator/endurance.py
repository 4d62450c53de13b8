"""Steps that wear a checker out, or try its patience. All are correct.

Some take an `inner` function, which they call once in the middle of their work.
"""

from __future__ import annotations

from .messages import random_comm
from .program import MANY, Step

_NEIGHBOURS = "int right = (rank + 1) % {0}, left = (rank + {0} - 1) % {0};"


def _pass_on(tag, data="1, MPI_INT", comm="MPI_COMM_WORLD"):
    ends = f"out, {data}, right, {tag}, in, {data}, left, {tag}"
    return f"MPI_Sendrecv({ends}, {comm}, MPI_STATUS_IGNORE);"


def _declare_ring(step):
    step.add(_NEIGHBOURS.format(step.program.size), "int out[512] = {rank}, in[512];")


def _tags(step):
    step.add(_pass_on("{} + turn * {}".format(*step.program.fresh_tags(step.turns))))
    step.add("REQUIRE(in[0] == left);")


def _communicators(step):
    # Most have one member, since ranks that share a core are slow to agree on a context.
    step.add("MPI_Comm comm;", "MPI_Comm_dup(turn % 8 ? MPI_COMM_SELF : MPI_COMM_WORLD, &comm);")
    step.add("MPI_Allreduce(out, in, 1, MPI_INT, MPI_MAX, comm);")
    step.add(f"REQUIRE(in[0] == (turn % 8 ? rank : {step.program.size - 1}));")
    step.add("MPI_Comm_free(&comm);")


def _datatypes(step):
    """No two have the same signature."""
    step.add("int lengths[] = {1 + turn % 32, 1 + turn / 32 % 32, 1 + turn / 1024};")
    step.add("MPI_Datatype type, fields[] = {MPI_INT, MPI_CHAR, MPI_SHORT};")
    step.add("MPI_Type_create_struct(3, lengths, (MPI_Aint[]){0, 128, 160}, fields, &type);")
    step.add("MPI_Type_commit(&type);", _pass_on(step.program.common_tag(), "1, type"))
    step.add("REQUIRE(in[0] == left);", "MPI_Type_free(&type);")


def _stacks(step):
    """The bits of the turn choose the path to the call."""
    walk = Step(step.program, "walk")
    with walk.block("if (depth == 0)"):
        walk.add(_NEIGHBOURS.format(step.program.size), "int out[] = {rank}, in[1];")
        walk.add(_pass_on(step.program.common_tag()), "REQUIRE(in[0] == left);")
    for head in "else if (path % 2)", "else":
        with walk.block(head):
            walk.add(f"{walk.name}(path / 2, depth - 1);")
    step.add(f"{walk.finish('void {}(int path, int depth)')}(turn, 15);")


def _protections(step):
    step.add("char *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);")
    step.add("REQUIRE(mprotect(page, 4096, PROT_NONE) == 0);")
    step.add("if (turn % 4) munmap(page, 4096);")


def warm_up(program, inner=None):
    body = program.pick(_tags, _tags, _communicators, _datatypes, _stacks, _protections)
    step = Step(program, f"many{body.__name__}", turns=MANY + program.random.randrange(5000))
    _declare_ring(step)
    with step.loop():
        body(step)
        if inner:
            step.add(f"if (turn == {program.random.randrange(step.turns)}) {inner}();")
    return step.finish()


def pending(program, inner):
    """A receive and a barrier stay open while other work goes on."""
    step, tag = Step(program, "pending"), program.fresh_tag()
    _declare_ring(step)
    step.add("MPI_Request requests[2];")
    step.add(f"MPI_Irecv(in, 1, MPI_INT, left, {tag}, MPI_COMM_WORLD, &requests[0]);")
    step.add("MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);", f"{inner}();")
    step.add(f"MPI_Send(out, 1, MPI_INT, right, {tag}, MPI_COMM_WORLD);")
    step.add("MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);", "REQUIRE(in[0] == left);")
    return step.finish()


def many_requests(program, scope):
    """One Waitall for thousands of columns, which interleave in one matrix."""
    columns = program.random.randrange(1000, 5000)
    step, comm = Step(program, "many_requests", turns=columns), random_comm(program, scope)
    step.enter(comm)
    tag = "{} + turn * {}".format(*program.fresh_tags(columns))
    tag = program.pick(tag, program.fresh_tag())
    step.add(f"int right = (me + 1) % {comm.size}, left = (me + {comm.size - 1}) % {comm.size};")
    step.add(
        f"int *out = numbers(INT, {3 * columns}, 0, me), *in = numbers(INT, {3 * columns}, 1, 0);"
    )
    step.add(f"MPI_Request *requests = malloc({2 * columns} * sizeof *requests), *next = requests;")
    step.add("MPI_Datatype column;", f"MPI_Type_vector(3, 1, {columns}, MPI_INT, &column);")
    step.add("MPI_Type_commit(&column);")
    with step.loop():
        step.add(f"MPI_Irecv(in + turn, 1, column, left, {tag}, comm, next++);")
        step.add(f"MPI_Isend(out + turn, 1, column, right, {tag}, comm, next++);")
    step.add(f"MPI_Waitall({2 * columns}, requests, MPI_STATUSES_IGNORE);")
    step.add(f"REQUIRE(is_reduced(in, INT, {3 * columns}, SUM, 0, left));")
    step.add("MPI_Type_free(&column);", "free(out), free(in), free(requests);")
    return step.finish()


def long_wait(program):
    """All wait for a rank, or for one thread of it, for longer than a proof of deadlock takes."""
    late, tag = program.random.randrange(program.size), program.fresh_tag()
    sender = Step(program, "late_sender")
    sender.add(f"usleep({program.pick(1200, 1200, 1200, 4500)} * 1000);")
    sender.add(f"MPI_Send(&rank, 1, MPI_INT, {(late + 1) % program.size}, {tag}, MPI_COMM_WORLD);")
    sender.add("return unused;")
    sender.finish("void *{}(void *unused)")
    step = Step(program, "long_wait")
    step.add("pthread_t thread;", "int value;")
    start = f"pthread_create(&thread, NULL, {sender.name}, NULL);"
    step.add(f"if (rank == {late}) {start if program.has_threads else f'{sender.name}(NULL);'}")
    with step.block(f"if (rank == {(late + 1) % program.size})"):
        step.add(f"MPI_Recv(&value, 1, MPI_INT, {late}, {tag}, MPI_COMM_WORLD, MPI_STATUS_IGNORE);")
        step.add(f"REQUIRE(value == {late});")
    step.add("MPI_Barrier(MPI_COMM_WORLD);")
    if program.has_threads:
        step.add(f"if (rank == {late}) pthread_join(thread, NULL);")
    return step.finish()
