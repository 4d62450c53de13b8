"""Lengths of time, as users write them for timeout(1) and for Slurm."""

from __future__ import annotations

import re

from ..errors import UsageError

_DAY, _HOUR, _MINUTE = 86400, 3600, 60
_WHOLE = r"(\d{1,15})"
_NUMBER = r"(\d{1,15}(?:\.\d*)?|\.\d+)"
_SIXTIETHS = r"([0-5]?\d)"
# Each with the seconds that its numbers stand for.
_FORMS = {
    rf"(?:{_NUMBER}d)?(?:{_NUMBER}h)?(?:{_NUMBER}m)?(?:{_NUMBER}s)?": (_DAY, _HOUR, _MINUTE, 1),
    _NUMBER: (1,),
    rf"{_WHOLE}:{_SIXTIETHS}": (_MINUTE, 1),
    rf"{_WHOLE}:{_SIXTIETHS}:{_SIXTIETHS}": (_HOUR, _MINUTE, 1),
    rf"{_WHOLE}-{_WHOLE}(?::{_SIXTIETHS}(?::{_SIXTIETHS})?)?": (_DAY, _HOUR, _MINUTE, 1),
}


def seconds_in(text: str, option: str) -> float:
    for form, units in _FORMS.items():
        found = re.fullmatch(form, text.strip(), re.ASCII | re.IGNORECASE)
        numbers = found.groups("0") if found else ()
        if seconds := sum(float(number) * unit for number, unit in zip(numbers, units)):
            return seconds
    raise UsageError(
        f"{option} takes a time above 0, such as 90 (seconds), 2h, 1h30m, 01:30:00 or 1-12:00:00,"
        f" and not {text!r}"
    )
