"""One mistake often shows several times. This links findings to their causes, and acts on that."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple, Union

from ..model import Finding, roles
from ..model.kinds import Kind
from ..model.suppressions import Suppressions
from ..model.variants import Variant

Labels = Collection[Union[Kind, Variant]]


class Outcome(Enum):
    """What becomes of a finding that another explains."""

    SUPPRESS = auto()  # it would only repeat its cause
    FOLD = auto()  # its cause shows the line where it crashed
    LINK = auto()  # it stays, after its cause, and names that in `caused_by`


def anywhere(cause: Finding, effect: Finding) -> bool:
    return True


def on_its_line(cause: Finding, effect: Finding) -> bool:
    """The line that the effect leads with is one of the cause's."""
    return any(place in cause.places for place in effect.places[:1])


def on_its_ranks(cause: Finding, effect: Finding) -> bool:
    return set(effect.ranks) <= set(cause.ranks)


def _has(finding: Finding, labels: Labels) -> bool:
    return finding.kind in labels or finding.variant in labels


class Cause(NamedTuple):
    """A rule for which errors explain a detector's findings. Labels are kinds or variants."""

    among: Labels = ()  # the errors that can explain them; all if empty
    but: Labels = ()  # those that cannot
    of: Labels = ()  # the findings that they explain; all if empty
    when: Callable[[Finding, Finding], bool] = on_its_line
    outcome: Outcome = Outcome.SUPPRESS

    def admits(self, cause: Finding) -> bool:
        is_among = not self.among or _has(cause, self.among)
        return cause.severity == "error" and is_among and not _has(cause, self.but)

    def covers(self, effect: Finding) -> bool:
        return not self.of or _has(effect, self.of)


class Batch(NamedTuple):
    """What one detector has found."""

    findings: Sequence[Finding]
    explained_by: Sequence[Cause]


class Related:
    """A finding, and what explains it."""

    def __init__(self, finding: Finding, is_known: bool) -> None:
        self.finding = finding
        self.is_known = is_known  # the user's suppressions will set it aside
        self.cause: Related | None = None
        self.outcome: Outcome | None = None


def _explains(cause: Related, effect: Finding, rule: Cause) -> bool:
    """One that will be set aside must not take a crash, or another line's mistake, with it."""
    if cause.is_known and not (
        rule.outcome is Outcome.SUPPRESS and set(effect.places) <= set(cause.finding.places)
    ):
        return False
    return rule.when(cause.finding, effect)


def _link(effects: Iterable[Related], rule: Cause, candidates: Iterable[Related]) -> None:
    shown = (one for one in candidates if one.outcome in (None, Outcome.LINK))
    causes = [one for one in shown if rule.admits(one.finding)]
    for effect in effects:
        if not effect.cause and rule.covers(effect.finding):
            effect.cause = next((c for c in causes if _explains(c, effect.finding, rule)), None)
            effect.outcome = rule.outcome if effect.cause else None


def relate(batches: Sequence[Batch], known: Suppressions | None = None) -> list[Related]:
    """Only an earlier detector's error can hide a finding, so no two can hide each other."""
    groups = [
        [Related(f, bool(known and known.cover(f))) for f in batch.findings] for batch in batches
    ]
    for position, (effects, batch) in enumerate(zip(groups, batches)):
        for rule in batch.explained_by if effects else ():
            later = groups[position + 1 :] if rule.outcome is Outcome.LINK else []
            _link(effects, rule, (one for group in groups[:position] + later for one in group))
    return [one for group in groups for one in group]


def suppress(related: Iterable[Related]) -> list[Related]:
    return [one for one in related if one.outcome is not Outcome.SUPPRESS]


def fold(related: Sequence[Related]) -> list[Finding]:
    """The findings that are left to show. No cause comes after its effect."""
    shown = {one: one.finding for one in related if one.outcome is not Outcome.FOLD}
    seen: set[Related] = set()
    promoted: set[Related] = set()
    for one in related:
        seen.add(one)
        if not one.cause or one.cause not in shown:
            continue
        cause = shown[one.cause]
        if one.outcome is Outcome.FOLD:
            crashed = [where for where in one.finding.locations if where.role == roles.CRASHED]
            shown[one.cause] = replace(cause, locations=cause.locations + crashed)
        else:
            shown[one] = replace(shown[one], caused_by=cause.fingerprint)
        if one.cause not in seen:
            promoted.add(one.cause)
    return [shown[one] for one in sorted(shown, key=lambda one: one not in promoted)]
