"""DWARF's types as records, and the pointers within them. For a worker only, as libdw.py is."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from ...model.declared import NUMBERS, VOID, Member, Type, TypeKind, array_of
from .debug_info import CLASSES, DebugInfo
from .libdw import At, Die, Tag

POINTERS = Tag.POINTER_TYPE, Tag.REFERENCE_TYPE, Tag.RVALUE_REFERENCE_TYPE
_DEEPEST = 16  # of types within types
_WORD_BYTES = 8
_COMPLEX = 0x03
# By DW_AT_encoding.
_KINDS: dict[int | None, TypeKind] = {
    0x02: "logical",
    0x04: "real",
    0x05: "signed",
    0x07: "unsigned",
    0x10: "whole",
}
_VECTOR_STARTS = "_M_start", "__begin_"  # in libstdc++ and libc++


class Pointer(NamedTuple):
    """A word of an object."""

    target: Die | None  # what has its type; None for void
    members: tuple[str, ...]  # that lead to it
    is_container: bool  # its memory holds nothing but elements of that type

    @property
    def is_owner(self) -> bool:
        """C++'s library frees its memory only along with it."""
        return any(name in (*_VECTOR_STARTS, "_M_head_impl") for name in self.members)


class _Field(NamedTuple):
    offset: int
    die: Die


def is_descriptor(type_: Die) -> bool:
    """gfortran's for an allocatable, pointer or assumed-shape array starts with its address."""
    return type_.tag == Tag.ARRAY_TYPE and type_.has(At.DATA_LOCATION)


@cache
def _fields(struct: Die) -> list[_Field]:
    """Its members and bases that have a fixed place, by offset."""
    found = (
        (die.number(At.DATA_MEMBER_LOCATION), die)
        for die in struct.children()
        if die.tag in (Tag.MEMBER, Tag.INHERITANCE)
    )
    fields = [_Field(offset, die) for offset, die in found if offset is not None]
    return sorted(fields, key=lambda field: field.offset)


def _name_of(typed: Die, plain: Die) -> str:
    """As the declaration has it, unless that is a library's own alias."""
    type_ = typed.reference(At.TYPE)
    for _ in range(_DEEPEST):
        if not type_ or type_ == plain:
            break
        name = type_.text(At.NAME)
        if name and not name.startswith("_") and name != "value_type":
            return name
        type_ = type_.reference(At.TYPE)
    return plain.text(At.NAME) or ("struct" if plain.tag in CLASSES else "enum")


def _numbers_behind(pointer: Die) -> Type | None:
    type_: Die | None = pointer
    for _ in range(_DEEPEST):
        if not type_ or not (inner := type_.plain_type()):
            return None
        if inner.tag == Tag.BASE_TYPE:
            found = _base_type(inner, _name_of(type_, inner))
            return found.element or (found if found.kind in NUMBERS else None)
        type_ = inner if inner.tag in (*POINTERS, Tag.ARRAY_TYPE) else None
    return None


def _base_type(die: Die, name: str) -> Type:
    size, encoding = die.size(), die.number(At.ENCODING)
    if encoding == _COMPLEX and size:
        return Type("array", name, size, Type("real", name, size // 2))
    kind = "whole" if die.tag == Tag.ENUMERATION_TYPE else _KINDS.get(encoding, "opaque")
    return Type("char" if size == 1 and kind != "logical" else kind, name, size)


@cache
def _members(info: DebugInfo, struct: Die, depth: int) -> tuple[Member, ...]:
    """Those of its bases too. Bit fields are left out, and so count as padding."""
    members: list[Member] = []
    for offset, die in _fields(struct):
        type_ = type_of(info, die, depth + 1)
        if die.tag == Tag.INHERITANCE and type_.kind == "struct":
            members += (one._replace(offset=offset + one.offset) for one in type_.members)
        elif not die.has(At.BIT_SIZE) and (type_.kind != "struct" or type_.members):
            members.append(Member(die.text(At.NAME), offset, type_))
    return tuple(sorted(members, key=lambda member: member.offset))


def _struct(info: DebugInfo, die: Die, name: str, depth: int) -> Type:
    members, size = _members(info, die, depth), die.size()
    last = members[-1].type if members else VOID
    if last.kind == "array" and last.element and (last.size or 0) <= (last.element.size or 0):
        # Before C99, a flexible array member was written with a length of 0 or 1.
        members = *members[:-1], members[-1]._replace(type=array_of(last.element, None))
        size = size if last.size else None
    return Type("struct", name, size, members=members)


@cache
def type_of(info: DebugInfo, typed: Die, depth: int = 0) -> Type:
    """Of a variable or member, or of what a pointer or array type is made of."""
    die = typed.plain_type()
    if not die or depth > _DEEPEST:
        return VOID
    name = _name_of(typed, die)
    if die.tag in (Tag.BASE_TYPE, Tag.ENUMERATION_TYPE):
        return _base_type(die, name)
    if die.tag in POINTERS or is_descriptor(die):
        return Type("pointer", "pointer", _WORD_BYTES, _numbers_behind(die))
    if die.tag == Tag.ARRAY_TYPE and not die.has(At.GNU_VECTOR):
        return array_of(type_of(info, die, depth + 1), die.size())
    # To look for the definition of each member's class would take too long.
    defined = die if depth or die.tag not in CLASSES else info.definition(die)
    if defined and defined.tag in CLASSES and not defined.has(At.DECLARATION):
        return _struct(info, defined, name, depth)
    return Type("opaque", name, die.size())


def is_polymorphic(type_: Type) -> bool:
    return any(member.name.startswith("_vptr") for member in type_.members[:1])


@cache
def pointer_at(info: DebugInfo, typed: Die, offset: int, depth: int = 0) -> Pointer | None:
    """In the type of `typed`, which repeats. None if something else lies there."""
    die = typed.plain_type()
    if not die or depth > _DEEPEST:
        return None
    if die.tag in POINTERS or is_descriptor(die):
        is_start = offset == 0 or (die.tag in POINTERS and offset % _WORD_BYTES == 0)
        target = die if die.plain_type() else None
        return Pointer(target, (), is_descriptor(die)) if is_start else None
    if die.tag == Tag.ARRAY_TYPE:
        return pointer_at(info, die, offset, depth + 1)
    struct = info.definition(die) if die.tag in CLASSES else None
    if not struct or not (size := struct.size()):
        return None
    offset %= size
    for start, member in reversed([field for field in _fields(struct) if field.offset <= offset]):
        length = info.size_of(member)
        holds = offset - start < (length or _WORD_BYTES) or (length is None and _is_array(member))
        if holds and (found := pointer_at(info, member, offset - start, depth + 1)):
            name = member.text(At.NAME)
            if name == "_data" and found.is_container and not found.members:
                return Pointer(None, (), False)  # gfortran's, whose elements may be of any subtype
            is_container = found.is_container or name in _VECTOR_STARTS
            return Pointer(found.target, (name, *found.members), is_container)
    return None


def _is_array(typed: Die) -> bool:
    die = typed.plain_type()
    return bool(die and die.tag == Tag.ARRAY_TYPE and not is_descriptor(die))
