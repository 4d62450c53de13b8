"""Compares the reports of two runs of one program, such as those with and without plans."""

import re

NO_PLANS = {"MPIDBG_NO_PLANS": "1"}

# Of these, two runs share only whether there is one.
_IDS = {"pid", "tid", "awaited_by", "sender", "buffer", "address"}
# How often a rank has polled, and what its process was like when it was looked at.
_CHANCE = {"repeats", "setting", "memory", "fifo_heads", "time", "registers"}
_IN_TEXT = re.compile(r"0x[0-9a-f]{6,}|thread \d+|\d+ s\b")  # addresses, ids and times


def _leaves(value, path, sites):
    if isinstance(value, dict):
        for key, item in value.items():
            if key in ("site", "start_site") and item is not None:
                yield from _leaves(sites[item], f"{path}.{key}", sites)
            elif key not in _CHANCE:
                yield from _leaves(bool(item) if key in _IDS else item, f"{path}.{key}", sites)
    elif isinstance(value, list):
        yield f"{path}.length", len(value)
        for position, item in enumerate(value):
            yield from _leaves(item, f"{path}[{position}]", sites)
    else:
        yield path, _IN_TEXT.sub("?", value) if isinstance(value, str) else value


def _without_mpis_frames(value):
    """A rank that spins inside MPI is somewhere else at each look."""
    if isinstance(value, dict):
        if "stack" in value:
            value = {**value, "stack": [one for one in value["stack"] if one["owner"] == "user"]}
        return {key: _without_mpis_frames(item) for key, item in value.items()}
    return [_without_mpis_frames(item) for item in value] if isinstance(value, list) else value


def _without_share_watched(report):
    """Level `watch` limits the time that it spends, so how much it sees depends on the machine."""
    if all(rank["level"] != "watch" for rank in report["ranks"]):
        return report
    return {
        **report,
        "notes": [],
        "coverage": [entry for entry in report["coverage"] if entry["check"] != "watch"],
        "ranks": [{**rank, "watched": rank["watched"]["buffers"]} for rank in report["ranks"]],
    }


def _facts(report, is_deterministic):
    report = _without_share_watched(report)
    keys = ["findings", "deadlocked", "notes", "coverage"]
    keys += ["worlds", "ranks"] if is_deterministic else []
    chosen = _without_mpis_frames({key: report[key] for key in keys})
    return dict(_leaves(chosen, "report", report["sites"]))


def differences(one, other, is_deterministic=True):
    """If the order of its events is fixed, the ranks' histories and requests count too."""
    first, second = _facts(one, is_deterministic), _facts(other, is_deterministic)
    return [
        f"{path} is {first.get(path)!r} or {second.get(path)!r}"
        for path in {**first, **second}
        if first.get(path) != second.get(path)
    ]
