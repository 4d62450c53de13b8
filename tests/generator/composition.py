"""Puts steps together into the program of a seed."""

from __future__ import annotations

import random
from typing import Callable, NamedTuple

from . import (
    collectives,
    communicators,
    endurance,
    epochs,
    files,
    handles,
    heap,
    messages,
    numbers,
    races,
    reuse,
    variables,
)
from .program import Comm, Program, Scope, Step


class Bug(NamedTuple):
    kind: str  # of the finding that must name it
    hosts: tuple[Callable, ...]  # the steps that can have it
    consequences: tuple[str, ...] = ()  # the kinds of what MPI may then do in the same step
    other_kind: str = ""  # which is as right
    severity: str = "error"


_TRANSFER = (messages.transfer,)
_COLLECTIVES = collectives.reduction, collectives.movement
BUGS = {
    "wrong tag": Bug("deadlock", _TRANSFER),
    "wrong peer": Bug("deadlock", _TRANSFER, other_kind="early-exit"),  # if that peer has finished
    "wrong communicator": Bug("deadlock", _TRANSFER),
    "cycle": Bug("deadlock", (messages.ring,)),
    "missing collective": Bug("deadlock", (collectives.barrier,)),
    "early exit": Bug("early-exit", (messages.early_exit,)),
    "type mismatch": Bug("type-mismatch", _TRANSFER),
    "truncation": Bug("truncation", _TRANSFER),
    "collective call": Bug("collective-mismatch", (collectives.reduction,), ("mpi-error",)),
    "collective root": Bug("collective-mismatch", _COLLECTIVES, ("mpi-error",)),
    "collective op": Bug("collective-mismatch", (collectives.reduction,)),
    "collective count": Bug("collective-mismatch", _COLLECTIVES, ("mpi-error",)),
    "collective type": Bug("collective-mismatch", _COLLECTIVES),
    "unreceived message": Bug("unreceived-message", _TRANSFER),
    "request leak": Bug("request-leak", (messages.transfer, messages.cancelled_receive)),
    "overlap": Bug("buffer-overlap", (messages.halo,)),
    "write in flight": Bug("buffer-write", _TRANSFER),
    "free in flight": Bug("buffer-free", _TRANSFER),
    "overrun": Bug("buffer-overrun", _TRANSFER),
}

# From this seed on, programs also have the steps of reuse.py, and one of these for their bug. Their
# number is odd, so that each comes on both of two MPIs.
FIRST_REUSE_SEED = 2000
REUSE_BUGS = {
    "larger communicator": Bug("buffer-overrun", (reuse.new_communicator,)),
    "longer datatype": Bug("buffer-overrun", (reuse.new_datatype,)),
    "other signature": Bug("type-mismatch", (reuse.new_datatype,)),
    "other operation": Bug("collective-mismatch", (reuse.new_operation,)),
    "write before fence": Bug("buffer-write", (reuse.new_window,)),
    "shorter block": Bug("buffer-overrun", (reuse.new_block,)),
    "unmapped in flight": Bug("buffer-free", (reuse.new_pages,)),
    "shorter table": Bug("buffer-overrun", (reuse.new_library,)),
    "second writer": Bug("buffer-write", (reuse.two_callers,)),
    "second waiter": Bug("deadlock", (reuse.two_callers,)),
    "returned frame": Bug("buffer-scope", (reuse.new_frames,)),
    "planned overlap": Bug("buffer-overlap", (reuse.shared_buffer,)),
    "unplanned overlap": Bug("buffer-overlap", (reuse.shared_buffer,)),
    "restart overlap": Bug("buffer-overlap", (reuse.shared_buffer,)),
    "late write": Bug("buffer-write", (reuse.steady_sends,)),
    "late free": Bug("buffer-free", (reuse.steady_sends,)),
    "write after thread": Bug("buffer-write", (reuse.passing_threads,)),
    "endless Waitany": Bug("deadlock", (reuse.request_array,)),
    "dropped request": Bug("request-leak", (reuse.dropped_request,)),
}


class Theme(NamedTuple):
    """From its first seed on, programs have the steps that host its bugs, and one of those."""

    first_seed: int
    bugs: dict[str, Bug]
    options: tuple[str, ...] = ()  # of `mpidbg run`


VARIABLES = Theme(
    10_000, {"wrong variable type": Bug("variable-mismatch", (variables.typed_reduction,))}
)
NUMBERS = Theme(
    50_000,
    {
        "unguarded ratio": Bug("nan", (numbers.guarded_ratios,)),
        "unset cell": Bug("uninitialized", (numbers.spare_slots,)),
    },
    ("--nans", "--uninitialized"),
)
FENCES = Theme(
    100_000,
    {
        "store past block": Bug("corruption", (heap.stores,)),
        "copy past block": Bug("corruption", (heap.copies,)),
    },
    ("--redzones", "--level", "watch"),
)
RACES = Theme(
    230_000,
    dict.fromkeys(("contested slot", "unflushed slot"), Bug("rma-race", (races.shared_slots,))),
)
_ENDINGS = "mpi-error", "crash"
EPOCHS = Theme(
    300_000,
    {
        **dict.fromkeys(
            (
                "after unlock",
                "second unlock",
                "nested lock",
                "outside group",
                "false NOPUT",
                "false NOPRECEDE",
            ),
            Bug("rma-sync", (epochs.epochs,), _ENDINGS),
        ),
        "past the window": Bug("buffer-overrun", (epochs.epochs,), _ENDINGS),
    },
)
FILES = Theme(350_000, {"shared element": Bug("io-conflict", (files.parts,))})
HANDLES = Theme(
    400_000,
    {
        "stale handle": Bug("invalid-handle", (handles.lifetimes,)),
        "second free": Bug("invalid-handle", (handles.lifetimes,)),
        "uncommitted type": Bug("invalid-handle", (handles.lifetimes,)),
        "lost handles": Bug("handle-leak", (handles.tables,), severity="warning"),
        "short statuses": Bug("invalid-argument", (handles.statuses,), ("mpi-error", "crash")),
    },
)
_THEMES = HANDLES, FILES, EPOCHS, RACES, FENCES, NUMBERS, VARIABLES  # the last seeds first
ALL_BUGS = {**BUGS, **REUSE_BUGS}
ALL_BUGS.update(pair for theme in reversed(_THEMES) for pair in theme.bugs.items())

# With their weights.
_POINT_TO_POINT = {
    messages.transfer: 24,
    messages.ring: 6,
    messages.halo: 6,
    messages.funnel: 3,
    messages.cancelled_receive: 3,
}
_ON_OWN_COMM = {
    **_POINT_TO_POINT,
    collectives.reduction: 10,
    collectives.movement: 12,
    collectives.uneven: 4,
    collectives.barrier: 3,
    collectives.fields: 2,
    communicators.short_lived: 2,
}
_IN_MAIN_THREAD = {
    **_ON_OWN_COMM,
    collectives.between_groups: 4,
    communicators.duplicate: 5,
    communicators.split: 8,
    communicators.from_group: 5,
    communicators.bridge: 4,
    communicators.alone: 2,
    communicators.release: 2,
    messages.handled_error: 2,
    endurance.many_requests: 0.5,
}


class Generated(NamedTuple):
    text: str
    ranks: int
    bug: str | None
    guilty_function: str
    features: frozenset[str]
    libraries: int
    options: tuple[str, ...] = ()  # of `mpidbg run`


def _steps(program, scope, weights, count):
    chosen = program.random.choices(list(weights), list(weights.values()), k=count)
    return [step(program, scope) for step in chosen]


def _plant(program, scope, bug):
    return program.pick(*ALL_BUGS[bug].hosts)(program, scope, bug)


def _reuse_steps(program, scope, steps, count):
    return _steps(program, scope, dict.fromkeys(steps, 1), count) if program.reuses else []


def _threads(program, scope, bug=None):
    """They share one communicator, or have one each. The last one has the bug."""
    parent = messages.random_comm(program, scope)
    is_for_any_thread = bug in messages.TRANSFER_BUGS and bug != "wrong communicator"
    is_shared = (not bug or is_for_any_thread) and program.chance(0.4)
    step, count = Step(program, "threads"), program.pick(2, 2, 3)
    bodies, make_many = [], program.chance(0.3)
    for number in range(count):
        own, calls = Scope([parent] if is_shared else [], is_shared), []
        if not is_shared and program.chance(0.5):
            step.add(f"{communicators.duplicate(program, own, parent)}();")
        elif not is_shared:
            calls.append(communicators.from_group(program, own, parent))
        if not is_shared and make_many:
            calls.append(communicators.short_lived(program, own))
        calls += _steps(program, own, _POINT_TO_POINT if is_shared else _ON_OWN_COMM, 2)
        if not is_shared:
            calls += _reuse_steps(program, own, reuse.IN_ANY_THREAD, 1)
        if bug and number == count - 1:
            program.features.add("bug in a thread")
            calls.append(_plant(program, own, bug))
        body = Step(program, "thread")
        body.add(*(f"{name}();" for name in calls), "return unused;")
        bodies.append(body.finish("void *{}(void *unused)"))
        if not is_shared:
            scope.comms += own.comms
    step.add(f"pthread_t threads[{count}];")
    step.add(*(f"pthread_create(&threads[{i}], NULL, {b}, NULL);" for i, b in enumerate(bodies)))
    step.add(f"for (int i = 0; i < {count}; i++) pthread_join(threads[i], NULL);")
    return step.finish()


def _middle(program, scope, bug):
    """The step that has the bug, if there is one, perhaps inside another."""
    needs_main_thread = bug in ("early exit", "write before fence", "unmapped in flight")
    needs_main_thread |= bug in {*RACES.bugs, *EPOCHS.bugs, *FILES.bugs}
    needs_main_thread |= bug in FENCES.bugs  # tails are open while another thread is in MPI
    needs_main_thread |= bug in HANDLES.bugs  # another thread could get the stale value
    if program.has_threads and not needs_main_thread and program.chance(0.5):
        return _threads(program, scope, bug)
    name = _plant(program, scope, bug) if bug else messages.transfer(program, scope)
    if bug != "early exit" and program.chance(0.2):
        return endurance.pending(program, name)
    return name


def generate(seed, is_buggy):
    chooser = random.Random(f"{seed} {is_buggy}")
    program = Program(chooser, chooser.choice([2, 2, 3, 3, 3, 4, 4, 5]), chooser.random() < 0.2)
    scope = Scope([Comm("MPI_COMM_WORLD", tuple(range(program.size)))])
    theme = next((theme for theme in _THEMES if seed >= theme.first_seed), None)
    program.reuses = seed >= FIRST_REUSE_SEED and not theme
    bugs = list(REUSE_BUGS if program.reuses else BUGS)
    if theme:
        bugs = [chooser.choice(list(theme.bugs))]
    bug = bugs[seed % FIRST_REUSE_SEED % len(bugs)] if is_buggy else None
    warm_up = ""
    if program.chance(0.2 if bug else 0.1):
        warm_up = program.pick("before", "before", "before", "around", "after")

    main = _steps(program, scope, _IN_MAIN_THREAD, chooser.randint(3, 10))
    main += _reuse_steps(program, scope, reuse.IN_MAIN_THREAD, 5)
    if theme:
        main += _steps(program, scope, {kind.hosts[0]: 1 for kind in theme.bugs.values()}, 4)
    if program.has_threads:
        main.append(_threads(program, scope))
    if warm_up == "before":
        main += [endurance.warm_up(program) for _ in range(program.pick(1, 1, 2))]
        main.append(program.pick(communicators.duplicate, communicators.from_group)(program, scope))
    if program.chance(0.02 if bug else 0.06):
        main.append(endurance.long_wait(program))
    middle = _middle(program, scope, bug)
    if warm_up == "around":  # a rank that finalizes early would leak what is pending
        middle = endurance.warm_up(program, middle, may_stay_pending=bug != "early exit")
    main.append(middle)
    if warm_up == "after":
        main.append(endurance.warm_up(program))
    main += _steps(program, scope, _IN_MAIN_THREAD, chooser.randint(0, 6))
    main += _reuse_steps(program, scope, reuse.IN_MAIN_THREAD, 2)
    if program.chance(0.7):
        main.append(communicators.release(program, scope, everything=True))
    if warm_up:
        program.features.add(f"warm-up {warm_up}")
    text, features = program.text(main), frozenset(program.features)
    libraries = len(program.libraries)
    options = theme.options if theme else ()
    return Generated(text, program.size, bug, program.guilty_function, features, libraries, options)
