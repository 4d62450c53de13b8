"""Which rank has a NaN or an infinity in its halo? Looks at what was lately sent or received."""

from __future__ import annotations

import cmath
from collections.abc import Iterator

from mpidbg import Call, Job, MpidbgError, Rank, Request
from mpidbg.phrases import describe_site

job: Job


def bad_buffers(rank: Rank) -> Iterator[str]:
    calls = [call for thread in rank.threads for call in thread.history]
    seen = set()
    operations: list[Call | Request] = [*rank.requests, *reversed(calls)]
    for operation in operations:
        for role in "send", "recv":
            operand = getattr(operation.arguments, role)
            if not operand or operand.peer == "null" or (operand.address, operand.bytes) in seen:
                continue
            seen.add((operand.address, operand.bytes))
            try:
                values = rank.contents(operation, role)
            except MpidbgError:
                continue  # it has no data, or its memory is gone
            reals = ((i, v) for i, v in enumerate(values) if isinstance(v, (float, complex)))
            if bad := [(i, value) for i, value in reals if not cmath.isfinite(value)]:
                yield (
                    f"rank {rank.rank}: {bad[0][1]} at element {bad[0][0]} of the {role} buffer"
                    f" of {describe_site(operation.site)};"
                    f" {len(bad)} of {len(values)} are not finite"
                )


if not any(rank.access and rank.alive for rank in job.ranks):
    print("There is no memory to read: this needs a live job, or cores.")
else:
    lines = [line for rank in job.ranks for line in bad_buffers(rank)]
    print("\n".join(lines) or "Every value in the buffers is finite.")
