"""What a run must have said, going only by how its program was made."""

from __future__ import annotations

import re

from tests.support.comparison import differences

from .composition import ALL_BUGS
from .program import CALLER, PARTNER, PLANTED

SOURCE = "program.c"


def _marked(generated, mark):
    lines = generated.text.splitlines()
    return {number for number, line in enumerate(lines, 1) if line.endswith(mark)}


def _lines(finding):
    return [w["line"] for w in finding["locations"] if (w["file"] or "").endswith(SOURCE)]


def _callers(finding):
    return {frame["line"] for where in finding["locations"] for frame in where["stack"]}


def _describe(finding):
    return f"{finding['kind']} at lines {_lines(finding)}: {finding['message']}"


def _serious(outcome):
    return [finding for finding in outcome.findings if finding["severity"] != "note"]


def _blindness(generated, outcome):
    # MPI does not say how much of a failed call it has done.
    excused = ("deadlocks", "messages") if "refused send" in generated.features else ()
    excused += ("buffers",) if "closed page" in generated.features else ()  # it cannot be read
    excused += ("watch",) if "watch" in generated.options else ()  # which has a budget
    excused += ("variables",)  # most buffers are bytes, or have no type
    for entry in outcome.report.get("coverage", []):
        is_excused = entry["state"] == "partial" and entry["check"] in excused
        if entry["state"] in ("partial", "blind") and not is_excused:
            yield f"blind: {entry['check']}: {entry['reason']}"


def _of_correct(generated, outcome):
    for finding in _serious(outcome):
        yield f"accused: {_describe(finding)}"
    if outcome.stdout.count("wrong results") != generated.ranks:
        yield "ended: not every rank reached its last line"
    elif outcome.stdout.count(" has 0 wrong results") != generated.ranks:
        yield f"wrong data: {outcome.stdout.splitlines()[0]}"
    if outcome.status:
        yield f"status: {outcome.status}"
    yield from _blindness(generated, outcome)


def _of_buggy(generated, outcome):
    bug = ALL_BUGS[generated.bug]
    planted, partners = _marked(generated, PLANTED), _marked(generated, PARTNER)
    errors = [f for f in _serious(outcome) if f["severity"] == bug.severity]
    kinds = bug.kind, bug.other_kind
    named = [f for f in errors if f["kind"] in kinds and planted.intersection(_lines(f))]
    if not named:
        others = "; ".join(map(_describe, _serious(outcome)))
        how = "misplaced" if any(f["kind"] == bug.kind for f in errors) else "missed"
        how = "timeout" if outcome.timed_out and not errors else how
        yield f"{how}: no {bug.kind} at lines {sorted(planted)}, but {others or 'nothing'}"
        return
    if partners and not any(partners.intersection(_lines(finding)) for finding in named):
        yield f"misplaced: the other end is at lines {sorted(partners)}: {_describe(named[0])}"
    callers = _marked(generated, CALLER)
    if callers and not all(callers & _callers(finding) for finding in named):
        yield f"misplaced: it was called from lines {sorted(callers)}: {_describe(named[0])}"
    for finding in _serious(outcome):
        is_here = any(w["function"] == generated.guilty_function for w in finding["locations"])
        if finding not in named and not (is_here and finding["kind"] in bug.consequences):
            yield f"unrelated: {_describe(finding)}"
    if outcome.timed_out:
        yield "unproven: the job hung until its timeout"
    elif outcome.status != (66 if bug.severity == "error" else 0):
        yield f"status: {outcome.status}"


def complaints(generated, outcome):
    """Each starts with a word or two for its sort, and a colon."""
    if not outcome.report or re.search(r"Traceback \(most recent|a bug in mpidbg", outcome.stderr):
        return [f"no report: status {outcome.status}"]
    return list((_of_buggy if generated.bug else _of_correct)(generated, outcome))


def _is_deterministic(generated, report):
    """Whether each rank makes the same calls in each run, and stops at the same one."""
    if re.search(r"pthread_create|some\((?!1,)", generated.text):
        return False
    threads = [thread for rank in report["ranks"] for thread in rank["threads"]]
    latest = {call["call"] for thread in threads for call in thread["history"]}
    if re.search(r"any\((?!1,)", generated.text) and latest & {"MPI_Waitany", "MPI_Testany"}:
        return False
    return report["deadlocked"] or all(rank["phase"] == "finalized" for rank in report["ranks"])


def _without_consequences(generated, report):
    """Once MPI aborts one rank, it is a race how far the others get."""
    consequences = ALL_BUGS[generated.bug].consequences if generated.bug else ()
    return {**report, "findings": [f for f in report["findings"] if f["kind"] not in consequences]}


def disagreements(generated, planned, unplanned):
    """As complaints(), of a run without plans. Also whether the ranks' records were compared."""
    found = [f"without plans, {one}" for one in complaints(generated, unplanned)]
    if not planned.report or not unplanned.report:
        return found, False
    reports = [_without_consequences(generated, one.report) for one in (planned, unplanned)]
    in_full = all(_is_deterministic(generated, report) for report in reports)
    return found + [f"unequal: {one}" for one in differences(*reports, in_full)[:5]], in_full
