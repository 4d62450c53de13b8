"""What launchers and mail programs put in front of a line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

LONGEST_LINE = 1 << 16

# Open MPI's --tag-output and --timestamp-output, from 1.3 to 5.
_TAG = re.compile(
    r"(?:\[?\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}\]?)?"
    r"(?:\[(?:[^][,\s]{1,100},)?(\d{1,9})\](?:\[[^][]{1,100}\])?)?<(stdout|stderr|stddiag)>:",
    re.ASCII,
)
# Hydra's -prepend-rank and srun's --label, perhaps after a host's name or a time.
_LABEL = re.compile(r"(?:^|(?<=[\s>]))(?:\[(\d{1,9})(?::[\w.-]+)?\]|(\d{1,9}):)(?:\s|$)", re.ASCII)
_LONGEST_PREFIX = 200


@lru_cache(maxsize=1 << 12)
def _label(prefix: str) -> int | None:
    match = _LABEL.search(prefix)
    return int(match[1] or match[2]) if match else None


def label_of(prefix: str) -> int | None:
    """The rank that the text before valgrind's own seems to name."""
    return _label(prefix[:_LONGEST_PREFIX]) if prefix else None


def split_label(line: str) -> tuple[int | None, str]:
    """For a line with no mark at which valgrind's own text starts. Drops quoting too."""
    text = line.lstrip("> \t\xa0")
    match = _LABEL.match(text)
    return (int(match[1] or match[2]), text[match.end() :].lstrip()) if match else (None, text)


def untagged(lines: Iterable[str]) -> Iterator[tuple[int | None, str]]:
    """Each line without Open MPI's tag, and the rank that the tag named.

    mpirun tags each piece that it reads, also one that starts in the middle of a line, and other
    ranks' pieces may come between the halves.
    """
    halves: dict[tuple[int | None, str], str] = {}
    for line in lines:
        # Searching on past the last tag would take most of the time.
        tags = list(islice(_TAG.finditer(line), line.count("<std")))
        if not tags:
            yield None, line
            continue
        quoting = line[: tags[0].start()]
        for tag, end in zip(tags, [*(tag.start() for tag in tags[1:]), len(line)]):
            channel = int(tag[1]) if tag[1] else None, tag[2]
            text = halves.pop(channel, quoting) + line[tag.end() : end]
            if end < len(line) and len(text) < LONGEST_LINE:
                halves[channel] = text
            else:
                yield channel[0], text
    yield from ((rank, text) for (rank, _), text in halves.items())
