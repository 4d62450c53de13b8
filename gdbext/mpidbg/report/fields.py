"""The keys of a JSON object, each checked for its type as it is taken."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any, TypeVar, overload

from ..errors import DamagedError

Value = TypeVar("Value")


def _checked(value: Any, type_: type, key: str) -> Any:
    is_wide = type(value) is int and value.bit_length() > 64
    fits = type_ in (object, type(value)) or (type_ is float and type(value) is int)
    if is_wide or not fits:
        raise DamagedError(f"'{key}' has the value {str(value)[:30]!r}")
    return value


class Fields:
    def __init__(self, content: Any) -> None:
        if not isinstance(content, dict):
            raise DamagedError(f"{str(content)[:30]!r} stands where an object should")
        self._content = content
        self.keys: Sequence[str] = [*content]

    def has(self, key: str) -> bool:
        return self._content.get(key) is not None

    @overload
    def get(self, key: str, type_: type[Value]) -> Value | None: ...

    @overload
    def get(self, key: str, type_: type[Value], default: Value) -> Value: ...

    def get(self, key: str, type_: type, default: Any = None) -> Any:
        return _checked(self._content[key], type_, key) if self.has(key) else default

    def need(self, key: str, type_: type[Value]) -> Value:
        if (value := self.get(key, type_)) is None:
            raise DamagedError(f"'{key}' is missing")
        return value

    def choice(self, key: str, choices: Sequence[str], default: str | None = None) -> Any:
        value = self.need(key, str) if default is None else self.get(key, str, default)
        word = value.strip().lower()
        if word not in choices:
            raise DamagedError(f"'{key}' has the value {value[:30]!r}")
        return word

    def number_or(self, key: str, choices: Sequence[str]) -> Any:
        is_word = isinstance(self._content.get(key), str)
        return self.choice(key, choices) if is_word else self.get(key, int)

    def hexadecimal(self, key: str) -> int:
        try:
            return int(self.get(key, str, "0"), 16)
        except ValueError:
            raise DamagedError(f"'{key}' is not a hexadecimal number") from None

    def object(self, key: str) -> Fields:
        return Fields(self.get(key, dict, {}))

    def table(self, key: str, type_: type[Value]) -> dict[str, Value]:
        return {name: _checked(v, type_, name) for name, v in self.get(key, dict, {}).items()}

    def list(self, key: str, type_: type[Value]) -> builtins.list[Value]:
        return [_checked(value, type_, key) for value in self.get(key, builtins.list, [])]

    def objects(self, key: str) -> builtins.list[Fields]:
        return [Fields(value) for value in self.get(key, builtins.list, [])]
