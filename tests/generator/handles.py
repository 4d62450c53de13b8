"""Steps that make, copy, use and free handles in any order, and bugs in their lifetimes."""

from __future__ import annotations

from typing import NamedTuple

from .program import PARTNER, PLANTED, Step, random_turns


class _Kind(NamedTuple):
    """Statements for a handle in `{0}`. None of them needs another rank."""

    type: str
    makers: tuple[str, ...]
    uses: tuple[str, ...]
    free: str
    sharers: tuple[str, ...] = ()  # these may give one handle out many times
    commit: str = ""


_DATATYPE = _Kind(
    "MPI_Datatype",
    (
        "MPI_Type_contiguous(2, MPI_INT, &{0});",
        "MPI_Type_vector(2, 1, 3, MPI_INT, &{0});",
        "MPI_Type_create_resized(MPI_INT, 0, 8, &{0});",
    ),
    (
        "MPI_Send(in, 1, {0}, MPI_PROC_NULL, 0, MPI_COMM_SELF);",
        "MPI_Pack(in, 1, {0}, out, sizeof out, &(int){{0}}, MPI_COMM_SELF);",
    ),
    "MPI_Type_free(&{0});",
    commit="MPI_Type_commit(&{0});",
)
_KINDS = (
    _DATATYPE,
    _Kind(
        "MPI_Group",
        (),
        ("MPI_Group_size({0}, out);", "MPI_Group_rank({0}, out);"),
        "MPI_Group_free(&{0});",
        ("MPI_Comm_group(MPI_COMM_WORLD, &{0});", "MPI_Comm_group(MPI_COMM_SELF, &{0});"),
    ),
    _Kind(
        "MPI_Info",
        ("MPI_Info_create(&{0});", "MPI_Info_dup(MPI_INFO_ENV, &{0});"),
        ('MPI_Info_set({0}, "key", "value");', "MPI_Info_get_nkeys({0}, out);"),
        "MPI_Info_free(&{0});",
    ),
    _Kind(
        "MPI_Op",
        ("MPI_Op_create(keep_second, 1, &{0});",),
        ("MPI_Reduce_local(in, out, 1, MPI_INT, {0});", "MPI_Op_commutative({0}, out);"),
        "MPI_Op_free(&{0});",
    ),
    _Kind(
        "MPI_Comm",
        ("MPI_Comm_dup(comm, &{0});", "MPI_Comm_split(comm, 0, 0, &{0});"),
        ("MPI_Barrier({0});", "MPI_Comm_rank({0}, out);", "MPI_Bcast(in, 1, MPI_INT, 0, {0});"),
        "MPI_Comm_free(&{0});",
    ),
    _Kind(
        "MPI_Request",
        ("MPI_Send_init(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, &{0});",),
        ("MPI_Start(&{0}), MPI_Wait(&{0}, MPI_STATUS_IGNORE);",),
        "MPI_Request_free(&{0});",
    ),
)
_KEEP_SECOND = "static void keep_second(void *in, void *out, int *count, MPI_Datatype *type) {}"


def _begin(program, stem, bug, turns):
    if _KEEP_SECOND not in program.variables:
        program.variables.append(_KEEP_SECOND)
    step = Step(program, stem, bug, turns)
    step.add("MPI_Comm comm = MPI_COMM_SELF;", "int in[8] = {0}, out[8];")
    return step


def _make(step, kind, name, mark=""):
    step.add(step.program.pick(*kind.makers, *kind.sharers).format(name), mark=mark)
    step.add(*filter(None, [kind.commit.format(name)]))


def _shuffle_lives(step):
    """Each handle is freed once, through any of its copies."""
    program, live = step.program, []
    for _ in range(program.random.randint(4, 20)):
        kind, names = program.pick(*live) if live else (None, [])
        action = program.pick("make", "copy", "use", "free") if live else "make"
        if action == "make":
            kind, name = program.pick(*_KINDS), program.name("handle")
            step.add(f"{kind.type} {name};")
            _make(step, kind, name)
            live.append((kind, [name]))
        elif action == "copy":
            names.append(program.name("copy"))
            step.add(f"{kind.type} {names[-1]} = {names[0]};")
        elif action == "use":
            step.add(program.pick(*kind.uses).format(program.pick(*names)))
        else:
            step.add(kind.free.format(program.pick(*names)))
            live.remove((kind, names))
    for kind, names in live:
        step.add(kind.free.format(program.pick(*names)))


def lifetimes(program, _scope, bug=None):
    """In the wrong turn, the first free is early, so that a copy of the handle is stale."""
    step = _begin(program, "lifetimes", bug, min(random_turns(program, bug), 1200))
    kind = _DATATYPE if bug == "uncommitted type" else program.pick(*_KINDS)
    with step.loop():
        _shuffle_lives(step)
        step.add(f"{kind.type} handle, copy;")
        step.add(program.pick(*kind.makers, *kind.sharers).format("handle"), mark=PARTNER)
        if kind.commit:
            step.add(f"if ({step.spoil('uncommitted type', 1, 0)}) {kind.commit.format('handle')}")
        step.add("copy = handle;")
        if bug in ("stale handle", "second free"):
            step.add(f"if ({step.is_wrong_turn}) {kind.free.format('handle')}")
        if bug != "second free":
            step.add(program.pick(*kind.uses).format("copy"), mark=PLANTED)
        if bug and bug != "second free":  # MPI may have let it pass
            step.add(f"if ({step.is_wrong_turn}) return;")
        step.add(kind.free.format("copy"), mark=PLANTED if bug == "second free" else "")
    return step.finish()


def tables(program, _scope, bug=None):
    """A table is filled through one variable, and used much later. The bug forgets the entries."""
    step = _begin(program, "tables", bug, program.pick(120, 200))
    kind = program.pick(*(kind for kind in _KINDS if kind.makers or bug))
    step.add(f"{kind.type} table[{step.turns}];")
    with step.loop():
        step.add(f"{kind.type} handle;")
        _make(step, kind, "handle", PLANTED)
        step.add(program.pick(*kind.uses).format("handle"), "table[turn] = handle;")
    if not bug:
        with step.loop():
            step.add(program.pick(*kind.uses).format("table[turn]"))
            if kind.type == "MPI_Comm" or program.chance(0.5):  # MPICH has room for only so many
                step.add(kind.free.format("table[turn]"))
    return step.finish()


def statuses(program, _scope, bug=None):
    step = _begin(program, "statuses", bug, program.pick(1, 5, 70))
    count, storage = program.pick(1, 2, 20), program.pick("static", "heap", "local")
    step.add(f"MPI_Request requests[{count + 1}];")
    if storage == "heap":
        step.add(f"OWNED MPI_Status *statuses = malloc({count} * sizeof *statuses);")
    else:
        step.add(f"{'static ' if storage == 'static' else ''}MPI_Status statuses[{count}];")
    with step.loop():
        step.add(f"int count = {step.spoil('short statuses', count, count + 1)};")
        step.add("for (int i = 0; i < count; i++) requests[i] = MPI_REQUEST_NULL;")
        call = program.pick("Waitall(count, requests,", "Testall(count, requests, out,")
        step.add(f"MPI_{call} statuses);", mark=PLANTED)
        if bug:  # before the damage spreads
            step.add(f"if ({step.is_wrong_turn}) MPI_Abort(MPI_COMM_WORLD, 1);")
    return step.finish()
