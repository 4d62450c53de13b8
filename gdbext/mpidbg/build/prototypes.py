"""The calls that the user's mpi.h declares, and why some of them are not wrapped."""

from __future__ import annotations

import re
from typing import NamedTuple

_PROTOTYPE = re.compile(r"\b(\w+[\s*]+)P(MPIX?_\w+)\s*\(([^()]*)\)")
_PARAMETER = re.compile(r"(.*?)\w+\s*((?:\[\w*\]\s*)*)", re.DOTALL)

# The first pattern that matches a whole name gives its reason.
UNWRAPPED = {
    r"MPI_T_\w+": "The tool interface has handles of its own, and works before MPI_Init.",
    r"MPI_\w+_(c2f|f2c|toint|fromint)|MPI_Status_(c|f|f08)2\w+": (
        "A conversion is no use of a handle, and bindings make one for each argument of each call."
    ),
    r"MPI_(Wtime|Wtick|Aint_add|Aint_diff)": (
        "It takes no handle and writes nothing, and a wrapper would only distort timings."
    ),
    r"MPI_(Initialized|Finalized|Get_version|Get_library_version|Query_thread|Is_thread_main)": (
        "Any thread may call it at any time, and libraries look it up to learn if there is an MPI."
    ),
    r"MPIX_(Query_\w+_support|GPU_query_support)": "It only tells how the library was built.",
    r"MPIX_(Async_get_state|Request_is_complete)": "It only reads a field for a progress hook.",
    r"MPI_Pcontrol": "It does nothing in MPI, and takes any number of arguments for a profiler.",
}


class Declared(NamedTuple):
    """A parameter's type, without its name, since each mpi.h has names of its own."""

    type: str  # an array is spelt as a pointer
    is_array: bool = False

    @property
    def base(self) -> str:
        return self.type.removeprefix("const ").rstrip("*")

    @property
    def stars(self) -> int:
        return self.type.count("*")

    @property
    def is_written(self) -> bool:
        return self.stars == 1 and not self.type.startswith("const ")


def _declared(declaration: str) -> Declared:
    match = _PARAMETER.fullmatch(declaration.strip())
    named = match and match[1].strip() not in ("", "const")
    text = match[1] + "*" * match[2].count("[") if match and named else declaration
    return Declared(re.sub(r"\s*\*\s*", "*", " ".join(text.split())), "[" in declaration)


def declared_calls(header: str) -> dict[str, list[Declared]]:
    """Those in a preprocessed mpi.h that have a profiling name and return an error code."""
    code = re.sub(r"^#.*", "", header, flags=re.MULTILINE)
    return {
        name: [_declared(part) for part in parameters.split(",") if part.strip() != "void"]
        for result, name, parameters in _PROTOTYPE.findall(code)
        if result.strip() in ("int", "MPI_Fint") and "..." not in parameters
    }


def why_unwrapped(name: str) -> str | None:
    return next((why for names, why in UNWRAPPED.items() if re.fullmatch(names, name)), None)
