"""Finds what the names in a user's expression mean, as the programmer would read them.

A name is sought in each of the user's frames, from the selected one outward, and then in the whole
program. What is no variable of the user's is left to gdb. The result is text for gdb to evaluate.
"""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import gdb

from ...errors import MpidbgError
from ...model.expressions import (
    Name,
    changes_program,
    names_in,
    with_names_replaced,
    with_plain_literals,
)
from ..console import quietly, settings
from ..ranks.calls import no_calls
from ..ranks.inferiors import frames, is_users
from ..values.conversion import LARGE_VALUES
from .fortran_parts import (
    COMPONENT_FUNCTION,
    check_bounds,
    implied_parts,
    is_a_name,
    unquoted,
    with_operands_deferred,
)
from .scopes import (
    Scope,
    Variable,
    find_anywhere,
    is_region,
    is_users_symbol,
    language_of,
    scope_of,
    type_of,
)

READ_ONLY = {"may-write-memory": "off", "may-call-functions": "off", **LARGE_VALUES}
# gdb's errors for what is optimised out. The last two are for the descriptors of Fortran's arrays.
LOST = re.compile("optimized out|Location address is not set|via synthetic pointer")
_REFERENCES = gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF
_WRONG_USE = "no member", "not a structure", "non-pointer", "cannot subscript"
_FUNCTION, _C_FUNCTION = "a function", "a library's function"
_PRIVATE = "a library's private one"

_numbers = itertools.cycle(range(256))  # gdb never forgets a convenience variable


class Resolved(NamedTuple):
    expression: str  # for gdb to evaluate now, in the frame that is now selected
    where: str  # the place, unless the frame where the search began can see all of the names
    place: str = ""  # such as "in solve()"
    loss: str = ""  # says which variable is optimised out, if one is


class _Frame(NamedTuple):
    """gdb's own frames are valid only while their thread is selected."""

    thread: gdb.InferiorThread
    frame: gdb.Frame
    scope: Scope | None
    suffix: str = ""  # for the places of its variables

    def select(self) -> None:
        if self.thread != gdb.selected_thread():
            self.thread.switch()
        self.frame.select()

    @property
    def language(self) -> str:
        """In which gdb reads an expression here."""
        chosen = str(gdb.parameter("language"))
        return chosen if chosen not in ("auto", "local") else getattr(self.scope, "language", "c")


class _Hit(NamedTuple):
    variable: Variable
    frame: _Frame | None  # that can see it


def _with_scope(frame: gdb.Frame, suffix: str = "") -> _Frame:
    return _Frame(gdb.selected_thread(), frame, scope_of(frame), suffix)


def _outward(start: _Frame) -> Iterator[_Frame]:
    """A worker of OpenMP goes on in the main thread, at the function that has its region."""
    yield start
    last, is_worker = start, is_region(start.frame.name() or "")
    start.select()
    for frame in [*itertools.dropwhile(lambda frame: frame != start.frame, frames())][1:]:
        if is_users(frame):
            last, is_worker = _with_scope(frame), is_region(frame.name() or "")
            yield last
    inferior = gdb.selected_inferior()
    main = next((one for one in inferior.threads() if one.ptid[1] == inferior.pid), start.thread)
    if is_worker and last.scope and main != start.thread and main.is_stopped():
        main.switch()
        callers = [f for f in frames() if is_users(f) and not is_region(f.name() or "")]
        scopes = [_with_scope(frame, " on thread 0") for frame in callers]
        title = last.scope.title
        yield from itertools.dropwhile(lambda f: not f.scope or f.scope.title != title, scopes)


def _visible(frame: _Frame, expression: str) -> dict[Name, _Hit]:
    hits = {}
    for name in names_in(expression, frame.language):
        if frame.scope and (variable := frame.scope.find(name)):
            if not variable.is_local:
                hits[name] = _Hit(variable, frame)
            elif _is_on_this_stack(variable, frame):
                hits[name] = _Hit(variable._replace(place=variable.place + frame.suffix), frame)
    return hits


def _is_on_this_stack(variable: Variable, frame: _Frame) -> bool:
    """gdb lets an OpenMP region see the locals around it, even on a thread that lacks them."""
    frame.select()
    try:
        variable.value()
    except gdb.error as error:
        return "No frame is currently executing" not in str(error)
    return True


def _search(candidates: Iterable[_Frame], expression: str) -> tuple[_Frame, dict[Name, _Hit]]:
    """The frame to evaluate it in. That is the innermost that sees all of its variables, if any."""
    seen: list[tuple[_Frame, dict[Name, _Hit]]] = []
    innermost: dict[Name, _Hit] = {}
    for frame in candidates:
        hits = _visible(frame, expression)
        if len(hits) == len(names_in(expression, frame.language)):
            return frame, hits
        seen.append((frame, hits))
        innermost = {**hits, **innermost}
    for frame, hits in seen:
        if hits.keys() == innermost.keys() & names_in(expression, frame.language):
            break
    else:
        hits, frame = innermost, innermost[min(innermost)].frame or seen[0][0]
    names = names_in(expression, frame.language)
    hits = {name: hits[name] for name in names if name in hits}
    for name in names:
        if name not in hits and (variable := find_anywhere(name)):
            hits[name] = _Hit(variable, None)
    return frame, hits


def _spelling(name: Name, variable: Variable, is_visible: bool, language: str) -> str | None:
    """How gdb can be told of it by name."""
    is_native = language_of(variable.symbol.symtab) == language
    if is_visible and (variable.is_local or language != "fortran"):
        text = name.text if language != "fortran" else variable.symbol.name
    elif is_native and re.fullmatch(r"\w+(::\w+)+", variable.spelling):
        text = variable.spelling
    else:
        return None
    return text if language != "fortran" or is_a_name(text) else None


def _convenience_variable(value: gdb.Value) -> str:
    name = f"_mpi_{next(_numbers)}"
    gdb.set_convenience_variable(name, value)
    return f"${name}"


def _rewritten(
    expression: str, variables: Mapping[Name, Variable], texts: Mapping[Name, str], language: str
) -> str:
    """With each variable's text in the place of its name."""
    texts = dict(texts)
    for name, variable in variables.items() if language == "fortran" else ():
        texts.update(implied_parts(expression, name, type_of(variable.symbol)))
    text = with_names_replaced(expression, texts)
    return with_plain_literals(text) if language == "fortran" else text


def _for_evaluation(text: str, language: str) -> str:
    return with_operands_deferred(text) if language == "fortran" else text


def _place(hits: Mapping[Name, _Hit]) -> str:
    places = {name.text: hits[name].variable.place for name in sorted(hits)}
    if len(set(places.values())) == 1:
        return next(iter(places.values()))
    return ", ".join(f"{name} {place}" for name, place in places.items())


def _where(start: _Frame, hits: Mapping[Name, _Hit]) -> str:
    plain = {name: hit for name, hit in hits.items() if "::" not in name.text}
    return "" if all(hit.frame is start for hit in plain.values()) else _place(plain)


def _is_lost(hit: _Hit) -> bool:
    if hit.frame:
        hit.frame.select()
    try:
        return hit.variable.value().is_optimized_out
    except gdb.error as error:
        return bool(LOST.search(str(error)))


def _loss(start: _Frame, hits: Mapping[Name, _Hit]) -> str:
    for name in sorted(name for name, hit in hits.items() if _is_lost(hit)):
        words = f"{name.text} is optimised out {hits[name].variable.place}"
        for frame in _outward(start):
            with contextlib.suppress(MpidbgError):
                for other in _visible(frame, name.text).values():
                    if other.variable.is_local and not _is_lost(other):
                        return f"{words}; there is another {other.variable.place}"
        return words
    return ""


def _text_for(name: Name, hit: _Hit, home: _Frame, expression: str) -> str:
    if text := _spelling(name, hit.variable, hit.frame is home, home.language):
        return text
    (hit.frame or home).select()
    value = hit.variable.value()
    if value.type.strip_typedefs().code in _REFERENCES:
        value = value.referenced_value()
    if value.address is not None:  # gdb would copy the value itself, and forget where it lies
        return f"(*{_convenience_variable(value.address)})"
    if changes_program(expression, home.language):
        raise MpidbgError(f"{name.text} is not in memory, so gdb cannot use it in this assignment")
    return _convenience_variable(value)


def _text_at(home: _Frame, expression: str, hits: Mapping[Name, _Hit]) -> str:
    texts = {name: _text_for(name, hit, home, expression) for name, hit in hits.items()}
    variables = {name: hit.variable for name, hit in hits.items()}
    return _for_evaluation(_rewritten(expression, variables, texts, home.language), home.language)


def _namesake(name: Name, scope: Scope | None) -> str:
    """What gdb would take for a name that is no variable of the user's, if that is a trap."""
    symbol = gdb.lookup_symbol(name.text, scope.block)[0] if scope else None
    if name.before_parenthesis or "::" in name.text:
        return ""
    if not symbol:
        # It may have no debug information. The `::` keeps the selected frame's variables out.
        with contextlib.suppress(gdb.error), settings({"language": "c"}):
            if gdb.parse_and_eval(f"::{name.text}").type.code == gdb.TYPE_CODE_FUNC:
                return _C_FUNCTION
        return ""
    if is_users_symbol(symbol) or (scope and symbol.symtab.objfile == scope.objfile):
        return _FUNCTION if symbol.is_function else ""
    if symbol.is_variable and not gdb.lookup_global_symbol(name.text):
        return _PRIVATE
    return _C_FUNCTION if symbol.is_function else ""


def _refuse_namesakes(expression: str, home: _Frame, hits: Mapping[Name, _Hit]) -> None:
    traps = (_PRIVATE, _C_FUNCTION) if home.language == "fortran" else (_PRIVATE,)
    for name in names_in(expression, home.language):
        if home.scope and name not in hits and (other := _namesake(name, home.scope)) in traps:
            raise MpidbgError(f"no variable {name.text} was found, only {other}")


def _has_varying_bounds(variable: Variable) -> bool:
    type_ = type_of(variable.symbol)
    is_array = type_.code == gdb.TYPE_CODE_ARRAY and type_.dynamic
    return is_array and variable.is_local and language_of(variable.symbol.symtab) == "fortran"


def _refuse_lost_bounds(expression: str, hits: Mapping[Name, _Hit]) -> None:
    for name, hit in hits.items():
        if hit.frame and name.text != expression.strip() and _has_varying_bounds(hit.variable):
            hit.frame.select()
            with contextlib.suppress(gdb.error):
                check_bounds(name, hit.variable.value())


def resolve(expression: str) -> Resolved:
    """Searches outward from the selected frame, and selects the one that has the names."""
    start = home = _with_scope(gdb.selected_frame())
    try:
        home, hits = _search(_outward(start), expression)
        _refuse_namesakes(expression, home, hits)
        _refuse_lost_bounds(expression, hits)
        loss = _loss(start, hits)
        try:
            text = _text_at(home, expression, hits)
        except gdb.error as error:
            raise MpidbgError(loss or f"{expression}: {error}") from None
    finally:
        home.select()
    return Resolved(text, _where(start, hits), _place(hits), loss)


@no_calls()
def resolve_here(expression: str) -> Resolved:
    """Without a look at the callers, and leaving to gdb whatever is no variable of the user's."""
    here = _with_scope(gdb.selected_frame())
    _, hits = _search([here], expression)
    _refuse_lost_bounds(expression, hits)
    return Resolved(_text_at(here, expression, hits), _where(here, hits), _place(hits))


def _refuse_change(expression: str, language: str) -> None:
    if changes_program(expression, language):
        raise MpidbgError(f"{expression}: that would change the program; compare with ==")


def lookup(expression: str) -> gdb.Value:
    """Resolves and evaluates, with no write to the rank and no call into it."""
    resolved = Resolved(expression, "")
    try:
        with settings(READ_ONLY):
            resolved = resolve(expression)
            _refuse_change(expression, _with_scope(gdb.selected_frame()).language)
            value = gdb.parse_and_eval(resolved.expression)
            if value.is_optimized_out and value.type.strip_typedefs().code != gdb.TYPE_CODE_STRUCT:
                raise MpidbgError(resolved.loss or f"{expression} is optimised out here")
            return value
    except gdb.error as error:
        if "%_data" in resolved.expression and re.search(r"address 0x\w{1,3}$", str(error)):
            raise MpidbgError("it is not allocated") from None  # a class(...) object
        loss = resolved.loss if LOST.search(str(error)) else ""
        raise MpidbgError(loss or f"{expression}: {error}") from None


class _VariableHere(gdb.Function):
    """$_mpi_variable("NAME") is the variable NAME, for the conditions of mpidbg's breakpoints."""

    def __init__(self) -> None:
        super().__init__("_mpi_variable")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        name, scope = Name(0, unquoted(arguments[0]), False), scope_of(gdb.selected_frame())
        try:
            if variable := (scope and scope.find(name)) or find_anywhere(name):
                value = variable.value()
                if _has_varying_bounds(variable):
                    check_bounds(name._replace(before_parenthesis=True), value)
                return value
        except (MpidbgError, gdb.error) as error:
            raise gdb.GdbError(str(error)) from None
        raise gdb.GdbError(f"there is no variable {name.text} here")


_VariableHere()


def _has_no_value_at(pc: int, variable: Variable) -> bool:
    symbol = variable.symbol
    if symbol.addr_class != gdb.SYMBOL_LOC_COMPUTED:
        return symbol.addr_class == gdb.SYMBOL_LOC_OPTIMIZED_OUT
    about = rf"(?ms)^Symbol {re.escape(symbol.name)} is (.*?)(?=^Symbol |\Z)"
    found = re.search(about, quietly(f"info scope *{pc:#x}"))
    ranges = re.findall(r"Range (0x\w+)-(0x\w+):", found[1]) if found else []
    return bool(ranges) and not any(int(low, 16) <= pc < int(high, 16) for low, high in ranges)


def _check_syntax(pc: int, text: str) -> None:
    """Only a breakpoint makes gdb read an expression at a place where no frame is."""
    with settings({"language": "c"}):
        point = gdb.Breakpoint(f"*{pc:#x}", internal=True)
    try:
        point.condition = text
    finally:
        point.delete()


def _check_types(expression: str, variables: Mapping[Name, Variable], language: str) -> None:
    """With stand-ins for the variables. A type that depends on the frame cannot have one."""
    texts = {}
    for name, variable in variables.items():
        if (type_ := type_of(variable.symbol)).dynamic:
            return
        pointer = gdb.Value(0).cast(
            (type_.target() if type_.code in _REFERENCES else type_).pointer()
        )
        stand_in = f"(*{_convenience_variable(pointer)})"
        texts[name] = f"{stand_in}->{variable.member}" if variable.member else stand_in
    if COMPONENT_FUNCTION in (text := _rewritten(expression, variables, texts, language)):
        return  # gdb cannot know its type
    try:
        with settings({"language": language}):
            quietly(f"whatis {text}")
    except gdb.error as error:
        if any(words in str(error) for words in _WRONG_USE):
            raise


def _scope_at(pc: int) -> tuple[Scope | None, str]:
    """With its language."""
    block, line = gdb.block_for_pc(pc), gdb.find_pc_line(pc)
    scope = Scope(block, line) if block and line.symtab else None
    return scope, scope.language if scope else "c"


def _out_of_scope(name: str) -> str:
    return f"no variable {name} is in scope there; a condition cannot use a caller's variables"


def _text_for_pc(pc: int, expression: str) -> tuple[str, dict[Name, Variable]]:
    scope, language = _scope_at(pc)
    variables, texts = {}, {}
    for name in names_in(expression, language):
        visible = scope.find(name) if scope else None
        if not (variable := visible or find_anywhere(name)):
            is_address = re.search(r"(?<!&)&\s*$", expression[: name.start])
            if not is_address and _namesake(name, scope):
                raise MpidbgError(_out_of_scope(name.text))
            continue
        if _has_no_value_at(pc, variable):
            raise MpidbgError(f"{name.text} is optimised out there")
        variables[name] = variable
        spelling = _spelling(name, variable, bool(visible), language)
        if name.before_parenthesis and _has_varying_bounds(variable):
            spelling = None  # so that its bounds are checked each time
        quote = "'" if language == "fortran" else '"'
        texts[name] = spelling or f"$_mpi_variable({quote}{name.text}{quote})"
    return _rewritten(expression, variables, texts, language), variables


def spelled_at(pc: int, expression: str) -> str:
    """Text that means `expression` whenever a rank is stopped at the selected one's `pc`."""
    return _for_evaluation(_text_for_pc(pc, expression)[0], _scope_at(pc)[1])


def resolve_at(pc: int, expression: str) -> str:
    """As spelled_at(), but it refuses what gdb could not evaluate there."""
    _, language = _scope_at(pc)
    _refuse_change(expression, language)
    text, variables = _text_for_pc(pc, expression)
    try:
        _check_syntax(pc, text)
        with settings(READ_ONLY):
            _check_types(expression, variables, language)
    except gdb.error as error:
        unknown = re.match(r'No symbol "(.*)" in current context', str(error))
        why = _out_of_scope(unknown[1]) if unknown else f"{expression}: {error}"
        raise MpidbgError(why) from None
    return _for_evaluation(text, language)
