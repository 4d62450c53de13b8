"""Steps that take a window through epochs of each kind, with every assertion that is true.

Each rank writes only the last int of its right neighbour's window, so no bug here is a race.
"""

from __future__ import annotations

from .program import PARTNER, PLANTED, Step, array

_BARRIER = "MPI_Barrier(MPI_COMM_WORLD);"
_PUT = "MPI_Put(&value, 1, MPI_INT, right, last, 1, MPI_INT, window);"
_GET = "MPI_Get(&got, 1, MPI_INT, right, {}, 1, MPI_INT, window);"


def _maybe(program, *modes):
    return " | ".join(f"MPI_MODE_{mode}" for mode in modes if program.chance(0.5)) or "0"


def _fenced(step):
    program = step.program
    opening = _maybe(program, "NOPRECEDE")
    if step.bug == "false NOPUT":  # and all ranks agree on the rest
        opening = step.spoil(step.bug, 0, "MPI_MODE_NOPUT", program.random.randrange(program.size))
    closing = _maybe(program, "NOSUCCEED", "NOPUT", "NOSTORE")
    closing = step.spoil("false NOPRECEDE", closing, "MPI_MODE_NOPRECEDE")
    step.add(
        f"MPI_Win_fence({opening}, window);", mark=PLANTED if step.bug == "false NOPUT" else ""
    )
    step.add(_PUT, mark=PARTNER)
    mark = PLANTED if step.bug == "false NOPRECEDE" else ""
    step.add(f"MPI_Win_fence({closing}, window);", mark=mark)


def _exposed(step):
    skips = step.program.chance(0.5)
    mode = "MPI_MODE_NOCHECK" if skips else 0
    step.add(f"MPI_Win_post(origins, {mode}, window);", *([_BARRIER] if skips else []))
    step.add(f"MPI_Win_start(targets, {mode}, window);", _PUT)
    if step.bug == "outside group":
        stray = "MPI_Get(&got, 0, MPI_INT, me, own_last, 0, MPI_INT, window);"
        step.add(f"if ({step.is_wrong_turn}) {stray}", mark=PLANTED)
    ends = "MPI_Win_wait(window);", "for (int over = 0; !over;) MPI_Win_test(window, &over);"
    step.add("MPI_Win_complete(window);", step.program.pick(*ends))


def _locked(step):
    program = step.program
    mode, kind = _maybe(program, "NOCHECK"), program.pick("SHARED", "EXCLUSIVE")
    lock, unlock = program.pick(
        (
            f"MPI_Win_lock(MPI_LOCK_{kind}, right, {mode}, window);",
            "MPI_Win_unlock(right, window);",
        ),
        (f"MPI_Win_lock_all({mode}, window);", "MPI_Win_unlock_all(window);"),
    )
    wrong = f"if ({step.is_wrong_turn} && me == {program.random.randrange(program.size)})"
    step.add(
        lock, _PUT, program.pick("MPI_Win_flush(right, window);", "MPI_Win_flush_all(window);")
    )
    if step.bug == "nested lock":
        step.add(f"{wrong} MPI_Win_lock(MPI_LOCK_SHARED, right, 0, window);", mark=PLANTED)
    if step.bug == "past the window":
        step.add(f"{wrong} {_GET.format('last + 4 / units[right]')}", mark=PLANTED)
        step.add("MPI_Win_flush(right, window);")
    step.add(_GET.format("last"), unlock, "REQUIRE(got == value);")
    if step.bug == "after unlock":
        step.add(f"{wrong} {_GET.format('last')}", mark=PLANTED)
    if step.bug == "second unlock":
        step.add(f"{wrong} {unlock}", mark=PLANTED)


_HOSTS = {"false NOPUT": _fenced, "false NOPRECEDE": _fenced, "outside group": _exposed}


def _make_window(step):
    """Its sizes and units differ between the ranks."""
    program = step.program
    ints = [program.random.randint(2, 40) for _ in range(program.size)]
    step.add(f"int *ints = {array(ints)}, *units = {array(program.pick(1, 2, 4) for _ in ints)};")
    step.add("int *memory = calloc(ints[me] + 1, sizeof(int)), *allocated;", "MPI_Win window;")
    step.add("MPI_Aint own_last = 4 * (ints[me] - 1) / units[me], last;")
    rest = "MPI_INFO_NULL, MPI_COMM_WORLD"
    flavour = program.pick("create", "allocate", "dynamic")
    if flavour == "create":
        step.add(f"MPI_Win_create(memory, 4 * ints[me], units[me], {rest}, &window);")
    elif flavour == "allocate":
        step.add(f"MPI_Win_allocate(4 * ints[me], units[me], {rest}, &allocated, &window);")
    else:
        step.add(
            "units[right] = 1;",
            f"MPI_Win_create_dynamic({rest}, &window);",
            "MPI_Win_attach(window, memory, 4 * ints[me]);",
            "MPI_Get_address(memory + ints[me] - 1, &own_last);",
        )
    halves = "&own_last, 1, MPI_AINT, left, 0, &last, 1, MPI_AINT, right, 0"
    step.add(f"MPI_Sendrecv({halves}, ring, MPI_STATUS_IGNORE);")
    return flavour


def epochs(program, _scope, bug=None):
    step = Step(program, "epochs", bug, program.pick(1, 2, 5, 70))
    step.add(
        f"int me = rank, left = (me + {program.size - 1}) % {program.size}, got = 0;",
        f"int right = (me + 1) % {program.size};",
        "MPI_Comm ring;",
        "MPI_Group all, origins, targets;",
        "MPI_Comm_dup(MPI_COMM_WORLD, &ring);",
        "MPI_Comm_group(ring, &all);",
        "MPI_Group_incl(all, 1, &left, &origins);",
        "MPI_Group_incl(all, 1, &right, &targets);",
    )
    is_dynamic = _make_window(step) == "dynamic"
    phases = [
        (program.pick(_fenced, _exposed, _locked), None) for _ in range(program.pick(1, 2, 4))
    ]
    if bug:
        phases.insert(program.random.randint(0, len(phases)), (_HOSTS.get(bug, _locked), bug))
    with step.loop():
        step.add("int value = turn;")
        for phase, step.bug in phases:
            phase(step)
            step.add(_BARRIER)
    if is_dynamic and program.chance(0.5):
        step.add("MPI_Win_detach(window, memory);")
    step.add("MPI_Win_free(&window);", "free(memory);", "MPI_Comm_free(&ring);")
    step.add(*(f"MPI_Group_free(&{group});" for group in ("all", "origins", "targets")))
    return step.finish()
