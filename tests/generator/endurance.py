"""Steps that wear a checker out, or try its patience. All are correct.

Some take an `inner` function, which they call once in the middle of their work.
"""

from __future__ import annotations

from .messages import random_comm
from .program import MANY, Step

_BATCH = 100  # turns between two waits, since ranks that share a core are slow to take turns
_MOST_EAGER = 16_000  # on MPICH, no more of them can be told apart


def _declare_ring(step):
    size = step.program.size
    step.add(f"int right = (rank + 1) % {size}, left = (rank + {size - 1}) % {size};")


def _pass_on(step, tag, datatype="MPI_INT"):
    _declare_ring(step)
    envelope = f"{tag}, MPI_COMM_WORLD"
    step.add(f"MPI_Irecv(in, 1, {datatype}, left, {envelope}, &requests[0]);")
    step.add(f"MPI_Isend(out, 1, {datatype}, right, {envelope}, &requests[1]);")


def _tags(step):
    _pass_on(step, "{} + turn * {}".format(*step.program.fresh_tags(step.turns)))


def _communicators(step):
    """Most have one member, and so need no other rank to agree on a context."""
    step.add("int is_alone = turn % 64, me = is_alone ? 0 : rank;", "MPI_Comm comm;")
    step.add("MPI_Comm_dup(is_alone ? MPI_COMM_SELF : MPI_COMM_WORLD, &comm);")
    ends = "out, 1, MPI_INT, me, 0, in, 1, MPI_INT, me, 0"
    step.add(f"MPI_Sendrecv({ends}, comm, MPI_STATUS_IGNORE);")
    step.add("MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_MAX, comm);", "MPI_Comm_free(&comm);")


def _datatypes(step):
    """No two have the same signature."""
    step.add("int lengths[] = {1 + turn % 32, 1 + turn / 32 % 32, 1 + turn / 1024};")
    step.add("MPI_Datatype type, fields[] = {MPI_INT, MPI_CHAR, MPI_SHORT};")
    step.add("MPI_Type_create_struct(3, lengths, (MPI_Aint[]){0, 128, 160}, fields, &type);")
    step.add("MPI_Type_commit(&type);")
    _pass_on(step, step.program.common_tag(), "type")
    step.add("MPI_Type_free(&type);")


def _stacks(step):
    """The bits of the turn choose the path to the calls."""
    walk = Step(step.program, "walk")
    with walk.block("if (depth == 0)"):
        _pass_on(walk, step.program.common_tag())
    for head in "else if (path % 2)", "else":
        with walk.block(head):
            walk.add(f"{walk.name}(path / 2, depth - 1, out, in, requests);")
    walk.finish("void {}(int path, int depth, int *out, int *in, MPI_Request *requests)")
    step.add(f"{walk.name}(turn, 15, out, in, requests);")


def _eager_sends(step):
    """MPI completes each at once, and the program waits for thousands of them together."""
    _declare_ring(step)
    envelope = f"{step.program.fresh_tag()}, MPI_COMM_WORLD"
    step.add(f"static MPI_Request sends[{step.turns}];")
    step.add(f"MPI_Irecv(in, 1, MPI_INT, left, {envelope}, &requests[0]);")
    step.add(f"MPI_Isend(out, 1, MPI_INT, right, {envelope}, &sends[turn]);")
    is_due = f"turn == {_MOST_EAGER} || turn == {step.turns - 1}"
    step.add(f"if ({is_due}) MPI_Waitall(turn + 1, sends, MPI_STATUSES_IGNORE);")


def _protections(step):
    step.add("char *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);")
    step.add("REQUIRE(mprotect(page, 4096, PROT_NONE) == 0);")
    step.add("if (turn % 4) munmap(page, 4096);", "*in = *out;")


def warm_up(program, inner=None, may_stay_pending=True):
    """In each turn, a body gets the number at `out` to `in`, with up to two `requests`."""
    bodies = [_tags, _communicators, _datatypes, _stacks, _protections]
    body = program.pick(*bodies, *([_eager_sends] if may_stay_pending else []))
    batches = MANY // _BATCH + program.random.randrange(50)
    step = Step(program, f"many{body.__name__}", turns=batches * _BATCH)
    step.add(f"int out[64] = {{7}}, received[{_BATCH}][64];", f"MPI_Request batch[{2 * _BATCH}];")
    with step.loop():
        step.add(f"int *in = received[turn % {_BATCH}];", "*in = 0;")
        step.add(f"MPI_Request *requests = &batch[turn % {_BATCH} * 2];")
        step.add("requests[0] = requests[1] = MPI_REQUEST_NULL;")
        body(step)
        with step.block(f"if ((turn + 1) % {_BATCH} == 0)"):
            step.add(f"MPI_Waitall({2 * _BATCH}, batch, MPI_STATUSES_IGNORE);")
            step.add(f"for (int i = 0; i < {_BATCH}; i++) REQUIRE(received[i][0] == 7);")
            if inner:
                step.add(f"if (turn / {_BATCH} == {program.random.randrange(batches)}) {inner}();")
    return step.finish()


def pending(program, inner):
    """A receive and a barrier stay open while other work goes on."""
    step, tag = Step(program, "pending"), program.fresh_tag()
    _declare_ring(step)
    step.add("int out[] = {rank}, in[1];", "MPI_Request requests[2];")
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
