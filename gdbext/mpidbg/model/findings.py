"""What mpidbg has to say about a job."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from ..rankset import name_ranks
from . import roles, variants
from .code import EDITED, Frame, Site
from .kinds import REGISTRY, Kind, Severity
from .roles import Role
from .values import Difference
from .variants import Variant

_FINGERPRINT_BYTES = 8


class Location(NamedTuple):
    role: Role
    site: Site
    detail: str = ""


class Side(NamedTuple):
    """Ranks that went the same way, and the call that it led them to."""

    ranks: list[int]
    site: Site


@dataclass(frozen=True)
class Finding:
    """Checks make one with `of`. One from a saved report may be of a kind that we do not know."""

    kind: Kind
    severity: Severity
    message: str
    ranks: list[int]
    locations: list[Location] = field(default_factory=list)
    advice: str = ""
    count: int = 1  # over all its ranks
    variant: Variant = variants.PLAIN
    caused_by: str | None = None  # the fingerprint of another finding, which explains this one
    # What tells it from others of its kind, where its lines do not. Reports leave it out.
    subject: Hashable = field(default=None, compare=False)
    sides: Sequence[Side] = field(default=(), compare=False)  # of a mismatch; not in reports
    variables: list[Difference] = field(default_factory=list)  # that separate its ranks
    suppressed_by: str | None = None  # the FILE:LINE of the entry that has set it aside

    @classmethod
    def of(
        cls,
        kind: Kind,
        message: str,
        ranks: Iterable[int],
        locations: Iterable[Location] = (),
        advice: str = "",
        *,
        severity: Severity | None = None,
        variant: Variant = variants.PLAIN,
        count: int = 1,
        subject: Hashable = None,
        sides: Sequence[Side] = (),
    ) -> Finding:
        declared = REGISTRY[kind]
        if variant and variant not in declared.variants:
            raise ValueError(f"the kind {kind} has no variant {variant}")
        severity = severity or declared.severity
        ranks, locations = sorted(set(ranks)), list(locations)
        return cls(
            kind, severity, message, ranks, locations, advice, count, variant, None, subject, sides
        )

    def __repr__(self) -> str:
        return (
            f"<Finding {self.kind} ({self.severity}), {name_ranks(self.ranks)}: {self.message!r}>"
        )

    @property
    def own_locations(self) -> list[Location]:
        return [where for where in self.locations if where.role not in roles.BYSTANDERS]

    @property
    def blamed(self) -> list[Location]:
        own = self.own_locations
        return own[:1] + [where for where in own[1:] if where.role not in roles.INCIDENTAL]

    def is_at_least(self, severity: Severity) -> bool:
        return get_args(Severity).index(self.severity) <= get_args(Severity).index(severity)

    @property
    def places(self) -> tuple[Hashable, ...]:
        """Its own source lines, in order."""
        return tuple(where.site.place for where in self.own_locations)

    @property
    def identity(self) -> Hashable:
        """Within one run, findings are one if this is equal, whatever their ranks and wording."""
        return self.kind, self.severity, self.places, self.subject

    @property
    def fingerprint(self) -> str:
        """Names the same mistake in any run: by its kind, and the statements that it blames.

        It has no line numbers, addresses, ranks or words of ours, and no variant, since one
        mistake can fail in several ways. Changing it would outdate what users have saved.
        """
        statements = sorted({_statement(where.site.where) for where in self.blamed})
        text = "\n".join([self.kind, *statements]).encode(errors="backslashreplace")
        return hashlib.blake2b(text, digest_size=_FINGERPRINT_BYTES).hexdigest()


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """The first of those that several jobs have in common, and the gravest first."""
    firsts: dict[Hashable, Finding] = {}
    for found in findings:
        firsts.setdefault((found.fingerprint, found.severity, found.places), found)
    return sorted(firsts.values(), key=lambda found: get_args(Severity).index(found.severity))


def _statement(frame: Frame | None) -> str:
    """Without what changes when the code is moved, indented, or built in another folder."""
    if not frame:
        return ""
    file = os.path.basename(frame.file or frame.module or "")
    text = (frame.text or "").removeprefix(EDITED)  # a fresh checkout is newer than a kept build
    return "\t".join([file, frame.function or "", "".join(text.split())])
