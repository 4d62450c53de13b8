"""Where did the ranks part ways? Lists the lines of their latest MPI calls, where they differ."""

from __future__ import annotations

from mpidbg import Job, Rank
from mpidbg.phrases import describe_site
from mpidbg.rankset import fold, name_ranks

job: Job


def calls_of(rank: Rank) -> dict[int, str]:
    history = max((thread.history for thread in rank.threads), key=len, default=[])
    return {call.number: f"{call.name} at {describe_site(call.site)}" for call in history}


histories = {rank.rank: calls_of(rank) for rank in job.ranks}
first = max((min(calls, default=1) for calls in histories.values()), default=1)
last = max((max(calls, default=0) for calls in histories.values()), default=0)
for number in range(first, last + 1):
    ways = fold((rank, calls.get(number, "no such call yet")) for rank, calls in histories.items())
    if len(ways) > 1:
        print(f"MPI call {number} is the first that is on record and differs:")
        for way, ranks in sorted(ways.items(), key=lambda pair: len(pair[1])):
            print(f"  {name_ranks(ranks)}: {way}")
        break
else:
    print("All ranks have made the same calls, as far back as they are on record.")
