"""The variables that DWARF has at an address or in a file. For a worker only, as libdw.py is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from .debug_info import FORTRAN, FUNCTIONS, INNER_SCOPES, DebugInfo, optimisation_level
from .libdw import At, Die, Op, Tag

_DEEPEST = 8  # of namespaces


class Variable(NamedTuple):
    die: Die
    name: str
    is_parameter: bool
    is_outermost: bool = False  # in its function, which is not inlined


class Function(NamedTuple):
    """Inlined or not, with the variables that are in scope at some address."""

    variables: list[Variable]
    takes_datatype: bool


def _declared_in(scope: Die) -> Iterator[Die]:
    for die in scope.children():
        if die.tag in (Tag.VARIABLE, Tag.FORMAL_PARAMETER):
            yield die
        elif die.tag in (Tag.COMMON_BLOCK, Tag.GNU_FORMAL_PARAMETER_PACK):
            yield from (inner for inner in die.children() if inner.has(At.LOCATION))


@cache
def _variables_of(scope: Die) -> list[Die]:
    """A copy of a function leaves its static and its dropped variables to the original."""
    own = list(_declared_in(scope))
    origin = scope.reference(At.ABSTRACT_ORIGIN) if scope.has(At.ABSTRACT_ORIGIN) else None
    copied = {die.reference(At.ABSTRACT_ORIGIN) for die in own} if origin else set()
    return own + [die for die in (_declared_in(origin) if origin else ()) if die not in copied]


@cache
def all_variables(scope: Die) -> list[Die]:
    """With those of all scopes within it."""
    inner = (die for die in scope.children() if die.tag in INNER_SCOPES)
    return [*_declared_in(scope), *(die for one in inner for die in all_variables(one))]


def _is_datatype(variable: Die) -> bool:
    type_ = variable.reference(At.TYPE)
    for _ in range(_DEEPEST):
        if not type_ or type_.text(At.NAME) == "MPI_Datatype":
            break
        type_ = type_.reference(At.TYPE)
    return bool(type_ and type_.text(At.NAME) == "MPI_Datatype")


@cache
def functions_at(info: DebugInfo, address: int) -> list[Function]:
    """Innermost first. In C and C++, a variable's scope only starts at its declaration."""
    scopes, lines = info.scopes(address), iter(info.function_lines(address))
    functions, declared = [], []
    for scope in scopes:
        declared += [(die, scope == scopes[-1]) for die in _variables_of(scope)]
        if scope.tag not in FUNCTIONS:
            continue
        _, line = next(lines)
        variables = [
            Variable(die, name, die.tag == Tag.FORMAL_PARAMETER, is_outermost)
            for die, is_outermost in declared
            if (name := die.text(At.NAME)).isidentifier()
            if info.is_fortran(address) or (die.number(At.DECL_LINE) or 0) <= line
        ]
        takes_datatype = any(one.is_parameter and _is_datatype(one.die) for one in variables)
        functions.append(Function(variables, takes_datatype))
        declared = []
    return functions


def has_own_place(variable: Variable, producer: str) -> bool:
    """By the rules of GCC's defer_stack_allocation(), which picks those that may share one."""
    if " -fstack-reuse=none" in producer:
        return True
    is_guarded = re.search(" -f(stack-protector|sanitize=|hardened)", producer)
    is_plain = optimisation_level(producer) in ("0", "g", "1", "") and not is_guarded
    return is_plain and variable.is_outermost and producer.startswith("GNU")


def _outside_functions(scope: Die, tags: tuple[Tag, ...], depth: int = 0) -> Iterator[Die]:
    for die in scope.children():
        if die.tag == Tag.VARIABLE:
            yield die
        elif die.tag == Tag.COMMON_BLOCK:
            yield from die.children()
        elif die.tag in tags and depth < _DEEPEST and die.text(At.NAME) != "std":
            yield from _outside_functions(die, tags, depth + 1)


@cache
def _statics_of(info: DebugInfo, unit: Die) -> list[tuple[int, Die]]:
    """With their addresses. For those that it only declares, the table of symbols has that."""
    found = []
    for die in _outside_functions(unit, (Tag.NAMESPACE, Tag.MODULE)):
        steps = die.location(At.LOCATION, 0)
        if steps[:1] and steps[0].code == Op.ADDR:
            if all(step.code == Op.PLUS_UCONST for step in steps[1:]):
                found.append((sum(step.operand for step in steps), die))
        elif die.has(At.DECLARATION):
            symbol = die.text(At.LINKAGE_NAME) or die.text(At.NAME)
            if address := info.elf.global_variables.get(symbol):
                found.append((address, die))
    return found


@cache
def _of_modules(info: DebugInfo) -> list[tuple[int, Die]]:
    units = (unit.contents() for unit in info.units)
    fortran = (unit for unit in units if unit.number(At.LANGUAGE) in FORTRAN)
    return [one for unit in fortran for one in _statics_of(info, unit)]


def statics_at(info: DebugInfo, address: int) -> list[tuple[int, Die]]:
    """Those outside functions that the code there can name, and in Fortran those of any module."""
    unit = info.unit_at(address)
    if not unit:
        return []
    if info.is_fortran(address):
        return _of_modules(info)
    origin = info.scopes(address)[-1].reference(At.ABSTRACT_ORIGIN)  # -flto describes it elsewhere
    units = dict.fromkeys([unit.contents(), *([origin.unit] if origin else [])])
    return [one for each in units for one in _statics_of(info, each)]
