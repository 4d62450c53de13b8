"""Writes findings as SARIF 2.1.0, which code review tools show beside the source."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote_from_bytes

from ..model import Finding, Frame, Job, Location
from ..model.findings import distinct
from ..model.kinds import REGISTRY, Kind
from ..rankset import name_ranks
from ..render.explanations import explanation_lines, plain
from ..render.findings import suppression_notes
from ..render.terminal import printable
from ..version import VERSION

Json = dict[str, Any]

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "SRCROOT"


def _checkout() -> Path | None:
    """Review tools want paths from its top, though tests run in some folder below."""
    here = Path(os.path.realpath("/proc/self/cwd"))  # the job may have removed it
    return next((top for top in (here, *here.parents) if os.path.exists(top / ".git")), None)


def _message(text: str) -> Json:
    """In SARIF's plain text, `[a](b)` would be a link."""
    return {"text": printable(text).replace("](", "] (")}


def _artifact(name: str, root: Path | None) -> Json:
    path = Path(os.path.normpath(printable(name)))
    if root and path.is_absolute() and Path(os.path.realpath(path)).is_relative_to(root):
        relative = Path(os.path.realpath(path)).relative_to(root)
        return {"uri": quote_from_bytes(bytes(relative)), "uriBaseId": _ROOT}
    return {"uri": path.as_uri() if path.is_absolute() else quote_from_bytes(bytes(path))}


def _place(frame: Frame | None, root: Path | None) -> Json:
    place: Json = {}
    if frame and frame.file and frame.line and frame.line > 0:
        region: Json = {"startLine": frame.line}
        if frame.text:
            region["snippet"] = {"text": printable(frame.text)}
        artifact = _artifact(frame.file, root)
        place["physicalLocation"] = {"artifactLocation": artifact, "region": region}
    elif frame and frame.module:
        place["physicalLocation"] = {"artifactLocation": _artifact(frame.module, root)}
    if frame and frame.function:
        function = {"fullyQualifiedName": printable(frame.function), "kind": "function"}
        place["logicalLocations"] = [function]
    return place


def _location(where: Location, root: Path | None) -> Json:
    text = f"{where.role}: {where.detail}" if where.detail else where.role
    return {**_place(where.site.where, root), "message": _message(text)}


def _stack(where: Location, root: Path | None) -> Json:
    frames = (frame for frame in where.site if frame.owner in ("user", "library"))
    return {
        "message": _message(where.role),
        "frames": [{"location": _place(frame, root)} for frame in frames],
    }


def _result(finding: Finding, rules: Sequence[Kind], root: Path | None) -> Json:
    text = f"{finding.message} ({name_ranks(finding.ranks)}). {finding.advice}".rstrip()
    locations = [_location(where, root) for where in finding.locations]
    stacks = {json.dumps(stack := _stack(where, root)): stack for where in finding.blamed}
    return {
        "ruleId": finding.kind,
        "ruleIndex": rules.index(finding.kind),
        "level": finding.severity,
        "message": _message(text),
        "locations": locations[:1],
        "relatedLocations": [{"id": n, **one} for n, one in enumerate(locations[1:], 1)],
        "stacks": list(stacks.values()),
        "partialFingerprints": {"mpidbg/v1": finding.fingerprint},
        "occurrenceCount": max(finding.count, 1),
        "properties": {"ranks": finding.ranks, "variant": finding.variant or None},
    }


def _rule(kind: Kind) -> Json:
    if kind not in REGISTRY:  # from the report of a later release
        return {"id": kind}
    return {
        "id": kind,
        "shortDescription": {"text": kind.replace("-", " ")},
        "fullDescription": {"text": plain(REGISTRY[kind].help)},
        "help": {"text": "\n".join(explanation_lines(kind))},
        "defaultConfiguration": {"level": REGISTRY[kind].severity},
    }


def sarif_chunks(jobs: Sequence[Job], notes: Sequence[str] = ()) -> Iterator[str]:
    """Suppressed findings are only counted, since some tools would show them like any other."""
    findings, root = distinct(f for job in jobs for f in job.findings), _checkout()
    rules = list(dict.fromkeys(finding.kind for finding in findings))
    every_note = [
        *suppression_notes([found for job in jobs for found in job.suppressed]),
        *(note for job in jobs for note in job.notes),
        *notes,
    ]
    notifications = [{"level": "note", "message": _message(n)} for n in dict.fromkeys(every_note)]
    run = {
        "tool": {"driver": {"name": "mpidbg", "version": VERSION, "rules": [*map(_rule, rules)]}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [_result(finding, rules, root) for finding in findings],
    }
    if root:
        run["originalUriBaseIds"] = {_ROOT: {"uri": root.as_uri().rstrip("/") + "/"}}
    yield json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"
