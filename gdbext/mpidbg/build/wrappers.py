"""Writes the shim's wrappers, from the table of calls and the prototypes in the user's mpi.h."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..model.calls import calls_by_name, traits_of
from ..model.calls.row import Row
from ..model.elements import ELEMENTS
from .parameters import handles_of, outputs_of, parameter_table
from .prototypes import Declared, declared_calls, why_unwrapped

WRAPPER_FILES = 2  # so that they compile side by side

_MOST_LIGHT_PARAMETERS = 12  # that entry/light_calls.c passes on
_KEYS = {"MPI_Comm": "COMM_KEY", "MPI_Win": "WINDOW_KEY", "MPI_File": "FILE_KEY"}
_CREATED = {f"{handle}*" for handle in (*_KEYS, "MPI_Datatype")}

# MPI needs only nanoseconds for these, so they get all the inlining that the build has time for.
_FAST = (
    *("MPI_Send", "MPI_Recv", "MPI_Isend", "MPI_Irecv", "MPI_Wait", "MPI_Test", "MPI_Iprobe"),
    *("MPI_Put", "MPI_Get", "MPI_Win_flush"),
)
_PLANNED_KINDS = "send", "recv", "sendrecv", "probe", "poll", "collective", "rma", "lock"
_TAG = re.compile(r"describe_(?:message|envelope)\(call, (\w+),[^;]* (\w+)\);")

_PREPARATIONS = {
    "init": "rank_prepare_opening(true)",
    **dict.fromkeys(("send", "recv", "collective"), "rank_prepare_early()"),
}
_SYNCHRONOUS = {
    "MPI_Send": "MPI_Ssend",
    "MPI_Isend": "MPI_Issend",
    "MPI_Send_init": "MPI_Ssend_init",
}

_PREAMBLE = """\
#include "comms/group_creation.h"
#include "crash/crash.h"
#include "entry/mpi_endings.h"
#include "entry/mpi_fatal_errors.h"
#include "entry/rank.h"
#include "mpi/events.h"
#include "record/collective.h"
#include "record/collective_counts.h"
#include "record/doubts.h"
#include "record/epochs.h"
#include "record/errors.h"
#include "record/handles.h"
#include "record/matched_message.h"
#include "record/plan_following.h"
#include "record/plan_making.h"
#include "record/request_end.h"
#include "record/request_post.h"
#include "watch/debugger.h"
#include "watch/watch.h"
#include "watch/window_fault.h"
#include "wrappers.h"

typedef uintptr_t word;
"""
# WRAPPER(Wait, request, status) starts a definition with the types that this mpi.h has.
_BY_HAND = """\
#include "calls.h"
#include "mpi/binding.h"
#include "mpi/call.h"

#define WRAPPER(name, ...) WRAPPER_##name(__VA_ARGS__)
"""


class Parameter(NamedTuple):
    type: str
    name: str


def _name_parameters(name: str, row: Row, declared: list[Declared]) -> list[Parameter]:
    types = [one.type for one in declared]
    names = row.parameters.split()
    names += ["_"] * (len(types) - len(names))
    if (row.any_length or traits_of(name).receives) and types[-1] == "MPI_Status*":
        names[-1] = "status"
    if row.makes in ("COMM", "WINDOW", "FILE", "DATATYPE"):
        names[max(i for i, type_ in enumerate(types) if type_ in _CREATED)] = "created"
    return [
        Parameter(type_, f"argument{i}" if given == "_" else given)
        for i, (type_, given) in enumerate(zip(types, names))
    ]


def _freeing(row: Row, handle: str) -> tuple[str, str]:
    """What comes before and after a call that frees something, even within another call."""
    if row.frees == "MEMORY":
        return "self.freeing = true;", "self.freeing = false;"
    if row.frees == "DATATYPE":
        return f"if ({handle}) datatype_freeing(call, *{handle});", ""
    key = f"uint64_t key = {handle} ? {row.frees}_KEY(*{handle}) : 0;"
    return f"{key} uint32_t id = comm_freeing(key);", "if (!result) comm_freed(id, key);"


def _comm_key(row: Row, parameters: list[Parameter]) -> str:
    if f"{row.frees}_KEY" in _KEYS.values():
        return "key"
    return next((f"{_KEYS[type_]}({name})" for type_, name in parameters if type_ in _KEYS), "")


def _describing(row: Row, parameters: list[Parameter], key: str) -> Iterator[str]:
    if key:
        yield f"describe_comm(call, {key});"
    yield from (f"describe_op(call, {op});" for type_, op in parameters if type_ == "MPI_Op")
    yield row.describe


def _counting(name: str, row: Row) -> Iterator[str]:
    if traits_of(name).sends and not traits_of(name).persistent:
        yield (
            "counts_add_send(&call->record->arguments, call->record->site, call->record->call,"
            " plan_counter(call, SEND));"
        )
    if row.kind == "collective":
        yield "counts_add_collective(call);"


class _Checks(NamedTuple):
    """C for a call's handles and outputs, in the order in which the wrapper needs it."""

    first: str = ""
    nested: str = ""
    after_nested: str = ""
    described: str = ""  # left out while the call follows a plan
    last: str = ""


def _checks(name: str, parameters: list[Parameter], declared: list[Declared]) -> _Checks:
    words = ", ".join(f"(word){parameter.name}" for parameter in parameters)
    invocation = f"{{call, (const word[]){{{words}}}, .id = CALL_{_short(name)}}}"
    handles = list(handles_of(name, declared))
    changed = [(handle.use, handle.kind) for handle in handles if handle.is_changed]
    posted = f"if (!result) handles_lend_request(*{parameters[-1].name});" if changed else ""
    if not handles and not any(output.item_bytes for output in outputs_of(name, declared)):
        return _Checks()
    if changed in ([], [("LENDS", "REQUEST")]):
        described = f"invocation_check(&(struct invocation){invocation});"
        return _Checks(after_nested=posted, described=described)
    leave = "handles_leave(&invocation, result);"
    return _Checks(
        f"struct invocation invocation = {invocation};",
        "handles_enter_nested(&invocation);",
        leave,
        "invocation_check(&invocation);",
        leave,
    )


def _can_plan(name: str, row: Row, parameters: list[Parameter]) -> bool:
    """Whether it comes often, and its arguments' values decide all: none is an array to read."""
    if row.varying or row.makes or row.frees or traits_of(name).persistent:
        return False
    has_group = any(type_ in ("MPI_Comm", "MPI_Win") for type_, _ in parameters)
    return has_group and row.kind in _PLANNED_KINDS


def _planning(
    name: str, row: Row, parameters: list[Parameter], flags: str, checks: _Checks
) -> tuple[str, str]:
    """What comes between call_open() and the real call, after any function that it needs."""
    describing = list(_describing(row, parameters, _comm_key(row, parameters)))
    words = set(re.findall(r"\w+", " ".join(describing)))
    used = [parameter for parameter in parameters if parameter.name in words]
    tags = _TAG.findall(row.describe)
    keys = [
        f"(word){name}" if type_ != "int" else f"(uint32_t){name}"
        for type_, name in used
        if name not in (tag for _, tag in tags)
    ]
    key = f"PLAN_KEY({', '.join(keys)})"
    declared = "".join(f", {type_} {name}" for type_, name in parameters)
    long_way = [*describing, checks.described, *_counting(name, row), f"plan_forward(call, {key});"]
    by_plan = [
        *(f"operand_of(call, {role})->tag = {tag};" for role, tag in tags),
        *_counting(name, row),
        "call_forward(call);",
    ]
    facts = f"call, CALL_{_short(name)}, {flags}"
    by_search = (
        f"call_begin({facts}); if (plan_follow({facts}, {key})) {{ {' '.join(by_plan)} }}"
        f" else {{ {' '.join(long_way)} }}"
        f' _Static_assert({len(keys)} <= PLAN_KEY_WORDS, "{name}");'
    )
    if name not in _FAST:
        return "", by_search
    return (
        f"static FAST_WRAPPER void begin_{_short(name)}(struct call *call{declared})"
        f" {{ {by_search} }}\n",
        f"if (LIKELY(plan_follow_next({facts}, {key}))) {{ {' '.join(by_plan)} }}"
        f" else begin_{_short(name)}(call{''.join(f', {p.name}' for p in parameters)});",
    )


def _before(name: str, row: Row, parameters: list[Parameter]) -> Iterator[str]:
    """Between call_forward() and the real call."""
    yield row.prepare
    if name.removesuffix("_c") in _SYNCHRONOUS:
        twin = "P" + _SYNCHRONOUS[name.removesuffix("_c")] + ("_c" if name.endswith("_c") else "")
        yield "static void *twin;"
        yield f'if (sync_sends) call->real = twin ? twin : rank_resolve(&twin, "{twin}");'
    if any(parameter.name == "status" for parameter in parameters):
        yield "MPI_Status own_status;"
        yield "if (status == MPI_STATUS_IGNORE) status = &own_status;"


def _nested(name: str, row: Row, key: str) -> str:
    traits = traits_of(name)
    if row.kind == "matched_recv":
        return "if (message) message_take_nested(call, *message);"
    if not key or not (
        traits.sends or traits.receives or row.kind == "collective" or row.makes == "MESSAGE"
    ):
        return ""
    doubt = "COLLECTIVES" if row.kind == "collective" else "MESSAGES"
    return f"doubt_nested_call(call, CALL_{_short(name)}, {key}, MPIDBG_COUNTER_DOUBTED_{doubt});"


def _wrapper(name: str, row: Row, parameters: list[Parameter], checks: _Checks) -> str:
    handle = parameters[-1].name if parameters[-1].type == "MPI_Request*" else ""
    posts = bool(handle) or row.kind == "rma"
    has_status = parameters[-1].name == "status"
    does = traits_of(name)
    is_probe = row.kind in ("probe", "poll") and bool(_TAG.search(row.describe))
    receives_now = has_status and does.receives
    may_receive = does.receives or (row.kind == "collective" and row.describe)
    status = "status" if has_status and row.any_length else "NULL"
    traits = {
        "CALL_POLLS": row.found,
        "CALL_POSTS": posts,
        "CALL_PERSISTENT": does.persistent,
        "CALL_TAKES_ANY_LENGTH": row.any_length,
        "CALL_SENDS": does.sends,
        "CALL_RECEIVES": does.receives,
        "CALL_JOINS": row.kind == "collective",
        "CALL_SYNCHRONISES": row.kind in ("grouping", "access", "exposing", "exposure", "lock"),
    }
    key = _comm_key(row, parameters)
    before, finally_ = _freeing(row, parameters[0].name) if row.frees else ("", "")
    real = f"((__typeof__(&P{name}))call->real)({', '.join(p.name for p in parameters)})"
    found = f"!result && {row.found}" if row.found else "!result"
    flags = " | ".join(trait for trait, has in traits.items() if has) or "0"
    leave = f"call_leave(call, call_outcome(result, {found}));"
    helper = ""
    described = *_describing(row, parameters, key), checks.described
    steps = *described, *_counting(name, row), "call_forward(call);"
    forward = f"call_begin(call, CALL_{_short(name)}, {flags}); {' '.join(steps)}"
    if _can_plan(name, row, parameters):
        helper, forward = _planning(name, row, parameters, flags, checks)
    lines = [
        row.first,
        before,
        checks.first,
        "if (!call_open(call)) {",
        _nested(name, row, key),
        f"doubt_nested_sync(call, CALL_{_short(name)}, {key});" if row.moves_epoch else "",
        checks.nested,
        f"int result = {real};",
        checks.after_nested,
        finally_,
        "return result;",
        "}",
        forward,
        *_before(name, row, parameters),
        f"int result = {real};",
        f"if (UNLIKELY(result)) errors_returned(call, result, {'status' if receives_now else 0});",
        "if (!result) on_collective_left(call);" if row.kind == "collective" and not posts else "",
        f"if ({found}) on_message_probed(call);" if is_probe else "",
        checks.last,
        f"if ({found}) {{ {row.after} }}" if row.after else "",
        "if (!result) on_received(call, status);" if has_status and row.any_length else "",
        f"if (!result) on_data_moved(call, {status});" if may_receive and not posts else "",
        f"if (!result) request_post(call, {flags}, {handle or 'NULL'});" if posts else "",
        finally_,
        f"if (!result) counts_leave_receive(call, status); else {leave}" if receives_now else leave,
        "return result;",
    ]
    body = "".join(f"  {line}\n" for line in lines if line)
    attribute = "HOT_WRAPPER" if name in _FAST else "__attribute__((noinline))"
    return f"{helper}static {attribute} {_signature(name, parameters)} {{\n{body}}}\n"


def _short(name: str) -> str:
    return name.removeprefix("MPI_")


def _signature(name: str, parameters: list[Parameter]) -> str:
    declared = "".join(f", {type_} {parameter}" for type_, parameter in parameters)
    return f"int wrap_{_short(name)}(struct call *call{declared})"


def _entries(name: str, row: Row, parameters: list[Parameter]) -> str:
    """They take whole words, so that they can pass on the handles of any MPI library unharmed."""
    words = ", ".join(f"word {p.name}" for p in parameters) or "void"
    more_words = "".join(f", word {p.name}" for p in parameters)
    names = "".join(f", {p.name}" for p in parameters)
    prepare = (
        "rank_prepare_opening(false)" if row.makes == "SESSION" else _PREPARATIONS.get(row.kind)
    )
    typed = "".join(f", ({p.type}){p.name}" for p in parameters)
    careful = f"""\
static __attribute__((noinline)) int careful_{_short(name)}(struct call *call{more_words}) {{
  if (!call->real)
    call->real = rank_resolve(&call->entry->next, call->entry->name);
  if (!recording)
    {prepare or "(void)0"};
  if (!recording) {{
    uint32_t late = ending_begin_late_call(CALL_{_short(name)}, call->pc);
    int result = ((int (*)({words}))call->real)({names[2:]});
    ending_end_late_call(late);
    return result;
  }}
  window_fault_await_others();
  bool paused = watch_is_on() && !self.locked && (watch_pause() || !call_is_nested(call));
  int result = wrap_{_short(name)}(call{typed});
  if (paused)
    watch_resume();
  return result;
}}
"""
    return careful + "".join(
        f"""\
EXPORT int entry_{symbol}({words}) __asm__("{symbol}");
{"HOT_WRAPPER " if symbol in _FAST else ""}int entry_{symbol}({words}) {{
  static struct entry entry = {{NULL, "{symbol}"}};
  struct call call;
  call.real = entry.next;
  call.pc = (uintptr_t)__builtin_return_address(0);
  call.return_slot = RETURN_SLOT(call);
  if (LIKELY(call.real && recording && !watch_is_on()))
    return wrap_{_short(name)}(&call{typed});
  call.entry = &entry;
  return careful_{_short(name)}(&call{names});
}}
"""
        for symbol in (name, f"P{name}")
    )


def _light_entries(light: list[str], declared: dict[str, list[Declared]], ids: list[str]) -> str:
    """Lines for the macros of entry/mpi_light.c. Fortran has no large-count names."""
    lines = []
    for number, name in enumerate(ids, 1):
        if name in light:
            lines += [f"C_ENTRY({name}, {number}, 0)", f"C_ENTRY(P{name}, {number}, 1)"]
        if name.startswith("MPI_") and not name.endswith("_c") and not why_unwrapped(name):
            lines.append(f"FORTRAN_ENTRY({name.lower()}_, {number}, 2)")
            if any(output.content == "REQUESTS" for output in outputs_of(name, declared[name])):
                lines.append(f"FORTRAN_ENTRY({name.lower()}_f08_, {number}, 3)")
    return "".join(f"__asm__({line});\n" for line in lines)


def _features(declared: dict[str, list[Declared]], header: str) -> str:
    macros = set(re.findall(r"^#define (MPI_\w+)", header, re.MULTILINE))
    datatypes = [
        f"X({name}, {element.numbers if element.number == 'real' and not element.has_index else 0})"
        for name, element in ELEMENTS.items()
        if name in macros
    ]
    lines = [f"#define HAVE_{name}" for name in declared]
    return "\n".join([*lines, f"#define PREDEFINED_DATATYPES(X) {' '.join(datatypes)}", ""])


def generate(header: str) -> dict[str, str]:
    """The generated sources by file name. `header` is mpi.h after `cc -E -dD`."""
    declared = declared_calls(header)
    rows = {name: row for name, (row, _) in calls_by_name().items() if name in declared}
    others = (name for name in declared if name not in rows and not why_unwrapped(name))
    light = [name for name in others if len(declared[name]) <= _MOST_LIGHT_PARAMETERS]
    ids = [*rows, *light]
    by_hand = [_BY_HAND]
    files = [f"wrappers{number}.c" for number in range(WRAPPER_FILES)]
    parts = dict.fromkeys([*files, "fast_wrappers.c"], _PREAMBLE)
    for number, (name, row) in enumerate(rows.items()):
        parameters = _name_parameters(name, row, declared[name])
        if row.by_hand:
            names = ", ".join(parameter.name for parameter in parameters)
            signature = _signature(name, parameters)
            by_hand += [f"{signature};", f"#define WRAPPER_{_short(name)}({names}) {signature}"]
        checks = _checks(name, parameters, declared[name])
        parts["fast_wrappers.c" if name in _FAST else files[number % WRAPPER_FILES]] += (
            "" if row.by_hand else _wrapper(name, row, parameters, checks)
        ) + _entries(name, row, parameters)
    # By the number of its first call.
    families: dict[str, int] = {}
    numbers = [families.setdefault(traits_of(name).family, n) for n, name in enumerate(rows, 1)]
    calls = [
        "#pragma once",
        "#include <stdint.h>",
        f"enum {{ CALL_NONE, {', '.join(f'CALL_{_short(name)}' for name in ids)}, CALL_COUNT }};",
        f"enum {{ FIRST_LIGHT_CALL = {len(rows) + 1} }};",
        f'#define CALL_NAMES "? {" ".join(ids)}"',
        f"static const uint16_t CALL_FAMILIES[] = {{0, {', '.join(map(str, numbers))}}};",
    ]
    return {
        "mpi_features.h": _features(declared, header),
        "calls.h": "\n".join(calls) + "\n",
        "wrappers.h": "\n".join(by_hand) + "\n",
        "parameter_table.h": parameter_table({name: declared[name] for name in ids}),
        "light_entries.h": _light_entries(light, declared, ids),
        **parts,
    }
