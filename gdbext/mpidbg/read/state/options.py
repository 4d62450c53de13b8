"""The environment variables that the shim reads, from its own table in contract/options.h."""

from __future__ import annotations

import re

from ...paths import SHIM_SOURCES

_TABLE = (SHIM_SOURCES / "contract/options.h").read_text()
_SETTERS: dict[str, str] = dict(re.findall(r"OPTION\((\w+), BY_(\w+)\)", _TABLE))
_VARIABLES = {option: f"MPIDBG_{option}" for option in _SETTERS}

SET_BY_RUN = frozenset(_VARIABLES[name] for name, setter in _SETTERS.items() if setter == "RUN")
SET_BY_USER = frozenset(_VARIABLES.values()) - SET_BY_RUN


def shim_variables(**options: str | bool) -> dict[str, str]:
    """Turns options into variables. A switch that is off gets none, and an unknown name raises."""
    named = {_VARIABLES[option]: value for option, value in options.items()}
    return {name: "1" if value is True else value for name, value in named.items() if value}


JOB_VARIABLE = _VARIABLES["JOB"]
HOSTS_VARIABLE = _VARIABLES["HOSTS"]
