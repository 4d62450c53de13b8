"""Finds the variables that hold a buffer, or that lead to it. For a worker only, as libdw.py is.

A program may see one piece of memory as several types. So this lists every view that it finds, and
calls one certain only if nothing but the buffer's own variable could give it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ...model.bindings import entered_call
from ...model.declared import NUMBERS, VOID, Type, View, Views, array_of
from ...model.mpi import Buffer
from ...model.type_matching import clash_of, reach_of
from .debug_info import DebugInfo
from .libdw import At, CallFrames, Die, Op
from .locations import Activation, Place, words_in
from .machine_code import Branch, call_before, imported_at, with_tail_calls
from .temporaries import helpers_of, is_merged, may_be_given_another, may_get_pointer
from .types import POINTERS, Pointer, is_descriptor, is_polymorphic, pointer_at, type_of
from .variables import Function, Variable, all_variables, functions_at, has_own_place, statics_at

_LEVELS = 1000  # for the functions of one frame
_MOST_HOPS = 5
_MOST_VIEWS = 64
_WORD_BYTES = 8
_DESCRIPTOR_BYTES = _WORD_BYTES  # that matter here
_FEWEST_ELEMENTS = 3  # of a block that is taken for an array of structs
# DWARF's numbers for the stack pointer, the callee-saved registers and those of the arguments.
_X86 = 7, (3, 6, 12, 13, 14, 15), (5, 4, 1, 2, 8, 9)
_ARM = 31, tuple(range(19, 30)), tuple(range(8))


class RawFrame(NamedTuple):
    depth: int
    offset: int  # of its return address, in its file
    bias: int
    sp: int
    end: int | None
    saved: tuple[int, ...]


class Moment(NamedTuple):
    """What the shim has noted of a call, as in struct mpidbg_given_buffer."""

    call: str
    buffer: Buffer
    argument: int | None  # the buffer's position among the call's
    home: str
    bounds: range
    stack: range
    later: Buffer | None
    frames: Sequence[RawFrame]  # those in one file
    caller: int | None  # the depth of the frame that called MPI, if that is the user's
    memory: Mapping[int, int]
    block_sizes: Mapping[int, int]


class _Root(NamedTuple):
    """Where a chain of pointers starts."""

    level: int
    may_accuse: bool
    arrow: str
    dot: str
    is_parameter: bool = False  # that points at the buffer itself


class _Hop(NamedTuple):
    """An object on such a chain."""

    typed: Die
    address: int | None
    name: str
    may_accuse: bool
    hops: int


@cache
def _tables(info: DebugInfo) -> CallFrames:
    return CallFrames(info.elf.path)


@cache
def _branches_from(info: DebugInfo, return_address: int) -> list[Branch]:
    call = call_before(info.elf, return_address)
    return with_tail_calls(info.elf, call) if call else []


def _leads_into(info: DebugInfo, branch: Branch, address: int) -> bool:
    function = info.elf.function_at(address)
    if not function:
        return False
    return function.address == branch.target or function.name == imported_at(
        info.elf, branch.target
    )


def _activations(info: DebugInfo, moment: Moment) -> list[tuple[int, Activation]]:
    """With their depths, innermost first."""
    sp, saved, arguments = _X86 if info.elf.is_x86 else _ARM
    found: list[tuple[int, Activation]] = []
    outer, way_in = None, None
    for frame in reversed(moment.frames):
        # Within a call instruction, the registers of its arguments still count.
        addresses = frame.offset - 1, frame.offset - (2 if info.elf.is_x86 else 4)
        kept = dict(zip(saved, frame.saved))
        is_called = outer and way_in and _leads_into(info, way_in, addresses[0])
        is_next = bool(found) and found[-1][0] == frame.depth + 1
        registers = {**kept, sp: frame.sp}
        caller = outer if is_called and is_next else None
        outer = Activation(info, addresses, frame.bias, registers, frame.end, moment.memory, caller)
        found.append((frame.depth, outer))
        chain = _branches_from(info, frame.offset)
        way_in = chain[-1] if chain else None
        if frame.depth != moment.caller or not chain:
            continue
        callee = imported_at(info.elf, chain[0].target)
        # Of a function with several tail calls, only the parameters' types are known.
        jumps = [jump.address for jump in chain[-2::-1]] + ([] if callee else [chain[0].target])
        for position, address in enumerate(jumps):
            registers = dict(kept)
            caller = None if position else outer
            left = Activation(info, (address,), frame.bias, registers, None, moment.memory, caller)
            found.append((frame.depth, left))
        if entered_call(callee) == moment.call and moment.argument in range(len(arguments)):
            registers[arguments[moment.argument or 0]] = moment.buffer.address
    return [one for one in reversed(found) if info.scopes(one[1].addresses[0])]


def _is_folded(frame: Activation) -> bool:
    """Some linkers make one function of several with the same code, whatever their types."""
    elf = frame.info.elf
    return elf.may_be_folded and elf.has_aliases(frame.addresses[0])


def _hides_inlining(frame: Activation) -> bool:
    """With -flto, gfortran 12 leaves some inlined procedures out of its debug information."""
    info, address = frame.info, frame.addresses[0]
    return info.is_fortran(address) and info.producer(address).startswith("GNU GIMPLE")


@cache
def _span(info: DebugInfo, typed: Die) -> int | None:
    """The bytes of a variable that may hold pointers."""
    type_ = typed.plain_type()
    return _DESCRIPTOR_BYTES if type_ and is_descriptor(type_) else info.size_of(typed)


@cache
def _pointee(info: DebugInfo, variable: Die, is_by_reference: bool) -> Type | None:
    """What a pointer, or an argument that Fortran passes by reference, stands for."""
    type_ = variable.plain_type()
    if type_ and (type_.tag in POINTERS or is_descriptor(type_)):
        return array_of(type_of(info, type_), None)
    return type_of(info, variable) if is_by_reference else None


def _may_accuse(view: View, buffer: Buffer) -> bool:
    """Only those are worth a look at the machine code."""
    is_plain = bool(view.type.element and view.type.element.kind in NUMBERS)
    return view.is_certain and (not is_plain or bool(clash_of(view, buffer)))


class _Search:
    """For one buffer, in one file."""

    def __init__(self, info: DebugInfo, moment: Moment) -> None:
        self._info, self._moment, self._address = info, moment, moment.buffer.address
        self._start = moment.buffer.bounds[0]
        self._frames = _activations(info, moment)
        self._views: list[View] = []
        self._followed: set[tuple[Die, int, bool]] = set()
        self._typed: set[int] = set()  # the addresses of the words whose type is sure
        self._dangling: list[int] = []  # the positions of views that may be of a freed block

    def _is_hit(self, address: int) -> bool:
        return self._moment.bounds.start <= address <= self._start

    def _room_from(self, address: int) -> int | None:
        return self._moment.bounds.stop - address if self._moment.home == "heap" else None

    def _may_be_array(self, target: Die, bytes_: int) -> bool:
        """A pointer to a base class or a header says nothing of what lies beyond it."""
        type_ = type_of(self._info, target)
        size = type_.size or 0
        fits = size > 0 and bytes_ % size == 0 and bytes_ >= _FEWEST_ELEMENTS * size
        return type_.kind == "pointer" or (fits and not is_polymorphic(type_))

    def _has_own_rows(self) -> bool:
        """Whether the buffer's block starts with pointers to the data that follow them."""
        words, bounds = self._moment.memory.items(), self._moment.bounds
        return any(at in bounds and self._is_hit(value) for at, value in words)

    def _add_pointer(
        self, pointer: Pointer, value: int, name: str, root: _Root, end: int | None
    ) -> None:
        """Outside the heap, nothing shows where the pointer's object ends and the next begins."""
        element = type_of(self._info, pointer.target) if pointer.target else VOID
        is_at_buffer = root.is_parameter and value == self._address
        if element.kind == "pointer" and self._has_own_rows():
            element = VOID
        if not (pointer.is_owner or root.is_parameter):
            self._dangling.append(len(self._views))
        view = View(
            name.removeprefix("this->"),
            array_of(element, end - value if end else self._room_from(value)),
            value - self._address,
            "container" if pointer.is_container else "pointer",
            root.level,
            is_certain=root.may_accuse and (self._moment.home == "heap" or is_at_buffer),
        )
        self._views.append(view)

    def _follow(self, variable: Variable, place: Place, root: _Root) -> None:
        memory, words = self._moment.memory, place.words
        if place.address is not None:
            words = tuple(words_in(memory, place.address, _span(self._info, variable.die) or 0))
        first = _Hop(variable.die, place.address, variable.name, root.may_accuse, 0)
        pending = [(first, offset, value) for offset, value in words]
        for (typed, address, holder, may_accuse, hops), offset, value in pending:
            pointer = pointer_at(self._info, typed, offset)
            if not pointer or len(self._views) >= _MOST_VIEWS:
                continue
            members = [member for member in pointer.members if member and member[0] != "_"]
            path = (root.arrow if hops else root.dot) + root.dot.join(members)
            name = holder + path if members else holder
            target = pointer.target
            if self._is_hit(value):
                if may_accuse and address:
                    self._typed.add(address + offset)
                is_parameter = variable.is_parameter and not hops and not pointer.members
                own = root._replace(may_accuse=may_accuse, is_parameter=is_parameter)
                # A std::vector's next word says where the part that is in use ends.
                after = offset + _WORD_BYTES
                end = dict(words).get(after) if address is None else memory.get(address + after)
                is_used_up = pointer.is_container and end == self._moment.buffer.bounds[1]
                self._add_pointer(pointer, value, name, own, end if is_used_up else None)
            elif target and hops < _MOST_HOPS and (target, value, may_accuse) not in self._followed:
                self._followed.add((target, value, may_accuse))
                size, block = _span(self._info, target) or 0, self._moment.block_sizes.get(value, 0)
                for inner, word in words_in(memory, value, max(size, block)):
                    is_own = inner < size or pointer.is_container
                    is_sure = may_accuse and (is_own or self._may_be_array(target, block))
                    pending.append((_Hop(target, value, name, is_sure, hops + 1), inner, word))

    def _doubt_dangling(self) -> None:
        """A pointer may be left over from a freed block, if the buffer can have come another way.

        That is as the result of a call, from another statement that shares the call, or from a word
        whose type we do not know.
        """
        moment = self._moment
        doubted = [at for at in self._dangling if _may_accuse(self._views[at], moment.buffer)]
        untyped = [
            value - self._address
            for at, value in moment.memory.items()
            if self._is_hit(value) and at not in self._typed
            if at not in moment.stack and at not in moment.bounds
        ]
        may_be_result = bool(doubted) and any(
            may_get_pointer(self._info, frame.addresses[0])
            or is_merged(self._info, frame.addresses[0])
            for depth, frame in self._frames
            if depth == moment.caller
        )
        for position in doubted:
            view = self._views[position]
            if may_be_result or any(start >= view.start for start in untyped):
                self._views[position] = view._replace(is_certain=False)

    def _add_lost(self, frame: Activation, lost: list[Variable], level: int) -> None:
        is_fortran = self._info.is_fortran(frame.addresses[0])
        pointees = [
            (one, _pointee(self._info, one.die, is_fortran and one.is_parameter)) for one in lost
        ]
        self._views += (View(one.name, to, 0, "lost", level) for one, to in pointees if to)

    def _add_results(self, frame: Activation, level: int) -> None:
        """A function such as `pool.as<int>()` says with its result what it casts memory to."""
        for helper in helpers_of(self._info, frame.addresses[0]):
            if to := _pointee(self._info, helper, False):
                self._views.append(View(helper.text(At.NAME), to, 0, "lost", level - 1))

    def _add_holder(self, variable: Variable, address: int, level: int, is_own: bool) -> None:
        """A variable that starts at or before the buffer, in the same memory."""
        size = _span(self._info, variable.die)
        type_, start = type_of(self._info, variable.die), address - self._address
        if size is not None and address + size <= self._start and (is_own or type_.kind != "array"):
            return
        if not is_own:  # Fortran lets a dummy argument have any size
            self._views.append(View(variable.name, array_of(type_, None), start, "pointer", level))
        elif self._moment.home == "static" and (size or type_.kind == "array"):
            end = self._moment.bounds.stop - self._address
            inner = (self._moment.caller or 0) * _LEVELS + 1  # it may have come as a parameter
            self._views.append(View(variable.name, type_, start, "variable", inner, end, True))
        elif size is None and type_.kind == "array":  # its length is known only at run time
            type_ = array_of(type_, self._room_from(address))
            is_certain = self._moment.home == "heap" or not start
            self._views.append(
                View(variable.name, type_, start, "container", level, None, is_certain)
            )

    def _add_function(self, frame: Activation, function: Function, root: _Root) -> None:
        info, moment, lost = self._info, self._moment, []
        is_fortran = info.is_fortran(frame.addresses[0])
        for variable in function.variables:
            place = frame.place_of(variable.die)
            if place.is_lost:
                lost.append(variable)
            if place.address is not None and self._is_hit(place.address):
                is_own = not (is_fortran and variable.is_parameter) and (
                    moment.home != "stack" or frame.end == moment.bounds.stop
                )
                self._add_holder(variable, place.address, root.level, is_own)
            # With a datatype beside it, a parameter's type may stand for any. And a local pointer
            # into the stack may be left over from a scope that has ended.
            is_telling = (
                not function.takes_datatype if variable.is_parameter else moment.home == "heap"
            )
            own = root._replace(may_accuse=root.may_accuse and is_telling)
            self._follow(variable, place, own)
        self._add_lost(frame, lost, root.level)

    def _add_statics(self, frame: Activation, root: _Root) -> None:
        moment = self._moment
        ends = [at - frame.bias for at in moment.memory]
        ends += [self._start - frame.bias] if moment.home == "static" else []
        ends = [at for at in ends if self._info.elf.has_data_at(at)]
        for offset, die in statics_at(self._info, frame.addresses[0]) if ends else ():
            address = frame.bias + offset
            if offset > max(ends):
                continue
            variable = Variable(die, die.text(At.NAME), False)
            if moment.home == "static" and self._is_hit(address):
                self._add_holder(variable, address, root.level, True)
            own = root._replace(may_accuse=root.may_accuse and moment.home == "heap")
            self._follow(variable, Place(address), own)

    def _following(self, frame: Activation, end: int) -> int:
        """The start of whatever comes next in the frame, in any scope."""
        address, frame_end = frame.addresses[0], frame.end or 0
        variables = all_variables(self._info.scopes(address)[-1])
        starts = [frame.fixed_address_of(variable) or 0 for variable in variables]
        for steps in _tables(self._info).register_rules(address):
            if [step.code for step in steps] == [Op.CALL_FRAME_CFA, Op.PLUS_UCONST]:
                starts.append(frame_end + steps[1].operand)
        return min((start for start in starts if end <= start < frame_end), default=frame_end)

    def _is_meant(self, frame: Activation, variable: Variable, view: View, buffer: Buffer) -> bool:
        """Whether the buffer is that local variable, and not something else in its place."""
        info, address, end = self._info, buffer.address, view.end or 0
        reach = reach_of(buffer, end)
        if reach <= end and not clash_of(view, buffer):
            return True  # it does not matter
        if reach > end and address + reach > self._following(frame, address + end):
            return True  # there is room for the larger of the two
        if _is_folded(frame) or _hides_inlining(frame):
            return False
        if has_own_place(variable, info.producer(frame.addresses[0])):
            return True
        # A named reference or pointer keeps a temporary alive beyond its statement.
        named = (one for one in self._views if one.way == "pointer" and one.level >= view.level)
        if any(not one.start and (reach > end or not clash_of(one, buffer)) for one in named):
            return False
        is_result = buffer.role == "recv" and buffer.elements == 1 and view.type.kind in NUMBERS
        if is_result and variable.is_outermost and info.is_fortran(frame.addresses[0]):
            return True  # Fortran has no temporary for that
        place = range(address + view.start, address + max(end, reach))
        return not may_be_given_another(frame, _tables(info), variable.die, place)

    def _locals_around(self, buffer: Buffer) -> Iterator[View]:
        holders = (one for one in self._frames if one[1].end == self._moment.bounds.stop)
        depth, frame = next(holders, (0, None))
        if not frame or self._moment.home != "stack":
            return
        first = depth * _LEVELS + sum(
            len(functions_at(self._info, other.addresses[0]))
            for other_depth, other in self._frames
            if other_depth == depth and other is not frame
        )
        placed = sorted(
            (
                (address, address + size, level, variable)
                for level, function in enumerate(
                    functions_at(self._info, frame.addresses[0]), first
                )
                for variable in function.variables
                if (address := frame.place_of(variable.die).address or 0) in self._moment.bounds
                if (size := self._info.size_of(variable.die))
            ),
            key=lambda one: one[:2],
        )
        around = [one for one in placed if one[0] <= buffer.bounds[0] < one[1]]
        end = max((stop for _, stop, _, _ in around), default=0)
        for start, stop, _, _ in placed:  # EQUIVALENCE joins them
            end = max(end, stop) if start < end else end
        for start, _, level, variable in around:
            type_, address = type_of(self._info, variable.die), buffer.address
            view = View(variable.name, type_, start - address, "variable", level, end - address)
            yield view._replace(is_certain=self._is_meant(frame, variable, view, buffer))

    def views(self) -> Views:
        moment, level, latest = self._moment, 0, None
        for depth, frame in self._frames if moment.caller is not None else ():
            level, latest = level if depth == latest else depth * _LEVELS, depth
            signs = ("%", "%") if self._info.is_fortran(frame.addresses[0]) else ("->", ".")
            # Further out, a pointer may be left over from a block that had the same address.
            is_passed = any(view.way != "lost" for view in self._views)
            root = _Root(
                level, (depth == moment.caller or is_passed) and not _is_folded(frame), *signs
            )
            for function in functions_at(self._info, frame.addresses[0]):
                self._add_function(frame, function, root._replace(level=level))
                level += 1
            if depth == moment.caller or not any(view.is_certain for view in self._views):
                self._add_statics(frame, root)
        self._doubt_dangling()
        first = list(self._locals_around(moment.buffer))
        if any(
            view.is_certain and clash_of(view, moment.buffer) for view in (*first, *self._views)
        ):
            for depth, frame in self._frames:
                self._add_results(frame, depth * _LEVELS)
        first += self._views
        self._views = []
        later = self._locals_around(moment.later) if moment.later else ()
        return Views(tuple(first), tuple(later))


def views_of(info: DebugInfo, moment: Moment) -> Views:
    with info.noting_damage():
        return _Search(info, moment).views()
    return Views()
