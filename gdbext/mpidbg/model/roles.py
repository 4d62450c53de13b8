"""The part that a source line plays in a finding. Reports print these words."""

from __future__ import annotations

from typing import NewType

Role = NewType("Role", str)

# Of a call or request.
CALLED = Role("called")
INITIALIZED = Role("initialized")
POSTED = Role("posted")
STARTED = Role("started")
COMPLETED = Role("completed")
SENT = Role("sent")
RECEIVED = Role("received")
MADE = Role("made")
PRINTED = Role("printed")
BUILT = Role("built")
COMMITTED = Role("committed")
REACHED_FROM = Role("reached from")

# Of a window.
OPENED = Role("opened")
CLOSED = Role("closed")
FLUSHED = Role("flushed")
DETACHED = Role("detached")
EXPOSED = Role("exposed")

# Of memory.
ALLOCATED = Role("allocated")
REFUSED = Role("refused")
DECLARED = Role("declared")
LOCAL_TO = Role("local to")
ORIGIN = Role("origin")
FREED = Role("freed")
RELEASED = Role("released")
READ = Role("read")
WRITTEN = Role("written")
ACCESSED = Role("accessed")
USED = Role("used")
JUMPED = Role("jumped")
NOTICED = Role("noticed")
SEEN = Role("seen")
ALSO = Role("also")

# Of two runs.
IN_A = Role("in A")
IN_B = Role("in B")
MISSING = Role("missing")

# How a rank ended.
CRASHED = Role("crashed")
RAISED = Role("raised")
FINALIZED = Role("finalized")
EXITED = Role("exited")
LEFT = Role("left")
IN = Role("in")
AFTER = Role("after")

# Where a rank stands.
WAITS = Role("waits")
POLLS = Role("polls")
IN_MPI = Role("in MPI")
OUTSIDE = Role("outside")
REPEATS = Role("repeats")
IN_DOUBT = Role("in doubt")
HELD_UP = Role("held up")
MEANWHILE = Role("meanwhile")

# These show ranks that have no part in the mistake.
BYSTANDERS = frozenset({HELD_UP, MEANWHILE})
# Unless they come first, these only add to a mistake, as where it came to light in one run.
INCIDENTAL = frozenset(
    {NOTICED, SEEN, ALSO, CRASHED, AFTER, REACHED_FROM, REPEATS, IN_DOUBT, BUILT, COMMITTED}
)
