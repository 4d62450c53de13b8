"""The types in which the report is declared.

Each type does three things: it turns a value of the model into JSON, it checks JSON and turns it
back, and it describes itself as JSON Schema. So the three cannot disagree.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, cast

from ...errors import DamagedError
from ...model import Comm, Site

Json = dict[str, Any]

NEEDED: Any = object()  # in place of a default: without this key, its object is damaged


@dataclass
class Context:
    """What the parts of one report share while it is written or read."""

    positions: dict[Site, int] = field(default_factory=dict)  # in the table of sites, when writing
    sites: list[Site] = field(default_factory=list)  # that table, when reading
    comms: dict[str, Comm] = field(default_factory=dict)  # of the rank being read, by name
    problems: list[str] = field(default_factory=list)  # damage that cost only one entry


Writer = Callable[[Any, Context], Any]


def reject(key: str, value: object) -> NoReturn:
    shown = repr(str(value)[:30])
    problem = f"'{key}' has the value {shown}" if key else f"{shown} stands where an object should"
    raise DamagedError(problem)


class Type:
    default: Any = NEEDED  # the JSON that is read in place of a key that is absent or null

    def writer(self) -> Writer | None:
        """The function that turns a value into JSON. None if it is JSON as it stands."""
        return None

    def read(self, value: Any, key: str, context: Context) -> Any:
        """Raises DamagedError, which names `key`."""
        raise NotImplementedError

    def schema(self, definitions: Json) -> Json:
        """Adds the objects that it refers to to `definitions`."""
        raise NotImplementedError


class _Scalar(Type):
    def __init__(self, name: str, python_type: type) -> None:
        self._name, self._python_type = name, python_type

    def read(self, value: Any, key: str, context: Context) -> Any:
        return value if type(value) is self._python_type else reject(key, value)

    def schema(self, definitions: Json) -> Json:
        return {"type": self._name}


class _Integer(_Scalar):
    def read(self, value: Any, key: str, context: Context) -> Any:
        return value if type(value) is int and value.bit_length() <= 64 else reject(key, value)


class _Number(_Integer):
    def read(self, value: Any, key: str, context: Context) -> Any:
        is_finite = type(value) is float and math.isfinite(value)
        return value if is_finite else super().read(value, key, context)


TEXT = _Scalar("string", str)
BOOLEAN = _Scalar("boolean", bool)
INTEGER = _Integer("integer", int)
NUMBER = _Number("number", float)


class Choice(Type):
    """One of some words."""

    def __init__(self, *words: str) -> None:
        self.words = words

    def read(self, value: Any, key: str, context: Context) -> Any:
        if value in self.words:
            return value
        word = TEXT.read(value, key, context).strip().lower()
        return word if word in self.words else reject(key, value)

    def schema(self, definitions: Json) -> Json:
        return {"enum": list(self.words)}


class IntegerOr(Choice):
    def read(self, value: Any, key: str, context: Context) -> Any:
        if type(value) is str:
            return super().read(value, key, context)
        return INTEGER.read(value, key, context)

    def schema(self, definitions: Json) -> Json:
        return {"anyOf": [INTEGER.schema(definitions), super().schema(definitions)]}


class Nullable(Type):
    """`null` is what the model has where the report has null."""

    default = None

    def __init__(self, inner: Type, null: object = None) -> None:
        self.inner, self.null = inner, null

    def writer(self) -> Writer | None:
        write, null = self.inner.writer(), self.null
        if write:
            return lambda value, context: None if value == null else write(value, context)
        return None if null is None else lambda value, _: None if value == null else value

    def read(self, value: Any, key: str, context: Context) -> Any:
        return self.null if value is None else self.inner.read(value, key, context)

    def schema(self, definitions: Json) -> Json:
        inner = self.inner.schema(definitions)
        if "type" in inner:
            return {**inner, "type": [inner["type"], "null"]}
        return {"anyOf": [*inner.get("anyOf", [inner]), {"type": "null"}]}


class Omitted(Nullable):
    """Its key is left out where it would be null."""

    def schema(self, definitions: Json) -> Json:
        return self.inner.schema(definitions)


class List(Type):
    """A `lazy` one is written as an iterator, so that it is never in memory as a whole."""

    def __init__(self, item: Type, lazy: bool = False) -> None:
        self.item, self._is_lazy, self.default = item, lazy, []

    def writer(self) -> Writer:
        write = self.item.writer()
        if not write:
            return lambda items, _: [*items]

        def write_lazily(items: Iterable[Any], context: Context) -> Iterator[Any]:
            for item in items:
                yield write(item, context)

        if self._is_lazy:
            return write_lazily
        return lambda items, context: [write(item, context) for item in items] if items else []

    def read(self, value: Any, key: str, context: Context) -> Any:
        if type(value) is not list:
            reject(key, value)
        return [self.item.read(item, key, context) for item in value] if value else []

    def schema(self, definitions: Json) -> Json:
        return {"type": "array", "items": self.item.schema(definitions)}


class Entries(List):
    """A list in which a damaged entry is left out and noted, so that the rest can be shown."""

    def __init__(self, item: Type, lazy: bool = False) -> None:
        super().__init__(item, lazy)
        self.default = NEEDED

    def read(self, value: Any, key: str, context: Context) -> Any:
        if type(value) is not list:
            reject(key, value)
        intact = []
        for position, entry in enumerate(value):
            value[position] = None  # a large report is then not held twice
            try:
                intact.append(self.item.read(entry, key, context))
            except DamagedError as error:
                context.problems.append(
                    f"entry {position} of the report's {key} is damaged: {error}"
                )
        return intact


class Table(Type):
    """An object whose keys are data, such as the names of variables. Its values are plain."""

    def __init__(self, item: Type) -> None:
        self.item, self.default = item, {}

    def writer(self) -> Writer:
        return lambda items, _: dict(items)

    def read(self, value: Any, key: str, context: Context) -> Any:
        if type(value) is not dict:
            reject(key, value)
        return {name: self.item.read(item, name, context) for name, item in value.items()}

    def schema(self, definitions: Json) -> Json:
        return {"type": "object", "additionalProperties": self.item.schema(definitions)}


class Converted(Type):
    """A value that the model holds in another form than the report.

    `read` gets what `inner` has checked, and may raise DamagedError. `constraints` tell JSON Schema
    what it checks.
    """

    def __init__(
        self,
        inner: Type,
        write: Writer | None = None,
        read: Callable[[Any, Context], Any] = lambda value, _: value,
        constraints: Mapping[str, object] | None = None,
    ) -> None:
        self.inner, self.default = inner, inner.default
        self._write, self._read, self._constraints = write, read, constraints or {}

    def writer(self) -> Writer | None:
        convert, write = self._write, self.inner.writer()
        if convert and write:
            return lambda value, context: write(convert(value, context), context)
        return convert or write

    def read(self, value: Any, key: str, context: Context) -> Any:
        return self._read(self.inner.read(value, key, context), context)

    def schema(self, definitions: Json) -> Json:
        return {**self.inner.schema(definitions), **self._constraints}


class Key(NamedTuple):
    """One key of an object.

    `field` is the attribute of the record that is written, and the keyword that the value is read
    back to. With `get`, that function gives the value to write. A key that has `get` and no field
    repeats what other keys say, and is not read.
    """

    name: str
    field: str | None
    type: Type
    description: str
    default: Any = NEEDED  # in place of its type's
    get: Callable[[Any], Any] | None = None
    always: bool = True  # it is in every report since the first release; else the description says


def _compile(keys: Iterable[Key]) -> Writer:
    """Makes `lambda record, context: {"count": record.elements, ...}`, much as dataclasses make
    their methods. A loop over the keys would slow the writing of a large job by a fifth."""
    functions: dict[str, Any] = {}
    items = []
    for n, key in enumerate(keys):
        # Most nullable values are None, and are then spared a call.
        inner = key.type.inner if isinstance(key.type, Nullable) and key.type.null is None else None
        write = (inner or key.type).writer()
        functions.update({f"get{n}": key.get, f"write{n}": write})
        value = f"get{n}(record)" if key.get else f"record.{key.field}"
        if write and inner:
            value = f"None if (value := {value}) is None else write{n}(value, context)"
        elif write:
            value = f"write{n}({value}, context)"
        if isinstance(key.type, Omitted):
            items.append(f"**({{}} if (value := ({value})) is None else {{{key.name!r}: value}})")
        else:
            items.append(f"{key.name!r}: {value}" if key.name else f"**{value}")
    return cast(Writer, eval(f"lambda record, context: {{{', '.join(items)}}}", functions))


class Object(Type):
    """A record of the model. `make` builds it from its fields, given as keywords.

    Keys are read from the last to the first, because a table is written after the keys that refer
    to it. Where several keys give one field, the last one that has a value counts.
    """

    def __init__(self, name: str, make: Callable[..., Any], description: str, *keys: Key) -> None:
        self.name, self.make, self.description, self.keys = name, make, description, keys
        self._readers = [
            (
                key.name,
                key.field,
                key.type.read,
                key.type.default if key.default is NEEDED else key.default,
            )
            for key in reversed(keys)
            if key.field
        ]

    def writer(self) -> Writer:
        return self._writer

    @cached_property
    def _writer(self) -> Writer:
        return _compile(self.keys)

    def read(self, value: Any, key: str, context: Context) -> Any:
        if type(value) is not dict:
            reject(key, value)
        fields: dict[str, Any] = {}
        for name, field_, read, default in self._readers:
            if fields.get(field_) is None:
                given = value.get(name) if name else value
                if given is None and default is NEEDED:
                    raise DamagedError(f"'{name}' is missing")
                fields[field_] = read(default if given is None else given, name, context)
        return self.make(**fields)

    def all_keys(self) -> Iterator[Key]:
        """With the keys of inlined objects in their place."""
        for key in self.keys:
            if isinstance(key.type, Object) and not key.name:
                yield from key.type.all_keys()
            else:
                yield key

    def schema(self, definitions: Json) -> Json:
        if self.name not in definitions:
            definition: Json = {"description": self.description, "type": "object"}
            definitions[self.name] = definition  # before the objects within it
            definition["properties"] = {
                key.name: {"description": key.description, **key.type.schema(definitions)}
                for key in self.all_keys()
            }
            definition["required"] = [
                key.name
                for key in self.all_keys()
                if key.always and not isinstance(key.type, Omitted)
            ]
        return {"$ref": f"#/$defs/{self.name}"}


def inline(field: str, record: Object) -> Key:
    """The keys of a record, written among those of the record that has it as a field."""
    return Key("", field, record, "")
