"""Works out from a prototype what a call does with its handles, and what it writes.

The result is the table of cshim/mpi/parameters.h, whose enumerators the words here are.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from ..model.calls import calls_by_name, traits_of
from .prototypes import Declared

_KINDS = {
    "MPI_Comm": "COMM",
    "MPI_Group": "GROUP",
    "MPI_Datatype": "DATATYPE",
    "MPI_Op": "OP",
    "MPI_Info": "INFO",
    "MPI_Win": "WINDOW",
    "MPI_File": "FILE",
    "MPI_Request": "REQUEST",
}
_MOST_OF_A_SORT = 6  # as in the header; no standard call has more
_COUNTS = "int", "MPI_Count", "MPI_Aint"
_WIDE_NUMBERS = "MPI_Aint", "MPI_Count", "MPI_Offset"

# What no prototype tells. Each pattern is for a name without its prefix and its _c.
_FREES = r"\w+_(free|close|disconnect)"
_LENDS = r"Comm_get_parent|Type_(match_size|create_f90_\w+|get_value_index)"
_READS_AT_ROOT = r"Comm_(spawn\w*|accept|connect)"
_READS_SECOND_AT_LEADER = r"Intercomm_create\w*"
_WRITES_POINTER = r"\w+_get_attr|Attr_get|Alloc_mem|Win_(allocate\w*|shared_query)"
_HAS_PLAIN_INTEGERS = r"Address|Attr_get|Type_(extent|lb|ub)"  # in Fortran, as in MPI-1
_TAKES_ARGV = r"Init|Init_thread|Info_create_env"  # but not in Fortran
_FILLS_ARRAYS = r"\w+all|Group_translate_ranks|Dims_create"
_TEXT_LIMITS = {
    r"Get_processor_name": "MPI_MAX_PROCESSOR_NAME",
    r"Error_string": "MPI_MAX_ERROR_STRING",
    r"\w+_get_name": "MPI_MAX_OBJECT_NAME",
    r"Open_port|Lookup_name": "MPI_MAX_PORT_NAME",
    r"Info_get_nthkey": "MPI_MAX_INFO_KEY",
    r"File_get_view": "MPI_MAX_DATAREP_STRING",
}


class Handle(NamedTuple):
    use: str
    kind: str
    position: int
    is_list: bool = False

    @property
    def is_changed(self) -> bool:
        return self.use in ("FREES", "COMMITS", "MAKES", "COPIES", "SHARES", "LENDS")


class Output(NamedTuple):
    content: str
    position: int
    item_bytes: str  # in C
    fortran_bytes: str  # empty if it is not checked there
    count_at: int = -1  # the position of its number of items, if it has several
    is_filled: bool = True  # or else the count is only an upper bound


def _is(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(rf"MPIX?_({pattern})(_c)?", name))


def _datatype_use(name: str, earlier: Sequence[Declared], later: Sequence[Declared]) -> str | None:
    """A collective ignores some of its datatypes on some ranks."""
    kind, bases = traits_of(name).kind, [one.base for one in (*earlier, *later)]
    if kind == "rma" and any(one.type == "MPI_Aint" for one in earlier):
        return None  # the target's has an event of its own, which also comes with a plan
    if kind in ("collective", "rma") and "void" in bases and "MPI_File" not in bases:
        if "MPI_Datatype" not in bases:
            return "MOVES_EITHER"
        is_second = any(one.base == "MPI_Datatype" for one in earlier)
        if kind == "collective" or bases.count("void") > 1:
            return "RECEIVES" if is_second else "SENDS"
    moves = ("void" in bases and not name.endswith("_attr")) or _is(name, "File_set_view")
    return "MOVES" if moves else "READS"


def _given_use(name: str, parameters: Sequence[Declared], position: int) -> str | None:
    base, earlier = parameters[position].base, parameters[:position]
    if base == "MPI_Datatype":
        return _datatype_use(name, earlier, parameters[position + 1 :])
    is_ignored = (
        (base == "MPI_Request" and not _is(name, r"Pready\w*|Parrived"))
        or (base == "MPI_Info" and _is(name, _READS_AT_ROOT))
        or (parameters[position] in earlier and _is(name, _READS_SECOND_AT_LEADER))
    )
    return None if is_ignored else "READS"


def _written_use(name: str, base: str, is_last: bool) -> str | None:
    if _is(name, _FREES):
        return "FREES"
    if base == "MPI_Request":  # only the persistent ones are the program's to free
        return "MAKES" if _is(name, r"\w+_init") else "LENDS" if is_last else None
    if _is(name, _LENDS):
        return "LENDS"
    if base == "MPI_Group" or (base == "MPI_Datatype" and "_get_" in name):
        return "SHARES"
    return {"MPI_Type_commit": "COMMITS", "MPI_Type_dup": "COPIES"}.get(name, "MAKES")


def handles_of(name: str, parameters: Sequence[Declared]) -> Iterator[Handle]:
    makes_datatype = bool(parameters) and parameters[-1] == Declared("MPI_Datatype*")
    for position, one in enumerate(parameters):
        if one.base not in _KINDS:
            continue
        use, is_last = None, position == len(parameters) - 1
        if not one.stars:
            use = _given_use(name, parameters, position)
        elif one.is_array and makes_datatype:
            use = "READS"  # a struct's members
        elif one.is_written and (not one.is_array or _is(name, "Type_get_contents")):
            use = _written_use(name, one.base, is_last)
        if use:
            yield Handle(use, _KINDS[one.base], position, one.is_array)


def _count_of(parameters: Sequence[Declared], position: int) -> int:
    """The nearest before it, unless a row of counts is followed by as many arrays."""
    counts = [at for at in range(position) if parameters[at].type in _COUNTS]
    last = counts[-1] if counts else -1
    arrays = [at for at in range(last + 1, len(parameters)) if parameters[at].is_array]
    row = counts[-len(arrays) :]
    is_paired = row == list(range(last - len(arrays) + 1, last + 1)) and position in arrays
    return row[arrays.index(position)] if is_paired else last


def _untyped_output(name: str, parameters: Sequence[Declared], position: int) -> Output | None:
    after = [one.type for one in parameters[position + 1 : position + 3]]
    if parameters[position].base == "char":
        limit = next((limit for names, limit in _TEXT_LIMITS.items() if _is(name, names)), None)
        return Output("TEXT", position, limit, "", is_filled=False) if limit else None
    if _is(name, _WRITES_POINTER):
        fortran = "sizeof(MPI_Fint)" if _is(name, _HAS_PLAIN_INTEGERS) else "sizeof(MPI_Aint)"
        return Output("POINTER", position, "sizeof(void *)", fortran)
    # The buffers of the calls that communicate have checks of their own.
    if name in calls_by_name() or name.startswith("MPIX"):
        return None
    if len(after) < 2 or after[0] not in _COUNTS:
        return None
    if after[1] == "MPI_Datatype":
        return Output("DATA", position, "1", "", position + 1)
    return Output("PACKED", position, "1", "", position + 1, False) if "*" in after[1] else None


def _has_only_input_arrays(name: str, parameters: Sequence[Declared]) -> bool:
    """Those of MPI-1 lack their const, and a spawn's error codes may be MPI_ERRCODES_IGNORE."""
    last = parameters[-1]
    is_constructor = last.is_written and last.base in _KINDS and not last.is_array
    return is_constructor or _is(name, r"Comm_spawn\w*|Pready_list")


def outputs_of(name: str, parameters: Sequence[Declared]) -> Iterator[Output]:
    lists_requests = [(one.base, one.stars) for one in parameters[:2]] == [
        ("int", 0),
        ("MPI_Request", 1),
    ]
    is_filled = _is(name, _FILLS_ARRAYS)
    for position, one in enumerate(parameters):
        if not one.is_written:
            continue
        size, integer = f"sizeof({one.base})", "sizeof(MPI_Fint)"
        is_wide = one.base in _WIDE_NUMBERS and not _is(name, _HAS_PLAIN_INTEGERS)
        if one.base in ("void", "char"):
            yield from filter(None, [_untyped_output(name, parameters, position)])
        elif one.base == "MPI_Status":
            has_many = lists_requests and not name.endswith("any")
            content, count = ("STATUSES", 0) if has_many else ("STATUS", -1)
            yield Output(content, position, size, size, count, is_filled or not has_many)
        elif lists_requests and position == 1:
            yield Output("REQUESTS", position, size, integer, 0)
        elif one.is_array and (lists_requests or not _has_only_input_arrays(name, parameters)):
            content = "INDICES" if lists_requests else "ARRAY"
            if (count := _count_of(parameters, position)) >= 0:
                yield Output(
                    content, position, size, size if is_wide else integer, count, is_filled
                )
        elif one.base in ("int", *_WIDE_NUMBERS) and not one.is_array:
            yield Output("NUMBER", position, "", size if is_wide else integer)  # C has types


def _type_counts(parameters: Sequence[Declared], handles: Sequence[Handle]) -> int:
    """Of blocks, and of each block's elements. A stride may well be negative."""
    if not any((handle.use, handle.kind) == ("MAKES", "DATATYPE") for handle in handles):
        return 0
    return len(list(takewhile(lambda one: one.type in _COUNTS, parameters[:2])))


def _row(name: str, parameters: Sequence[Declared]) -> str:
    handles = list(handles_of(name, parameters))[:_MOST_OF_A_SORT]
    outputs = list(outputs_of(name, parameters))[:_MOST_OF_A_SORT]
    fields = {
        "count": len(parameters),
        "fortran_first": 2 if _is(name, _TAKES_ARGV) else 0,
        "type_counts": _type_counts(parameters, handles),
        "wide": sum(1 << at for at, one in enumerate(parameters) if one.type in _WIDE_NUMBERS),
        "changes_handles": int(any(handle.is_changed for handle in handles)),
        "is_for_file": int(any(one.base == "MPI_File" for one in parameters)),
        "writes_in_c": int(any(output.item_bytes for output in outputs)),
        "handle_count": len(handles),
        "output_count": len(outputs),
    }
    texts = [f".{field} = {value}" for field, value in fields.items() if value]
    if handles:
        each = (f"{{USE_{u}, MPIDBG_HANDLE_{k}, {at}, {many:d}}}" for u, k, at, many in handles)
        texts.append(f".handles = {{{', '.join(each)}}}")
    if outputs:
        each = (
            f"{{MPIDBG_OUTPUT_{content}, {at}, {count}, {full:d}, {c or 0}, {fortran or 0}}}"
            for content, at, c, fortran, count, full in outputs
        )
        texts.append(f".outputs = {{{', '.join(each)}}}")
    return f"  [CALL_{name.removeprefix('MPI_')}] = {{{', '.join(texts) or '0'}}},\n"


def parameter_table(calls: dict[str, list[Declared]]) -> str:
    return "".join(_row(name, parameters) for name, parameters in calls.items())
